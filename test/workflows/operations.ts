// The operations that these tests run, and a person who steers them.
import { Store } from '../../src/api/store.ts';
import { isFinished, stateOf } from '../../src/operations/api.ts';
import { kindNamed } from '../../src/operations/kinds.ts';
import { taskQueueOf } from '../../src/operations/protocol.ts';
import { sleep } from '../support/wait.ts';
import { newCluster, target } from './stand-ins.ts';

const image = 'example.com/widgets:v2';
const documents = JSON.stringify({
  kind: 'List',
  items: [
    {
      apiVersion: 'kafka.strimzi.io/v1',
      kind: 'Kafka',
      metadata: { name: 'kafka' },
      spec: { kafka: { version: '4.3.1', listeners: [{ name: 'plain', port: 9092, type: 'internal', tls: false }] } },
    },
    {
      apiVersion: 'kafka.strimzi.io/v1',
      kind: 'KafkaNodePool',
      metadata: { name: 'main', labels: { 'strimzi.io/cluster': 'kafka' } },
      spec: { replicas: 3, roles: ['broker', 'controller'], storage: { type: 'ephemeral' } },
    },
  ],
});
const UNDONE = { image, rollbackOnFailure: true };

/** Between them, they take every branch of every kind that has a step in it, but for the rarer rollbacks. */
export const SCENARIOS = {
  'an install': {
    kind: 'RunBundle',
    fields: { image, stableFor: '1s', subscriptionConfig: '{"nodeSelector":{"a":"b"}}' },
  },
  'an install that is rolled back': { kind: 'RunBundle', fields: UNDONE, cluster: { failAt: 'getInstalledCSV' } },
  'a reinstall': { kind: 'UpgradeBundle', fields: { image }, cluster: { strategy: 'reinstall', isVetoed: true } },
  'an upgrade that is rolled back': {
    kind: 'UpgradeBundle',
    fields: { ...UNDONE, subscriptionConfig: '{"nodeSelector":{"a":"b"}}' },
    cluster: { strategy: 'upgrade', failAt: 'getInstalledCSV' },
  },
  'a cleanup': { kind: 'Cleanup', fields: { package: 'widgets' } },
  'a roll in batches': { kind: 'RollKafka', fields: { name: 'kafka', maxParallel: 2 } },
  'a roll under Strimzi with a canary': {
    kind: 'RollKafka',
    fields: { name: 'kafka', canary: true },
    cluster: { strimzi: { name: 'kafka' } },
  },
  'an apply with a canary': {
    kind: 'ApplyKafka',
    fields: { documents, canary: true },
    cluster: { liveOptions: ['a'], pods: ['kafka-0', 'kafka-1'] },
  },
  'an apply that turns authorization on': {
    kind: 'ApplyKafka',
    fields: { documents },
    cluster: { pods: ['kafka-0'], isExempting: true, entities: { hasTopics: true } },
  },
  'an apply of topics and users': {
    kind: 'ApplyKafka',
    fields: { documents },
    cluster: { pods: [], entities: { hasTopics: true, hasUsers: true, target } },
  },
  'an apply that replaces its nodes': {
    kind: 'ApplyKafka',
    fields: { documents },
    cluster: {
      pods: [],
      batches: 2,
      votes: ['add node 3', 'remove node 0'],
      kept: [{ id: 0, name: 'kafka-0', broker: true }],
      entities: { quorum: 'dynamic' },
      resizing: { convertsQuorum: true, moves: { removeBrokers: [0], replicas: [], balances: true } },
    },
  },
  'an apply of a new cluster': {
    kind: 'ApplyKafka',
    fields: { documents },
    cluster: { pods: [], entities: { quorum: 'new' } },
  },
  'a rebalance': { kind: 'RebalanceKafka', fields: { name: 'kafka' }, cluster: { batches: 3 } },
  'a delete of a topic': { kind: 'DeleteTopic', fields: { name: 'kafka', topics: ['orders'] } },
  'a delete of a user': { kind: 'DeleteUser', fields: { name: 'kafka', users: ['ann'] } },
  'a replacement of the clients CA': {
    kind: 'ReplaceCa',
    fields: { name: 'kafka', clients: true },
    cluster: { pods: ['kafka-0'] },
  },
  'a renewal': { kind: 'RenewKafka', fields: { name: 'kafka' }, cluster: { pods: ['kafka-0', 'kafka-1'] } },
  'a replacement of the CA': { kind: 'ReplaceCa', fields: { name: 'kafka' }, cluster: { pods: ['kafka-0'] } },
  'a delete': { kind: 'DeleteKafka', fields: { name: 'kafka' } },
};

const HOLDS = ['Paused', 'Interrupted', 'Approval', 'Canary', 'WindowClosed'];

let count = 0;

/** `prepare` gets the operation before it starts, to set the hooks of its cluster. */
export async function start(
  { client, key },
  { kind, fields, cluster: model },
  { prepare, queue = 'pawl', ...more } = {},
) {
  const id = `operation-${++count}`;
  // By the real clock this window is always open. The model says when it is closed.
  const payload = { ...fields, window: ['00:00-24:00'], ...more };
  const request = kindNamed(kind).request.parse(payload);
  const operation = steer({ client, key }, id, newCluster(id, model));
  prepare?.(operation);
  const context = { id, kind, context: 'test', namespace: 'test', target: 'kafka' };
  await operation.store.start({ operation: context, request, payload, taskQueue: taskQueueOf(queue) });
  return operation;
}

export function steer({ client, key }, id, cluster) {
  const store = new Store(client, key);
  const operation = {
    id,
    store,
    cluster,
    /** Each state in which it was seen to hold, with the blocker's reason. */
    holds: [],
    signal: (name, steering) => store.signal(id, name, steering),
    /** Waits until it holds or has ended. */
    async rest(isNew = () => true) {
      // One that still writes is not stuck, however many steps it has.
      for (let [writes, sinceMs] = [0, Date.now()]; Date.now() < sinceMs + 120_000; await lull(cluster)) {
        if (cluster.writes.length > writes) [writes, sinceMs] = [cluster.writes.length, Date.now()];
        const { operation: seen } = await store.get(id);
        if (seen.endTime || (seen.blocker && !isFinished(seen) && isNew(seen)))
          return { ...seen, state: stateOf(seen) };
      }
      throw new Error(`${id} is stuck after ${cluster.calls.slice(-10).join(', ')}`);
    },
    /** Ends each hold as a person or the clock would, after checking that it holds nothing. Returns how it ended. */
    async finish(onHold = async () => {}) {
      for (let last; ; ) {
        const seen = await operation.rest((each) => HOLDS.includes(each.blocker.reason) && stamp(each) !== last);
        if (cluster.lock === 'ours' || cluster.isStrimziPaused) {
          // It may have gone on since it was seen.
          if (seen.endTime || stamp((await store.get(id)).operation) === stamp(seen))
            cluster.violations.push(`${seen.state} with the lock`);
        }
        if (seen.endTime) return seen;
        last = stamp(seen);
        operation.holds.push(seen.blocker.reason);
        await onHold(seen);
        if (seen.state === 'PAUSED') await operation.signal('resume');
        else if (seen.planDigest) await operation.signal('approve', { plan: seen.planDigest });
        else cluster.isWindowOpen = true;
      }
    },
  };
  return operation;
}

/** Asking Temporal costs as much as a step does, so it is asked often only after a step that a hold may follow. */
async function lull({ calls }) {
  const endMs = Date.now() + 500;
  do await sleep(30);
  while (Date.now() < endMs && !/^(releaseLock|checkWindow|plan|preflight|checkPrecedence)/.test(calls.at(-1)));
}

function stamp({ updateTime, actions }) {
  return `${updateTime.seconds}.${updateTime.nanos} ${actions.at(-1)?.time.seconds}.${actions.at(-1)?.time.nanos}`;
}

/** What must be the same however an operation was held. */
export function outcomeOf({ cluster }, { state, failure, result }) {
  return {
    state,
    failure,
    result: result?.kind.value?.restarted,
    writes: cluster.writes,
    violations: cluster.violations,
  };
}
