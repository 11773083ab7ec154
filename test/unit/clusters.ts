// Builds the input of the Kafka rules. Node N runs in the pod kafka-N.
import { StatefulSet } from '../../src/clients/kube/apis/apps-v1.ts';
import { Pod } from '../../src/clients/kube/apis/core-v1.ts';

export const POLICY = {
  allowUnavailable: [],
  allowQuorumLoss: false,
  isrMargin: 0,
  ignorePdb: false,
  skip: [],
  replaceUnresponsive: [],
};
export const NOW_MS = Date.parse('2030-01-01T12:00:00Z');

/** Brokers with one partition of "orders". `views` overrides a broker's view of it; null stands for "unknown". */
export function snapshotOf({
  nodes = 3,
  voters = [0, 1, 2],
  leader = 2,
  lagMs = {},
  partition = {},
  views = {},
  minIsr = 2,
  silent = [],
  down = [],
  reassigning = [],
  stored = [],
  fenced = [],
  problem = 'silent',
} = {}) {
  const ids = Array.from({ length: nodes }, (_, id) => id);
  const follower = (id) => ({ id, lastCaughtUpMs: NOW_MS - (lagMs[id] ?? 0), lastFetchMs: NOW_MS - (lagMs[id] ?? 0) });
  const observers = ids.filter((id) => !voters.includes(id)).map(follower);
  const quorum = { leader, epoch: 7, voters: voters.map(follower), observers, addresses: [] };
  const base = { topic: 'orders', index: 0, leader: 0, replicas: [0, 1, 2], isr: [0, 1, 2], ...partition };
  const answerOf = (id) => ({
    identity: { clusterId: 'c', nodeId: id, broker: true, controller: voters.includes(id), fetchTimeoutMs: 2000 },
    brokers: ids.filter((each) => !fenced.includes(each)).map((each) => ({ id: each, host: '' })),
    stored: stored ?? undefined,
    metadata: { unreadableTopics: [], partitions: views[id] === null ? [] : [{ ...base, ...views[id] }] },
    minIsr: new Map(minIsr === null ? [] : [['orders', minIsr]]),
    quorum: leader === null ? undefined : quorum,
    reassigning: reassigning ?? undefined,
  });
  return ids.map((id) => ({
    pod: `kafka-${id}`,
    down: down.includes(id) ? 'is terminating' : undefined,
    ...(silent.includes(id) ? { silence: { problem, message: 'it does not answer' } } : { answer: answerOf(id) }),
  }));
}

/**
 * Controllers with the ids from 0, then brokers in three racks by turns. A partition may give its `minIsr`, and in
 * `dropped` the replica that each witness alone has seen leave the ISR.
 */
export function simulate({ controllers, brokers, partitions, witnesses = 2, silent = [], down = [], lagging = [] }) {
  const ids = Array.from({ length: controllers + brokers }, (_, id) => id);
  const follower = (id) => ({
    id,
    lastFetchMs: NOW_MS,
    lastCaughtUpMs: NOW_MS - (id > 0 && lagging.includes(id) ? 3000 : 0),
  });
  const quorum = { leader: 0, epoch: 1, voters: ids.slice(0, controllers).map(follower), observers: [], addresses: [] };
  const registered = ids.slice(controllers).map((id) => ({ id, host: '' }));
  const asked = registered
    .map(({ id }) => id)
    .filter((id) => !silent.includes(id))
    .slice(0, witnesses);

  const testimony = (witness) => ({
    metadata: {
      unreadableTopics: [],
      partitions: partitions.map((each) => ({ ...each, isr: each.isr.filter((id) => id !== each.dropped?.[witness]) })),
    },
    minIsr: new Map(partitions.map(({ topic, minIsr = 2 }) => [topic, minIsr])),
    reassigning: [],
  });
  const answerOf = (id) => ({
    identity: {
      clusterId: 'c',
      nodeId: id,
      broker: id >= controllers,
      controller: id < controllers,
      fetchTimeoutMs: 2000,
      rack: `rack-${id % 3}`,
    },
    quorum: id === 0 ? quorum : undefined,
    ...(id >= controllers && { brokers: registered, stored: [] }),
    ...(asked.includes(id) && testimony(asked.indexOf(id))),
  });
  return {
    members: ids.map((id) => ({
      name: `kafka-${id}`,
      pod: {
        metadata: { uid: `uid-${id}`, labels: {}, annotations: {} },
        spec: { containers: [] },
        status: { conditions: [], containerStatuses: [], initContainerStatuses: [] },
      },
      owner: { uid: 'set' },
      oldRevision: true,
      changes: [],
    })),
    snapshot: ids.map((id) => ({
      pod: `kafka-${id}`,
      down: down.includes(id) ? 'is not ready' : undefined,
      ...(!silent.includes(id) && { answer: answerOf(id) }),
    })),
    budgets: [],
    nowMs: NOW_MS,
  };
}

export function pod(
  ordinal,
  {
    revision = 'new',
    ready = true,
    waiting = '',
    sinceMs = 60_000,
    metadata = {},
    ports = [],
    state = { running: {} },
    restartCount = 0,
  } = {},
) {
  return Pod.schema.parse({
    metadata: {
      name: `kafka-${ordinal}`,
      uid: `uid-${ordinal}`,
      labels: { app: 'kafka', 'controller-revision-hash': revision },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'kafka', uid: 'set' }],
      ...metadata,
    },
    spec: { containers: [{ name: 'kafka', ports }] },
    status: {
      podIP: `10.0.0.${ordinal}`,
      conditions: [
        {
          type: 'Ready',
          status: ready ? 'True' : 'False',
          lastTransitionTime: new Date(NOW_MS - sinceMs).toISOString(),
        },
      ],
      containerStatuses: [
        { name: 'kafka', ready, restartCount, state: waiting ? { waiting: { reason: waiting } } : state },
      ],
    },
  });
}

export function statefulSet(spec = {}, status = {}) {
  return StatefulSet.schema.parse({
    metadata: { name: 'kafka', uid: 'set', generation: 2 },
    spec: { replicas: 3, selector: {}, podManagementPolicy: 'Parallel', updateStrategy: { type: 'OnDelete' }, ...spec },
    status: { observedGeneration: 2, updateRevision: 'new', ...status },
  });
}
