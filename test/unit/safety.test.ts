import { describe, expect, test } from '@jest/globals';
import { missingConsent } from '../../src/kafka/consent.ts';
import { judgeRestart } from '../../src/kafka/safety.ts';
import { POLICY, snapshotOf } from './clusters.ts';

const reasonFor = (cluster, pod = 'kafka-0', policy = {}) =>
  judgeRestart(snapshotOf(cluster), [pod], { ...POLICY, ...policy }).blocker?.reason ?? 'safe';
const fiveVoters = { nodes: 5, voters: [0, 1, 2, 3, 4] };

describe('restarting kafka-0', () => {
  test.each([
    ['a healthy cluster', {}, 'safe'],
    ['a follower that metadata still lists, but that is silent', { ...fiveVoters, silent: [1] }, 'InSyncReplicas'],
    ['a replica whose pod is terminating, though it answers', { ...fiveVoters, down: [1] }, 'InSyncReplicas'],
    ['a silent broker that shares no partition with it', { ...fiveVoters, silent: [4] }, 'safe'],
    ['one peer that has seen the ISR shrink', { views: { 2: { isr: [0, 2] } } }, 'InSyncReplicas'],
    ['one peer that does not know the topic yet', { views: { 2: null } }, 'InSyncReplicas'],
    ['itself out of the ISR', { partition: { isr: [1, 2] } }, 'safe'],
    ['itself silent', { silent: [0] }, 'NodeSilent'],
    ['min ISR unknown', { minIsr: null }, 'MetadataUnreadable'],
    ['a reassignment', { reassigning: ['orders'] }, 'Reassignment'],
    ['no word on reassignments', { reassigning: null }, 'MetadataUnreadable'],
    ['no quorum leader', { leader: null }, 'NoQuorumLeader'],
    ['no quorum leader, and itself only a broker', { nodes: 4, voters: [1, 2, 3], leader: null }, 'NoQuorumLeader'],
    ['a voter that trails by just under the fetch timeout', { lagMs: { 1: 1999 } }, 'safe'],
    ['a voter that trails by the fetch timeout', { lagMs: { 1: 2000 } }, 'ControllerQuorum'],
    ['a voter that is caught up but silent', { minIsr: 1, silent: [1] }, 'ControllerQuorum'],
    ['a voter that has no pod here', { voters: [0, 1, 2, 8, 9], nodes: 4 }, 'ControllerQuorum'],
    ['a voter with no pod that the quorum could spare', { nodes: 4, voters: [0, 1, 2, 3, 9] }, 'UnknownNode'],
    ['a replica with no pod', { partition: { replicas: [0, 1, 2, 9] } }, 'UnknownNode'],
    ['a replica that is fenced, though a stale ISR lists it', { fenced: [1] }, 'InSyncReplicas'],
    ['a topic on disk that metadata leaves out', { stored: ['orders', 'salaries'] }, 'HiddenTopics'],
    ['no word on what its disks hold', { stored: null }, 'MetadataUnreadable'],
    ['four voters, one silent', { nodes: 4, voters: [0, 1, 2, 3], silent: [3] }, 'ControllerQuorum'],
    ['two voters', { voters: [0, 2] }, 'ControllerQuorum'],
    ['two replicas with min ISR 2', { partition: { replicas: [0, 1], isr: [0, 1] } }, 'InSyncReplicas'],
  ])('with %s', (_, cluster, expected) => {
    expect(reasonFor(cluster)).toBe(expected);
  });

  test('the blocker names the pod at fault, and what is at stake', () => {
    expect(judgeRestart(snapshotOf({ ...fiveVoters, silent: [1] }), ['kafka-0'], POLICY).blocker).toEqual({
      reason: 'InSyncReplicas',
      object: 'pod/kafka-1',
      message:
        'kafka-1 is silent (it does not answer); the restart would take partitions of orders under min.insync.replicas (not counted: node 1)',
    });
  });

  test('a margin asks for spare replicas', () => {
    expect([0, 1, 2].map((isrMargin) => reasonFor({ minIsr: 1 }, 'kafka-0', { isrMargin }))).toEqual([
      'safe',
      'safe',
      'InSyncReplicas',
    ]);
  });

  test('consent covers only what cannot be helped', () => {
    const consent = { allowUnavailable: ['orders'], allowQuorumLoss: true };
    expect(reasonFor({ voters: [0, 2], partition: { replicas: [0, 1], isr: [0, 1] } }, 'kafka-0', consent)).toBe(
      'safe',
    );
    expect(reasonFor({ partition: { replicas: [0, 1], isr: [0] } }, 'kafka-0', consent)).toBe('InSyncReplicas');
    expect(reasonFor({ partition: { isr: [0, 1] } }, 'kafka-0', consent)).toBe('InSyncReplicas');
    expect(reasonFor({ lagMs: { 1: 5000 } }, 'kafka-0', consent)).toBe('ControllerQuorum');
  });
});

test('what can never be safe is known beforehand, for the pods that will restart', () => {
  const snapshot = snapshotOf({ voters: [0, 2], partition: { replicas: [0, 1], isr: [0, 1] } });
  const nextStep = (pod, policy = {}) =>
    missingConsent({ snapshot }, [{ name: pod }], { ...POLICY, ...policy })?.nextStep;
  expect(nextStep('kafka-0')).toMatch(/with --allow-unavailable orders --allow-quorum-loss$/);
  expect(nextStep('kafka-1')).toMatch(/with --allow-unavailable orders$/);
  expect(nextStep('kafka-1', { allowUnavailable: ['orders'] })).toBeUndefined();
  expect(nextStep('kafka-2', { allowQuorumLoss: true })).toBeUndefined();
});

test("a broker that lacks another's listener is not taken to be fenced, unless one that shares a listener says so", () => {
  const reasonWith = (listed) => {
    const snapshot = snapshotOf();
    for (const [id, { answer }] of snapshot.entries()) {
      const listener = id === 2 ? 'NEW' : 'OLD';
      Object.assign(answer.identity, { listener, listeners: [listener] });
      answer.brokers = answer.brokers.filter((each) => listed[id].includes(each.id));
    }
    return judgeRestart(snapshot, ['kafka-0'], POLICY).blocker?.reason ?? 'safe';
  };
  expect(reasonWith([[0, 1], [0, 1], [2]])).toBe('safe');
  expect(reasonWith([[0], [0, 1], [2]])).toBe('InSyncReplicas');
});
