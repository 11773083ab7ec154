// Builds the input of the Kafka rules. Node N runs in the pod kafka-N.
import { StatefulSet } from '../../src/clients/kube/apis/apps-v1.ts';
import { Pod } from '../../src/clients/kube/apis/core-v1.ts';

export const NO_CONSENT = { allowUnavailable: [], allowQuorumLoss: false };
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
} = {}) {
  const ids = Array.from({ length: nodes }, (_, id) => id);
  const quorum = { leader, epoch: 7, voters: voters.map((id) => ({ id, lastCaughtUpMs: NOW_MS - (lagMs[id] ?? 0) })) };
  const base = { topic: 'orders', index: 0, leader: 0, replicas: [0, 1, 2], isr: [0, 1, 2], ...partition };
  const answerOf = (id) => ({
    identity: { clusterId: 'c', nodeId: id, broker: true, controller: voters.includes(id), fetchTimeoutMs: 2000 },
    metadata: { brokers: ids, unreadableTopics: [], partitions: views[id] === null ? [] : [{ ...base, ...views[id] }] },
    minIsr: new Map(minIsr === null ? [] : [['orders', minIsr]]),
    quorum: leader === null ? undefined : quorum,
    reassigning: reassigning ?? undefined,
  });
  return ids.map((id) => ({
    pod: `kafka-${id}`,
    down: down.includes(id) ? 'is terminating' : undefined,
    ...(silent.includes(id) ? { silence: 'it does not answer' } : { answer: answerOf(id) }),
  }));
}

export function pod(
  ordinal,
  { revision = 'new', ready = true, waiting = '', sinceMs = 60_000, metadata = {}, ports = [] } = {},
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
      conditions: [
        {
          type: 'Ready',
          status: ready ? 'True' : 'False',
          lastTransitionTime: new Date(NOW_MS - sinceMs).toISOString(),
        },
      ],
      containerStatuses: [{ name: 'kafka', ready, state: waiting ? { waiting: { reason: waiting } } : {} }],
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
