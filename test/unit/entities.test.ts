// Seeded series of applies, with crashes and with other people's changes, on a stand-in for Kafka and Kubernetes.
import { expect, jest, test } from '@jest/globals';
import { placementRefusalOf } from '../../src/clients/kafka/batches.ts';
import { Grace } from '../../src/controllers/grace.ts';
import { Spared } from '../../src/controllers/spared.ts';
import { UserDeletions } from '../../src/controllers/user-deletions.ts';
import { aclsOf, keyOf } from '../../src/kafka/entities/acls.ts';
import { claimOf, ownershipProblem } from '../../src/kafka/entities/claims.ts';
import { formatLedger } from '../../src/kafka/entities/ledger.ts';
import { topicOrderObjection } from '../../src/kafka/entities/order.ts';
import { TopicDocument, UserDocument } from '../../src/kafka/entities/schema.ts';
import { judgeTopic } from '../../src/kafka/entities/topics.ts';
import { principalOf } from '../../src/kafka/entities/users.ts';
import { converge } from '../../src/services/kafka/entities/converge.ts';
import { readEntities } from '../../src/services/kafka/entities/site.ts';
import { Topics } from '../../src/services/kafka/entities/topics.ts';
import { Users } from '../../src/services/kafka/entities/users.ts';
import { ownerDocument, rule, topicDocument, userDocument } from '../support/entities.ts';
import { randomFrom, SEED } from '../support/seed.ts';
import { Crash, newModel } from './entity-model.ts';

const ROUNDS = 200;
const rivals = { resources: new Map(), repeats: new Map(), nowMs: 1e6 };
const guard = { confirm: async () => {}, waiting: async () => {} };

/** False if it crashed. */
async function apply(model, claim) {
  const { site, cluster } = model;
  const entities = claim.document?.kind === 'KafkaTopic' ? new Topics() : new Users(site, { own: [] });
  try {
    const pass = { entities, claims: [claim], ledger: await readEntities(site), rivals };
    const { problems } = await converge(site, cluster, pass, { guard, isAllOrNothing: true });
    expect([...problems.values()]).toEqual([]);
    return true;
  } catch (error) {
    if (error instanceof Crash) return false;
    throw error;
  }
}

const claimAt = (timeMs, document) => claimOf(document, { request: { id: `${timeMs}`, digest: `${timeMs}`, timeMs } });
const crashing = (random) => () => {
  if (random() < 0.08) throw new Crash();
};

/** What the topic has, and what one more apply then does. */
async function outcomeOf(model, claim) {
  const [{ set, replicas }, { writes }] = [model.topics.get(claim.name), model];
  const found = { options: Object.fromEntries(set), partitions: replicas.length };
  return { ...found, isDone: await apply(model, claim), writes: model.writes - writes };
}

test(`a topic ends with the last declared options and all that others have set, whatever crashed before (seed ${SEED})`, async () => {
  for (let round = 0; round < ROUNDS; round++) {
    const [model, random] = [newModel(), randomFrom('topics', round)];
    const [theirs, some] = [new Map(), (items) => items.filter(() => random() < 0.5)];
    for (let turn = 1; turn <= 8; turn++) {
      const config = Object.fromEntries(
        some(['a', 'b', 'constructor']).map((name) => [name, String(Math.floor(random() * 3))]),
      );
      const claim = claimAt(
        turn,
        TopicDocument.parse(topicDocument('own', { topicName: '__proto__', partitions: turn, config })),
      );
      model.onWrite = crashing(random);
      const isDone = await apply(model, claim);
      const topic = model.topics.get('__proto__');
      for (const name of Object.keys(config)) if (topic?.set.get(name) !== theirs.get(name)) theirs.delete(name);
      const settled = { options: { ...Object.fromEntries(theirs), ...config }, partitions: turn, isDone, writes: 0 };
      expect(isDone && (await outcomeOf(model, claim))).toEqual(isDone && settled);
      for (const name of topic ? some(some(['a', 'b', 'c'])) : [])
        for (const map of [topic.set, theirs]) map.set(name, `by hand ${turn}`);
    }
  }
});

test(`a user keeps its password, is never between its old and new rights, and loses only pawl's (seed ${SEED})`, async () => {
  const rules = ['a', 'b', 'c'].flatMap((topic) => [
    rule('topic', topic, 'Read'),
    { ...rule('topic', topic, 'Read'), type: 'deny' },
  ]);
  const [foreign] = aclsOf('User:ann', [rule('group', 'theirs', 'Read')]).values();
  const readable = (acls) =>
    new Set(
      acls
        .filter((acl) => acl.permissionType === 3 && acl !== foreign)
        .filter(
          ({ principal, resourceName }) =>
            !acls.some(
              (other) =>
                other.permissionType === 2 && other.principal === principal && other.resourceName === resourceName,
            ),
        )
        .map(({ principal, resourceName }) => `${principal} ${resourceName}`),
    );
  for (let round = 0; round < ROUNDS; round++) {
    const [model, random] = [newModel(), randomFrom('users', round)];
    const passwordOf = () => atob(model.objects.get('Secret/ann')?.data.password ?? '');
    model.acls.set(keyOf(foreign), foreign);
    model.quotas.set('request_percentage ann', '7');
    for (let turn = 1; turn <= 8; turn++) {
      const type = random() < 0.7 ? 'scram-sha-512' : 'tls-external';
      const spec = {
        authentication: { type },
        authorization: { type: 'simple', acls: rules.filter(() => random() < 0.5) },
        quotas: random() < 0.5 ? { producerByteRate: turn } : undefined,
      };
      const document =
        turn < 8 ? UserDocument.parse(userDocument('ann', spec, { 'pawl.dev/adopt': 'true' })) : undefined;
      const claim = document
        ? claimAt(turn, document)
        : { name: 'ann', owner: { request: { id: '', digest: '', timeMs: turn } } };
      const wanted = document ? aclsOf(principalOf(document), spec.authorization.acls) : new Map();
      const [before, after] = [readable([...model.acls.values()]), readable([...wanted.values()])];
      const [passwords, crash] = [new Set([passwordOf()]), crashing(random)];
      const wrong = [];
      model.onWrite = () => {
        const now = readable([...model.acls.values()]);
        if (!now.isSupersetOf(before.intersection(after)) || !now.isSubsetOf(before.union(after))) wrong.push(now);
        passwords.add(passwordOf());
        crash();
      };

      let isDone = await apply(model, claim);
      // The last is seen through, and the first so that there is something to delete. Others may be given up.
      while (!isDone && (turn === 1 || turn === 8 || random() < 0.5)) isDone = await apply(model, claim);

      expect([wrong, passwords.difference(new Set([''])).size < 2]).toEqual([[], true]);
      if (!isDone) continue;
      const entity = document && principalOf(document).slice(5);
      expect([...model.acls.keys()].sort()).toEqual([keyOf(foreign), ...wanted.keys()].sort());
      expect(Object.fromEntries(model.quotas)).toEqual({
        'request_percentage ann': '7',
        ...(document && spec.quotas && { [`producer_byte_rate ${entity}`]: String(turn) }),
      });
      expect(model.passwords.get('ann')?.password ?? '').toBe(passwordOf());
      expect(passwordOf() !== '').toBe(turn < 8 && type === 'scram-sha-512');
    }
  }
});

test('a user whose resource was deleted goes, at whichever write a pass fails', async () => {
  const clock = jest.spyOn(performance, 'now');
  for (let failing = 1; failing <= 12; failing++) {
    const [model, deletions] = [newModel(), new UserDeletions(new Spared(), new Grace())];
    const look = async (cached) => deletions.look('key', model.site, await readEntities(model.site), cached);
    const claim = claimOf(UserDocument.parse(ownerDocument('ann')), { resource: 'uid' });
    model.objects.set('CustomResourceDefinition/kafkausers.pawl.dev', { metadata: { uid: 'crd' } });
    await apply(model, claim);
    const { binding } = await look([{ metadata: { uid: 'uid' } }]);
    await apply(model, { ...claim, owner: { ...claim.owner, binding } });
    let left = failing;
    model.onWrite = () => {
      if (--left === 0) throw new Crash();
    };

    for (let pass = 0; pass < 3; pass++) {
      clock.mockReturnValue(pass * 10_000);
      for (const each of (await look([])).revoked) await apply(model, each);
    }

    expect([model.acls.size, model.passwords.size, model.objects.has('Secret/ann')]).toEqual([0, 0, false]);
  }
  clock.mockRestore();
});

test('a deletion waits until deletions have paused for 5 s, and two minutes at most', () => {
  const clock = jest.spyOn(performance, 'now');
  const dueAt = (lastDeletion) => {
    const grace = new Grace();
    for (let second = 0; ; second++) {
      clock.mockReturnValue(second * 1000);
      if (second <= lastDeletion) grace.sawDeletion('key');
      grace.sawDeletion('another cluster');
      if (grace.due('key', 'topic', ['uid']).has('uid')) return second;
    }
  };
  expect([-1, 0, 30, Infinity].map(dueAt)).toEqual([5, 5, 35, 120]);
  clock.mockRestore();
});

test.each([
  [undefined, 1],
  [{ 'pawl.dev/adopt': 'true' }, 0],
])('with the annotations %j, a deleted user leaves %i of the ACLs that were there before it', async (marks, count) => {
  const [model, acls] = [newModel(), [rule('topic', 'a', 'Read'), rule('topic', 'b', 'Read')]];
  model.acls = aclsOf('User:ann', acls.slice(1));
  const document = UserDocument.parse(userDocument('ann', { authorization: { type: 'simple', acls } }, marks));
  await apply(model, claimAt(1, document));
  await apply(model, { name: 'ann', owner: { request: { id: '', digest: '', timeMs: 2 } } });
  expect(model.acls.size).toBe(count);
});

test.each([
  ['leaving out a long retention', {}, '-1', 'no longer declares retention.ms'],
  ["lowering someone else's retention", { 'retention.ms': '5' }, undefined, 'which someone else has set'],
  ["lowering pawl's own retention", { 'retention.ms': '5' }, '-1', 'keeps records less safely with retention.ms=5'],
])('%s', (_, config, recorded, why) => {
  const live = { id: 'id', replicas: [3], options: new Map([['retention.ms', { own: '-1', inherited: '604800000' }]]) };
  const entry = recorded && { id: 'id', options: { 'retention.ms': [recorded] } };
  const { problem, warnings } = judgeTopic(
    claimAt(1, TopicDocument.parse(topicDocument('orders', { config }))),
    live,
    entry,
  );
  expect(problem?.message ?? warnings.join()).toContain(why);
});

/** `own` is a value that pawl has set. */
function verdictOn(option, { own, inherited, declared }) {
  const config = declared === undefined ? {} : { [option]: declared };
  return judgeTopic(
    claimAt(1, TopicDocument.parse(topicDocument('orders', { config }))),
    { id: 'id', replicas: [3], options: new Map([[option, { own, inherited }]]) },
    own && { id: 'id', options: { [option]: [own] } },
  );
}

test.each([
  ['retention.ms', { inherited: '-1', declared: '5' }, /less safely with retention.ms=5 than with -1/],
  ['retention.ms', { inherited: '5', declared: '-1' }, /^$/],
  ['cleanup.policy', { inherited: 'compact', declared: 'delete' }, /less safely with cleanup.policy=delete/],
  ['remote.storage.enable', { own: 'true' }, /no longer declares remote.storage.enable/],
  ['remote.storage.enable', { own: 'true', declared: 'false' }, /less safely with remote.storage.enable=false/],
  ['remote.storage.enable', { own: 'false' }, /^$/],
])('%s with %j is met with %s', (option, values, words) => {
  const { problem, warnings } = verdictOn(option, values);
  expect(problem?.message ?? warnings.join()).toMatch(words);
});

test.each([
  ['cleanup.policy', { own: 'delete', declared: 'compact' }, true],
  ['cleanup.policy', { own: 'compact,delete', inherited: 'compact' }, true],
  ['retention.ms', { own: '5', declared: '9' }, true],
  ['retention.ms', { own: '9', declared: '5' }, false],
])("%s with %j must come before the brokers' shorter retention: %s", (option, values, isRefused) => {
  expect(topicOrderObjection('log.retention.ms', [verdictOn(option, values)], false) !== undefined).toBe(isRefused);
});

test('a topic that Kafka cannot place just now is tried again, and one with too many replicas is refused', () => {
  const answer = (why) => ({ errorCode: 38, errorMessage: `Unable to replicate the partition 3 time(s): ${why}` });
  const fenced = answer('All brokers are currently fenced.');
  expect(() => placementRefusalOf(fenced, false)).toThrow('all brokers are fenced');
  expect([placementRefusalOf(fenced, true), placementRefusalOf(answer('only 1 is registered'), false)?.error]).toEqual([
    undefined,
    'INVALID_REPLICATION_FACTOR',
  ]);
});

test.each([
  ['as declared', { live: [3, 3], declared: 3 }, undefined],
  ['more are moved first', { live: [1, 1], declared: 3 }, { replicas: 3 }],
  ['also while the last ones are moving', { live: [3, 3], moving: [0], declared: 3 }, { replicas: 3 }],
  ['more than there are brokers are refused', { live: [3, 3], declared: 6 }, { type: 'UNSUPPORTED' }],
  ['fewer are moved if pawl gave it the present ones', { live: [3, 2], recorded: 3, declared: 2 }, { replicas: 2 }],
  ['fewer are refused if someone else did', { live: [3, 3], recorded: 2, declared: 2 }, { type: 'UNSAFE' }],
  ['fewer are refused for a topic that is new to pawl', { live: [3, 3], declared: 1 }, { type: 'UNSAFE' }],
])("a topic's replicas: %s", async (_, { live, moving = [], recorded, declared }, expected) => {
  const model = newModel();
  model.topics.set('orders', { id: 'id', replicas: live, set: new Map() });
  model.reassignments = moving.map((index) => ({ topic: 'orders', index, origin: [0], target: [0, 1, 2] }));
  const claim = claimAt(1, TopicDocument.parse(topicDocument('orders', { replicas: declared })));
  const entries = new Map(recorded ? [['orders', { id: 'id', replicas: recorded }]] : []);

  const [{ problem }] = await new Topics().judge((await model.cluster.brokers())[0], [claim], entries);

  expect(problem && (problem.replicas ? { replicas: problem.replicas.count } : { type: problem.type })).toEqual(
    expected,
  );
});

test("a time from a wrong clock locks out no request, and a dead resource's topic is free", () => {
  const claim = claimAt(5, TopicDocument.parse(topicDocument('orders')));
  const by = (timeMs) => ({ digest: 'other', request: { id: 'later', digest: '', timeMs } });
  const entries = [by(4), by(6), by(2e6), { digest: 'other', resource: 'gone' }];
  expect(entries.map((entry) => ownershipProblem('topic', claim, entry, rivals)?.type)).toEqual([
    undefined,
    'SUPERSEDED',
    undefined,
    undefined,
  ]);
});

test('the ledger forgets the oldest deletions, and never what is still to be removed', () => {
  const deleted = (timeMs) => ({ request: { id: '', digest: '', timeMs } });
  const users = new Map(Array.from({ length: 2100 }, (_, index) => [`u${index}`, deleted(index)]));
  users.set('u0', { ...deleted(0), acls: ['left'] });
  const kept = new Map(JSON.parse(formatLedger('id', { topics: new Map(), users })).users);
  expect([kept.size, kept.has('u0'), kept.has('u99'), kept.has('u100')]).toEqual([2001, true, false, true]);
});
