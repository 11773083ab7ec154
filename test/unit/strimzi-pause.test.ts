import { expect, test } from '@jest/globals';
import { Lease } from '../../src/clients/kube/apis/coordination-v1.ts';
import { strimziKinds } from '../../src/clients/kube/apis/strimzi.ts';
import { freezeOf, PAUSE, PAUSED_BY, pauseState } from '../../src/kafka/strimzi-pause.ts';
import { NOW_MS } from './clusters.ts';

const { Kafka, KafkaRebalance } = strimziKinds('kafka.strimzi.io/v1');
const ago = (ms) => new Date(NOW_MS - ms).toISOString();
const conditions = (type) => (type ? [{ type, status: 'True', lastTransitionTime: ago(100_000) }] : []);
const kafkaOf = (type, annotations = {}, status = {}) =>
  Kafka.schema.parse({ metadata: { name: 'shop', annotations }, status: { conditions: conditions(type), ...status } });
const verdict = (state) => state.blocker?.reason ?? state.kind;
const AUTO = { 'strimzi.io/rebalance-auto-approval': 'true' };

test.each([
  ['Rebalancing', {}, 'Rebalance'],
  ['ProposalReady', {}, 'free'],
  ['ProposalReady', AUTO, 'Rebalance'],
  ['ProposalReady', { 'strimzi.io/rebalance': 'approve' }, 'Rebalance'],
  [undefined, AUTO, 'Rebalance'],
  [undefined, { ...AUTO, 'strimzi.io/rebalance-template': 'true' }, 'free'],
  ['Ready', AUTO, 'free'],
  ['Ready', { ...AUTO, 'strimzi.io/rebalance': 'refresh' }, 'Rebalance'],
  ['NotReady', AUTO, 'free'],
])('a KafkaRebalance in state %s with %j: %s', (state, annotations, expected) => {
  const rebalance = KafkaRebalance.schema.parse({
    metadata: { name: 'even', annotations },
    status: { conditions: conditions(state) },
  });
  expect(verdict(pauseState(kafkaOf('Ready'), [rebalance], 'us', false))).toBe(expected);
});

test.each([
  [{ kafkaMetadataState: 'KRaft' }, 'free'],
  [{ kafkaMetadataState: 'KRaftPostMigration' }, 'Migration'],
  [{ kafkaMetadataState: 'PreKRaft' }, 'Migration'],
  [{ autoRebalance: { state: 'RebalanceOnScaleUp' } }, 'Rebalance'],
])('a Kafka with the status %j: %s', (status, expected) => {
  expect(verdict(pauseState(kafkaOf('Ready', { 'strimzi.io/kraft': 'enabled' }, status), [], 'us', true))).toBe(
    expected,
  );
});

test.each([
  ['is renewed', [2000], 'ReconciliationPaused', 'held'],
  ['went stale after the acknowledgement', [60_000], 'ReconciliationPaused', 'OperatorFrozen'],
  ['was stale long before it', [9e6], 'ReconciliationPaused', 'held'],
  ['is stale beside one that is renewed', [60_000, 2000], 'ReconciliationPaused', 'held'],
  ['is stale, with no acknowledgement', [9e6], 'Ready', 'OperatorFrozen'],
  ['is missing, with no acknowledgement', [], 'Ready', 'OperatorPausing'],
])("the operator's Lease %s", (_, agesMs, condition, expected) => {
  const leases = agesMs.map((ms) => Lease.schema.parse({ metadata: { name: 'lease' }, spec: { renewTime: ago(ms) } }));
  const kafka = kafkaOf(condition, { [PAUSE]: 'true', [PAUSED_BY]: 'us' });
  expect(verdict(pauseState(kafka, [], 'us', false, freezeOf(leases, NOW_MS)))).toBe(expected);
});
