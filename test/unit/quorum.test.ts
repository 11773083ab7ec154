// What a declared cluster's ledger and objects say of its quorum, and of nodes that leave.
import { describe, expect, test } from '@jest/globals';
import { parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { writesFor } from '../../src/kafka/declared/difference.ts';
import { stateOf } from '../../src/kafka/declared/in-force.ts';
import {
  leaderlessObjection,
  leavingIn,
  neededAmong,
  strandingObjection,
  withNodesKept,
} from '../../src/kafka/declared/leaving.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { draftsOf } from '../../src/kafka/declared/objects.ts';
import {
  conversionObjection,
  converted,
  lostQuorumObjection,
  nextQuorum,
  quorumObjection,
} from '../../src/kafka/declared/quorum.ts';
import { stampsOf } from '../../src/kafka/declared/secrets.ts';
import { levelOf } from '../../src/kafka/declared/versions.ts';
import { documentsOf, poolDocument, textOf } from '../support/declared.ts';
import { stored } from './drafted-cluster.ts';

const EPHEMERAL = { type: 'ephemeral' };
const more = (replicas, spec) => (all) =>
  (all.more = poolDocument('more', { replicas, roles: ['controller'], ...spec }));

/** Applies the edited documents to `before`. Its claims all have a volume, unless the test names them. */
function apply(before, edit = (_documents) => {}, claims = before?.claims ?? [], bound = claims) {
  const documents = documentsOf(3);
  edit(documents);
  const declaration = parseDeclaration(textOf(documents));
  const earlier = before?.ledger ?? { clusterId: 'id', pools: [], retiring: [] };
  const next = nextLedger(declaration, earlier);
  const ledger = { ...next, quorum: nextQuorum(declaration, earlier, next, { isNew: !before, claims, bound }) };
  const layout = { declaration, namespace: 'ns', nodes: nodesOf(declaration, ledger), quorum: ledger.quorum };
  const drafts = draftsOf(layout, ledger, () => stampsOf());
  const ofKind = (wanted) => drafts.filter(({ kind }) => kind === wanted);
  return {
    ledger,
    drafts,
    present: drafts.map(stored),
    objection: quorumObjection(declaration, earlier, ledger),
    loss: lostQuorumObjection('shop', earlier, ledger, claims),
    claims: ofKind('PersistentVolumeClaim').map(({ metadata }) => metadata.name),
    formats: ofKind('ConfigMap').map(({ data }) => data['format.options']?.replace(/=.*/, '')),
    revisions: ofKind('PodSet').flatMap(({ spec }) =>
      spec.pods.map(({ metadata }) => metadata.annotations['pawl.dev/revision']),
    ),
  };
}

function running(edit) {
  const { ledger, claims } = apply(undefined, edit);
  const quorum = ledger.quorum && { ...ledger.quorum, initial: undefined };
  return apply({ ledger: { ...ledger, quorum, metadataLevel: levelOf('4.3') }, claims }, edit);
}

describe('a dynamic quorum', () => {
  test('is founded once, and an empty disk then starts as an observer, without a restart for that', () => {
    const first = apply();
    expect(first.formats).toEqual(Array(3).fill('--initial-controllers'));
    expect(apply(first, undefined, []).ledger).toEqual(first.ledger);
    expect([running().formats, running().revisions]).toEqual([
      Array(3).fill('--no-initial-controllers'),
      first.revisions,
    ]);
  });

  test('is founded anew only if no controller can have data', () => {
    const founders = (...args) => apply(...args).ledger.quorum.initial?.length;
    const deleting = (all) => (all.main.spec.storage.volumes[0].deleteClaim = true);
    expect([founders(apply(), more(2), apply().claims, []), founders(apply(), more(2))]).toEqual([5, 3]);
    expect([
      founders(running(deleting), deleting, []),
      founders(running(deleting), deleting),
      founders(running(), undefined, []),
    ]).toEqual([3, undefined, undefined]);
  });

  test('is refused once no controller has a claim, unless it is founded anew', () => {
    const deleting = (all) => (all.main.spec.storage.volumes[0].deleteClaim = true);
    const renaming = (all) => (all.main = poolDocument('new'));
    const { claims } = running();
    expect(apply(running(), undefined, []).loss.message).toContain('the claims of all controllers are gone');
    expect(
      [
        apply(),
        apply(running(), undefined, claims.slice(1)),
        apply(running(deleting), deleting, []),
        apply(apply(running(), renaming), renaming, claims),
      ].filter(({ loss }) => loss),
    ).toEqual([]);
  });

  test('restarts its nodes only once they would know under half of the controllers', () => {
    const before = running();
    expect(apply(before, more(3)).revisions.slice(0, 3)).toEqual(before.revisions);
    expect(apply(before, more(4)).ledger.quorum.bootstrap).toHaveLength(7);
    const moved = apply(before, (all) => (all.main = poolDocument('new')));
    expect(moved.ledger.quorum.bootstrap.toSorted()).toEqual(
      ['main-0', 'main-1', 'main-2', 'new-3', 'new-4', 'new-5'].map((name) => `shop-${name}`),
    );
  });

  test("keeps a former controller's id from other pools, and gives it back to its own", () => {
    const shrunk = apply(apply(running(), more(2)));
    expect(shrunk.ledger.quorum.retiring.map(({ id }) => id)).toEqual([3, 4]);
    expect(
      apply(shrunk, (all) => (all.other = poolDocument('other', { replicas: 1 }))).ledger.pools.at(-1).ids,
    ).toEqual([5]);
    expect(apply(shrunk, more(2)).ledger).toMatchObject({ pools: [{}, { ids: [3, 4] }], quorum: { retiring: [] } });
  });

  test('that is stopped lets no voter go', () => {
    const before = running(more(2));
    expect(leaderlessObjection(before.ledger, apply(before).ledger, []).message).toContain(
      'node 3, 4 cannot be removed',
    );
    expect(leaderlessObjection(before.ledger, apply(before, more(3)).ledger, [])).toBeUndefined();
  });

  test('takes no controller on ephemeral storage', () => {
    expect(apply(running(), more(2, { storage: EPHEMERAL })).objection.message).toContain(
      'the pool more keeps the metadata log',
    );
  });
});

test.each([
  ['ephemeral controllers', (all) => (all.main.spec.storage = EPHEMERAL), 'Keep the pools'],
  ['an old metadata version', (all) => (all.kafka.spec.kafka.metadataVersion = '3.8'), '--convert-quorum'],
])('a cluster with %s has a static quorum, whose controllers do not change unasked', (_, edit, advice) => {
  const before = running(edit);
  expect([before.ledger.quorum, before.objection, before.formats[0]]).toEqual([undefined, undefined, undefined]);
  expect(apply(before, (all) => (edit(all), more(2)(all))).objection.nextStep).toContain(advice);
  expect(conversionObjection({ ...before.ledger, metadataLevel: levelOf('4.0') })).toBeDefined();
});

test('a converted quorum is not founded again, and formats new disks at a version that allows it', () => {
  const before = running((all) => (all.kafka.spec.kafka.metadataVersion = '3.8'));
  const after = apply({ ...before, ledger: converted('shop', before.ledger) }, more(2));
  expect([after.objection, new Set(after.formats), after.ledger.formatLevel]).toEqual([
    undefined,
    new Set(['--no-initial-controllers']),
    levelOf('4.3'),
  ]);
});

describe('a node that is to go', () => {
  const before = running(more(1, { roles: ['broker'] }));
  const keptIn = (edit) => {
    const { ledger, drafts } = apply(before, edit);
    const leaving = leavingIn(ledger, before.present);
    return { leaving, drafts, kept: withNodesKept(drafts, before.present, leaving) };
  };

  test.each([
    ['whose pool is left out', () => {}, ['shop-more-3']],
    ['whose pool shrinks', more(0, { roles: ['broker'] }), ['shop-more-3']],
    [
      'that gives up a role',
      (all) => (more(1, { roles: ['broker'] })(all), (all.main.spec.roles = ['controller'])),
      ['shop-main-0', 'shop-main-1', 'shop-main-2'],
    ],
  ])('%s keeps its pod and its file for now', (_, edit, names) => {
    const { leaving, kept } = keptIn(edit);
    const pods = kept.flatMap(({ kind, spec }) => (kind === 'PodSet' ? spec.pods : []));
    expect(leaving.map(({ name }) => name)).toEqual(names);
    expect(pods.map(({ metadata }) => metadata.annotations['pawl.dev/revision']).sort()).toEqual(
      before.revisions.toSorted(),
    );
    expect(writesFor(kept, before.present).filter(({ draft }) => draft.kind === 'ConfigMap')).toEqual([]);
  });

  test.each([
    ['while it follows the quorum', 99_000, ['shop-more-3']],
    ['but not once it is cut off', 50_000, []],
  ])('stays for a replica that only it lists %s', (_, lastFetchMs, names) => {
    const node = (pod, replicas, quorum) => ({
      pod,
      answer: { quorum, metadata: { partitions: [{ topic: 'orders', index: 0, replicas, isr: replicas }] } },
    });
    const voters = [{ id: 0, lastFetchMs: 100_000, lastCaughtUpMs: 100_000 }];
    const quorum = { leader: 0, epoch: 1, voters, observers: [{ id: 3, lastFetchMs }] };
    const snapshot = [node('shop-main-0', [0], quorum), node('shop-more-3', [3])];
    expect(neededAmong(keptIn(() => {}).leaving, snapshot).map(({ name }) => name)).toEqual(names);
  });

  test('does not become a controller before it is empty', () => {
    const { leaving, drafts } = keptIn(more(1));
    expect(strandingObjection(leaving, drafts, before.present).message).toContain('the voters would change');
  });

  test.each([
    [(spec) => (spec.config['log.retention.ms'] = 1e12), undefined],
    [(spec) => spec.listeners.pop(), 'the listeners'],
    [(spec) => (spec.authorization = { type: 'simple' }), 'authorization'],
  ])('does not stay behind with other listeners or rights: case %#', (edit, what) => {
    const { leaving, drafts } = keptIn((all) => edit(all.kafka.spec.kafka));
    expect(strandingObjection(leaving, drafts, before.present)?.message.replace(/ would.*/, '')).toBe(what);
  });
});

test("a node is as declared with pawl's default for followers, and with Kafka's until it has restarted", () => {
  const name = 'replica.fetch.backoff.ms';
  const targetWith = (file, wanted = {}) =>
    stateOf(
      { loaded: {}, wanted, settings: new Map([[name, { name, readOnly: true, sources: { file, default: '1000' } }]]) },
      name,
    ).target;
  expect([targetWith('100'), targetWith(undefined), targetWith('300'), targetWith('100', { [name]: '300' })]).toEqual([
    '100',
    '1000',
    '1000',
    '300',
  ]);
  expect(apply().drafts.find(({ kind }) => kind === 'ConfigMap').data['server.properties']).toContain(`${name}=100\n`);
});
