import * as z from 'zod';
import { flag, inGroup, pick } from './command.ts';
import { defineKind } from './kind.ts';
import { listOf } from './list.ts';
import {
  describeEstimate,
  describeTotals,
  MOVE_FLAGS,
  moveFields,
  movesEstimate,
  replicaCount,
  totals,
} from './moves.ts';
import { between, paceFields } from './pace.ts';
import { commonFields } from './request.ts';
import {
  CONNECTION_FLAGS,
  clusterFields,
  clusterFieldsIn,
  describeBlockers,
  namesOneCluster,
  secretsOfConnection,
} from './roll-kafka.ts';

export const rebalanceKafkaRequest = z
  .object({
    ...commonFields({ timeout: '0' }),
    ...clusterFields,
    removeBrokers: listOf(between(0, 2 ** 31 - 1, 'must be the ids of brokers, such as 3,4'), 1000),
    replicas: listOf(replicaCount, 1000).refine(
      (given) => new Set(given.map(({ topic }) => topic)).size === given.length,
      'names a topic twice',
    ),
    ...moveFields,
    patience: paceFields.patience,
    allowUnavailable: paceFields.allowUnavailable,
  })
  .refine(...namesOneCluster);

const texts = z.array(z.string());

export const rebalanceKafkaPlan = z.object({
  clusterId: z.string(),
  removeBrokers: z.array(z.int()),
  replicas: z.array(replicaCount),
  estimate: movesEstimate.optional(),
  blockers: texts,
  warnings: texts,
});

export const rebalanceKafkaResult = z.object({ moved: totals.optional(), emptied: z.array(z.int()), warnings: texts });

export type RebalanceKafkaRequest = z.output<typeof rebalanceKafkaRequest>;
export type RebalanceKafkaPlan = z.output<typeof rebalanceKafkaPlan>;
export type RebalanceKafkaResult = z.output<typeof rebalanceKafkaResult>;

export const rebalanceKafka = defineKind({
  name: 'RebalanceKafka',
  request: rebalanceKafkaRequest,
  plan: rebalanceKafkaPlan,
  result: rebalanceKafkaResult,
  role: 'pawl-kafka-roll',
  target: ({ name, selector }) => name ?? selector ?? '',
  reach: (request) => ({ secrets: secretsOfConnection(request) }),

  command: {
    words: ['kafka', 'rebalance'],
    description: "even out a Kafka cluster's replicas, bytes and leaders, or empty some brokers",
    argument: ['[names...]', 'a cluster as for "kafka roll"'],
    flags: [
      flag('-l, --selector <labels>', 'find the StatefulSets by label instead'),
      ...inGroup(
        'Instead of evening out everything:',
        flag('--remove-brokers <ids>', 'move every replica off these brokers', 'list'),
        flag('--replicas <topic=count>', 'give these topics another number of replicas', 'list'),
      ),
      ...MOVE_FLAGS,
      ...inGroup(
        'Moving replicas:',
        flag('--patience <duration>', 'how long a batch may make no progress (default: 5m)'),
        flag(
          '--allow-unavailable <topics>',
          'accept that these topics, which have fewer replicas than min.insync.replicas, refuse writes while they are copied',
          'list',
        ),
      ),
      ...CONNECTION_FLAGS,
    ],
    defaultTimeout: 'none',
    examples: [
      'my-cluster -n streaming --dry-run',
      'my-cluster --remove-brokers 3,4 --throttle 100M',
      'my-cluster --window "Sat,Sun 22:00-04:00" --require-approval',
    ],
  },
  fieldsOf(command) {
    const { fields, names } = clusterFieldsIn(command);
    const { removeBrokers, replicas } = command.flags as Partial<Record<string, string[]>>;
    const numberIn = (text = '') => (/^\d{1,9}$/.test(text) ? Number(text) : -1);
    return {
      fields: {
        ...fields,
        ...pick(command, 'patience', 'allowUnavailable', ...Object.keys(moveFields)),
        // A variable that was left empty must not turn the removal of a broker into a rebalance of everything.
        removeBrokers: removeBrokers && (removeBrokers.length > 0 ? removeBrokers : ['']).map(numberIn),
        replicas:
          replicas &&
          (replicas.length > 0 ? replicas : ['']).map((pair) => ({
            topic: pair.replace(/=[^=]*$/, ''),
            count: numberIn(/=([^=]*)$/.exec(pair)?.[1]),
          })),
      },
      names: {
        ...names,
        removeBrokers: '--remove-brokers',
        replicas: '--replicas',
        'replicas.count': '--replicas',
        'replicas.topic': '--replicas',
      },
    };
  },

  failurePrefix: 'Failed to rebalance Kafka',
  describePlan: (plan) => [...(plan.estimate ? describeEstimate(plan.estimate) : []), ...describeBlockers(plan)],
  describeResult: ({ moved, emptied, warnings }) => [
    ...warnings.map((warning) => `Warning: ${warning}`),
    moved?.partitions ? `Moved ${describeTotals(moved)}` : 'Moved nothing',
    ...(emptied.length > 0 ? [`No replica is left on broker ${emptied.join(', ')}`] : []),
  ],
});
