// How soon the leader creates a deleted pod again, beside Kubernetes' own StatefulSet controller, and what it writes when idle.
import { controlledNamespace, podSet, sleeper } from '../test/support/podsets.ts';
import { startProxy } from '../test/support/proxy.ts';
import { sleep, until } from '../test/support/wait.ts';
import { compare, interleave, secondsOf, within } from './measure.ts';

/** Longer than a watch lasts. */
const IDLE_SECONDS = 70;

export async function controller({ runs = 9 }) {
  const { namespace, start } = await controlledNamespace();
  const proxy = await startProxy();
  await start('--kubeconfig', proxy.kubeconfig);
  await namespace.create('podsets', podSet([sleeper('ours')]));
  const labels = { app: 'theirs' };
  await namespace.create('statefulsets', {
    metadata: { name: 'theirs' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: sleeper('').spec } },
  });
  const ready = (name) =>
    until(`${name} to run`, async () => {
      const pod = await namespace.get('pods', name);
      return pod.status.containerStatuses[0].ready && pod;
    });

  const recreate = (name) => async () => {
    const { uid } = (await ready(name)).metadata;
    const seconds = await secondsOf(async () => {
      await namespace.delete('pods', name);
      await until(`a new ${name}`, async () => (await namespace.get('pods', name)).metadata.uid !== uid, {
        intervalMs: 5,
      });
    });
    await ready(name);
    return { ms: seconds * 1000 };
  };
  const { pawl, baseline } = await interleave(runs, { pawl: recreate('ours'), baseline: recreate('theirs-0') });

  await sleep(2000);
  proxy.writes.length = 0;
  await sleep(IDLE_SECONDS * 1000);
  const others = proxy.writes.filter(({ label }) => !label.endsWith('leases')).length;
  return [
    compare('a deleted pod exists again', { pawl: pawl.ms, baseline: baseline.ms, against: 'StatefulSet', unit: 'ms' }),
    within('the slowest of those', [Math.max(...pawl.ms)], 1000, 'ms'),
    compare(`other writes in ${IDLE_SECONDS} idle seconds`, {
      pawl: [others],
      baseline: [proxy.writes.length - others],
      against: 'to the Lease',
      target: 0,
      unit: 'writes',
    }),
  ];
}
