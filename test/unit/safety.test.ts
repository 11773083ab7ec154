import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { findUnsafe, judgeRestart } from '../../src/kafka/safety.ts';
import { NO_CONSENT, snapshotOf } from './clusters.ts';

const reasonFor = (cluster, pod = 'kafka-0', consent = NO_CONSENT) =>
  judgeRestart(snapshotOf(cluster), pod, consent).blocker?.reason ?? 'safe';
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
    ['a voter that has no pod here', { voters: [0, 2, 9] }, 'ControllerQuorum'],
    ['four voters, one silent', { nodes: 4, voters: [0, 1, 2, 3], silent: [3] }, 'ControllerQuorum'],
    ['two voters', { voters: [0, 2] }, 'ControllerQuorum'],
    ['two replicas with min ISR 2', { partition: { replicas: [0, 1], isr: [0, 1] } }, 'InSyncReplicas'],
  ])('with %s', (_, cluster, expected) => {
    expect(reasonFor(cluster)).toBe(expected);
  });

  test('the blocker names the pod at fault, and what is at stake', () => {
    expect(judgeRestart(snapshotOf({ ...fiveVoters, silent: [1] }), 'kafka-0', NO_CONSENT).blocker).toEqual({
      reason: 'InSyncReplicas',
      object: 'pod/kafka-1',
      message:
        'kafka-1 is silent (it does not answer); the restart would take partitions of orders under min.insync.replicas (not counted: node 1)',
    });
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
  expect(findUnsafe(snapshot, ['kafka-0'], NO_CONSENT)).toEqual({ topics: ['orders'], quorumOf: 2 });
  expect(findUnsafe(snapshot, ['kafka-1'], NO_CONSENT)).toEqual({ topics: ['orders'] });
  expect(findUnsafe(snapshot, ['kafka-2'], { ...NO_CONSENT, allowQuorumLoss: true })).toEqual({ topics: [] });
});

test('on random clusters, the verdict is that of a naive twin that counts what would be left', async () => {
  const ids = [0, 1, 2, 3, 4, 5];
  const few = fc.subarray(ids, { maxLength: 1 });
  const clusters = fc.record({
    voters: fc.subarray(ids, { minLength: 1 }),
    replicas: fc.subarray(ids, { minLength: 1, maxLength: 5 }),
    minIsr: fc.integer({ min: 1, max: 3 }),
    silent: few,
    down: few,
    lagging: few,
    // Each broker may have seen another replica drop out.
    dropped: fc.array(fc.oneof({ arbitrary: fc.constant([]), weight: 6 }, few), { minLength: 6, maxLength: 6 }),
    candidate: fc.constantFrom(...ids),
  });
  const verdicts = { safe: 0, blocked: 0 };

  await fc.assert(
    fc.property(clusters, ({ voters, replicas, minIsr, silent, down, lagging, dropped, candidate }) => {
      const leader = voters[0];
      const lagMs = Object.fromEntries(lagging.filter((id) => id !== leader).map((id) => [id, 3000]));
      const views = dropped.map((gone) => ({ isr: replicas.filter((id) => !gone.includes(id)) }));
      const snapshot = snapshotOf({
        nodes: 6,
        voters,
        leader: silent.includes(leader) ? null : leader,
        lagMs,
        partition: { replicas },
        views,
        minIsr,
        silent,
        down,
      });

      const survivors = ids.filter((id) => id !== candidate && !silent.includes(id) && !down.includes(id));
      const doubted = dropped.filter((_, observer) => !silent.includes(observer)).flat();
      const writable = survivors.filter((id) => replicas.includes(id) && !doubted.includes(id)).length >= minIsr;
      const quorate = survivors.filter((id) => voters.includes(id) && !lagMs[id]).length > voters.length / 2;
      const knowable = !silent.includes(candidate) && !silent.includes(leader);
      const safe = knowable && (writable || !replicas.includes(candidate)) && (quorate || !voters.includes(candidate));

      const { kind } = judgeRestart(snapshot, `kafka-${candidate}`, NO_CONSENT);
      verdicts[kind]++;
      return kind === (safe ? 'safe' : 'blocked');
    }),
    { seed: 1, numRuns: 10_000 },
  );
  expect(Math.min(verdicts.safe, verdicts.blocked)).toBeGreaterThan(2000);
});
