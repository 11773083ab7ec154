import { expect, test } from '@jest/globals';
import { call } from '../support/kube.ts';
import { controlledNamespace, podSet, sleeper } from '../support/podsets.ts';
import { startProxy } from '../support/proxy.ts';
import { until } from '../support/wait.ts';

const uidOf = async (namespace, name) => (await namespace.get('pods', name))?.metadata.uid;
const statusIs = (namespace, wanted) =>
  until(JSON.stringify(wanted), async () => {
    const { status } = await namespace.get('podsets', 'set');
    return Object.entries(wanted).every(([field, value]) => status[field] === value) && status;
  });
async function comesBack(namespace, name, cause = () => namespace.delete('pods', name)) {
  const uid = await uidOf(namespace, name);
  await cause();
  await until(`a new ${name}`, async () => ![uid, undefined].includes(await uidOf(namespace, name)));
}

test('[extended] the leader alone creates missing pods, replaces failed ones and removes surplus ones, but leaves outdated ones', async () => {
  const { namespace, start } = await controlledNamespace();
  await (await start()).says(/became the leader/);
  const standby = await startProxy();
  await start('--kubeconfig', standby.kubeconfig);
  const stranger = sleeper('stranger');
  await namespace.create('pods', { ...stranger, metadata: { ...stranger.metadata, labels: { app: 'set' } } });

  await namespace.create(
    'podsets',
    podSet([sleeper('a'), sleeper('b'), sleeper('c', { spec: { restartPolicy: 'Never' } })]),
  );
  await statusIs(namespace, { observedGeneration: 1, pods: 3, readyPods: 3, currentPods: 3 });
  await comesBack(namespace, 'a');
  await comesBack(namespace, 'c', () => namespace.patch('pods', 'c', { spec: { activeDeadlineSeconds: 1 } }));

  const uid = await uidOf(namespace, 'a');
  await namespace.patch('podsets', 'set', { spec: { pods: [sleeper('a', { revision: '2' }), sleeper('c')] } });
  await statusIs(namespace, { observedGeneration: 2, pods: 2, readyPods: 2, currentPods: 1 });
  await until('b to go', async () => !(await uidOf(namespace, 'b')));
  expect(await uidOf(namespace, 'a')).toBe(uid);
  await comesBack(namespace, 'a');
  await statusIs(namespace, { currentPods: 2 });

  await namespace.patch('podsets', 'set', { spec: { pods: [sleeper('a', { revision: '2' }), stranger] } });
  const { conditions } = await statusIs(namespace, { observedGeneration: 3 });
  expect(conditions).toMatchObject([{ type: 'Error', message: "the name stranger is taken by someone else's pod" }]);
  await comesBack(namespace, 'stranger');
  expect(standby.writes.filter(({ label }) => !label.endsWith('leases'))).toEqual([]);
  await expect(
    namespace.patch('podsets', 'set', { spec: { selector: { matchLabels: { app: null } } } }),
  ).rejects.toThrow(/at least 1 properties/);
});

test('[extended] it catches up after the API server was away, and after its watch has expired', async () => {
  const { namespace, start } = await controlledNamespace();
  let answer;
  // Without its Lease, the leader would rightly exit.
  const proxy = await startProxy((request) => (request.path.includes('leases') ? undefined : answer?.(request)));
  const leader = await start('--kubeconfig', proxy.kubeconfig);
  await namespace.create('podsets', podSet([sleeper('a')]));
  await statusIs(namespace, { readyPods: 1 });

  await comesBack(namespace, 'a', async () => {
    answer = () => 'drop';
    proxy.cutWatches();
    await leader.says(/cannot watch the pods of PodSets/);
    await namespace.delete('pods', 'a');
    await until('a to go', async () => !(await uidOf(namespace, 'a')));
    answer = undefined;
  });

  let expired = 0;
  await comesBack(namespace, 'a', async () => {
    const gone = { type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old resource version' } };
    answer = ({ isWatch }) => (isWatch && ++expired ? { status: 200, body: `${JSON.stringify(gone)}\n` } : undefined);
    proxy.cutWatches();
    await until('watches to expire', () => expired >= 4);
    await call('DELETE', namespace.path('pods', 'a'));
  });
  expect((await statusIs(namespace, { readyPods: 1 })).conditions).toEqual([]);
});
