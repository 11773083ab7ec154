import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createKafka, PODS, quickSessions } from '../support/kafka.ts';
import { watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { start } from '../support/process.ts';
import { observe, sweep } from './harness.ts';

let kafka;
beforeAll(async () => {
  kafka = await createKafka({ keep: true, edit: quickSessions });
});
afterAll(() => kafka?.namespace.remove());

async function prepare() {
  const { namespace } = kafka;
  await kafka.healthy();
  const pawl = installation();
  const deletions = await watchDeletions(namespace);
  return {
    start: (kubeconfig) => pawl.start([...kafka.roll, '--all', '--settle', '0', '--kubeconfig', kubeconfig]),
    async endState() {
      const pods = await namespace.list('pods');
      return {
        deleted: deletions().sort(),
        ready: pods.map(({ status }) => status.containerStatuses[0].ready),
        annotations: pods.flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {})),
        misplacedLeaders: await kafka.misplacedLeaders(),
        leases: await namespace.names('leases'),
        operations: (await pawl.json(['ops', 'list'])).operations.map(({ state }) => state),
      };
    },
  };
}

const deletes = PODS.map((pod) => `DELETE pods/${pod}`);
const claims = PODS.map((pod) => `PATCH pods/${pod}`);
const undisturbed = {
  effectiveWrites: Object.fromEntries(deletes.map((label) => [label, 1])),
  endState: {
    deleted: PODS,
    ready: [true, true, true],
    annotations: [],
    misplacedLeaders: 0,
    leases: [],
    operations: ['SUCCEEDED'],
  },
};
const afterDelete = { write: 'DELETE pods/kafka-1', kind: 'killed after' };

sweep('kafka roll', {
  prepare,
  writes: ['POST leases', ...claims, ...deletes, 'DELETE leases'],
  renewalsAfter: [...claims, ...deletes],
  always: [afterDelete],
  undisturbed,
});

test('a naive roller fails the harness: killed after a delete, it replaces pods twice', async () => {
  const roller = fileURLToPath(new URL('naive-roller.ts', import.meta.url));
  const naive = {
    ...(await prepare()),
    start: (kubeconfig) => start(process.execPath, [roller, kubeconfig, kafka.namespace.name]),
  };

  const { outcome } = await observe(naive, afterDelete);

  expect(outcome.effectiveWrites).toEqual({
    ...undisturbed.effectiveWrites,
    'DELETE pods/kafka-0': 2,
    'DELETE pods/kafka-1': 2,
  });
  expect(outcome.endState.deleted).toEqual(['kafka-0', 'kafka-0', 'kafka-1', 'kafka-1', 'kafka-2']);
});
