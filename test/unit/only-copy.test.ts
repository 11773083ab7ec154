import { expect, test } from '@jest/globals';
import { missingConsent } from '../../src/kafka/consent.ts';
import { lossOf } from '../../src/kafka/only-copy.ts';
import { restartBlocker } from '../../src/kafka/restart.ts';
import { NOW_MS, POLICY, pod, snapshotOf } from './clusters.ts';

/** Three nodes with ephemeral storage. */
function situationOf(cluster, podOptions = {}) {
  const members = [0, 1, 2].map((id) => {
    const each = pod(id, podOptions[id]);
    each.spec.volumes = [{ name: 'data', emptyDir: {} }];
    each.spec.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data' }];
    return { name: each.metadata.name, pod: each, owner: {}, oldRevision: true, changes: [] };
  });
  return { members, snapshot: snapshotOf(cluster), budgets: [], nowMs: NOW_MS };
}
const sole = { partition: { replicas: [0], isr: [0] }, minIsr: 1 };
const crashing = { ready: false, waiting: 'CrashLoopBackOff', restartCount: 4 };

test.each([
  ['has other replicas', {}, {}, {}, 'safe'],
  ['has the only one', sole, {}, { allowUnavailable: ['orders'] }, 'OnlyCopy'],
  ['has the only one, which may go', sole, {}, { allowDataLoss: ['orders'] }, 'safe'],
  [
    'has the only one, and another topic may go',
    sole,
    {},
    { allowUnavailable: ['orders'], allowDataLoss: ['x'] },
    'OnlyCopy',
  ],
  ['crashes, and others are in sync', { silent: [0], lagMs: { 0: 9000 } }, { 0: crashing }, {}, 'safe'],
  [
    'crashes, and was the last in sync',
    { silent: [0], lagMs: { 0: 9000 }, partition: { isr: [0] } },
    { 0: crashing },
    {},
    'OnlyCopy',
  ],
  ['crashes, and no broker answers', { silent: [0, 1, 2] }, { 0: crashing }, { allowDataLoss: ['orders'] }, 'OnlyCopy'],
  ['crashes, and all may go', { silent: [0, 1, 2] }, { 0: crashing }, { allowDataLoss: ['*'] }, 'safe'],
  ['has never run', { silent: [0, 1, 2] }, { 0: { ready: false, waiting: 'ErrImagePull' } }, {}, 'safe'],
  ['is the only controller', { voters: [0], leader: 0 }, {}, { allowQuorumLoss: true }, 'OnlyCopy'],
])('a node with ephemeral storage that %s', (_, cluster, pods, policy, expected) => {
  const situation = situationOf(cluster, pods);
  const [batch, all] = [situation.members.slice(0, 1), { ...POLICY, ...policy }];
  expect(restartBlocker(batch, situation, all)?.reason ?? 'safe').toBe(expected);
  expect(/--allow-data-loss/.test(missingConsent(situation, batch, all)?.nextStep)).toBe(expected === 'OnlyCopy');
});

test('a majority of voters that is emptied together takes every topic with it', () => {
  const situation = situationOf({});
  const lost = (count) => lossOf(situation.members.slice(0, count), situation, POLICY)?.topics;
  expect([lost(1), lost(2)]).toEqual([undefined, ['orders']]);
});
