import { expect, test } from '@jest/globals';
import { nextVoterChange } from '../../src/kafka/declared/voter-changes.ts';
import { randomFrom, SEED } from '../support/seed.ts';

const NOW_MS = 100_000;

/** `disks` has the present disk of each node that runs. A voter follows only while its node runs on the disk that votes. */
function quorumOf(voters, disks, leader) {
  const follower = ([id, directoryId]) => ({
    id,
    directoryId,
    lastCaughtUpMs: disks.get(id) === directoryId ? NOW_MS : 0,
  });
  const observers = [...disks].filter(([id, disk]) => voters.get(id) !== disk);
  return { leader, voters: [...voters].map(follower), observers: observers.map(follower) };
}

const disksOf = (ids) => new Map(ids.map((id) => [id, `disk-${id}`]));
const next = (voters, running, wanted, more = {}) =>
  nextVoterChange(quorumOf(disksOf(voters), disksOf(running), voters[0]), {
    wanted,
    retiring: voters.filter((id) => !wanted.includes(id)),
    running: new Set(running),
    ...more,
  });

test.each([
  ['nothing, with a voter down', next([0, 1, 2], [0, 1], [0, 1, 2]), undefined],
  ['an addition before a removal', next([0, 1, 2], [0, 1, 2, 3], [0, 1, 3]), { action: 'add', id: 3 }],
  [
    'no removal while an addition is missing',
    next([0, 1, 2], [0, 1, 2], [0, 1, 3]),
    { waitsFor: expect.stringContaining('node 3') },
  ],
  ['the leader last', next([4, 0, 1, 2, 3], [0, 1, 2, 3, 4], [0, 1, 2]), { action: 'remove', id: 3 }],
  ['one that is down first', next([0, 1, 2, 3, 4], [0, 1, 2, 3], [0, 1, 2]), { action: 'remove', id: 4 }],
  [
    'no healthy one while one that stays is down',
    next([0, 1, 2, 3, 4], [0, 1, 3, 4], [0, 1, 2]),
    { waitsFor: expect.stringContaining('node 2 is down') },
  ],
  ['unless that is skipped', next([0, 1, 2, 3, 4], [0, 1, 3, 4], [0, 1, 2], { skipped: [2] }), { action: 'remove' }],
  ["no voter of someone else's", next([0, 1, 2, 9], [0, 1, 2], [0, 1, 2], { retiring: [] }), undefined],
])('it changes %s', (_, change, expected) => {
  expect({ change }).toMatchObject({ change: expected });
});

test(`from any voters to any others, with lost disks and nodes down, a majority follows after every change, with seed ${SEED}`, () => {
  let finished = 0;
  for (let round = 0; round < 1000; round++) {
    const random = randomFrom('voters', round);
    const some = (share) => [0, 1, 2, 3, 4, 5, 6].filter(() => random() < share);
    const [voters, wanted, down, lost] = [disksOf(some(0.6)), some(0.6), some(0.08), some(0.1)];
    const ids = [...new Set([...voters.keys(), ...wanted])].filter((id) => !down.includes(id));
    const disks = new Map(ids.map((id) => [id, `${lost.includes(id) ? 'new' : 'disk'}-${String(id)}`]));
    const following = () => [...voters.keys()].filter((id) => voters.get(id) === disks.get(id));
    if (wanted.length === 0 || 2 * following().length <= voters.size) continue;
    const terms = { wanted, retiring: [...voters.keys()].filter((id) => !wanted.includes(id)), running: new Set(ids) };

    let change;
    for (let count = 0; (change = nextVoterChange(quorumOf(voters, disks, following()[0]), terms))?.action; count++) {
      expect(count).toBeLessThan(20);
      expect(voters.get(change.id)).toBe(change.action === 'add' ? undefined : change.directoryId);
      if (change.action === 'add') voters.set(change.id, change.directoryId);
      else voters.delete(change.id);
      expect(2 * following().length).toBeGreaterThan(voters.size);
    }
    if (wanted.some((id) => down.includes(id))) continue;
    expect([change, following().sort(), voters.size]).toEqual([undefined, wanted, wanted.length]);
    finished++;
  }
  expect(finished).toBeGreaterThan(300);
});
