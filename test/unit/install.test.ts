import { describe, expect, test } from '@jest/globals';
import { OperatorGroup } from '../../src/clients/kube/apis/operators-v1.ts';
import { catalogSource, serverName } from '../../src/olm/catalog.ts';
import { classifyIndex } from '../../src/olm/index-image.ts';
import { chooseGroup, parseInstallMode } from '../../src/olm/install-mode.ts';
import { chooseStrategy, neighbourWarnings } from '../../src/olm/install-strategy.ts';
import { subscriptionName } from '../../src/olm/names.ts';
import { reviewPlan } from '../../src/olm/plan-review.ts';
import { bundleOf, catalogOf, csvOf, inventoryOf, make, planOf, subscriptionTo } from './olm-objects.ts';

const bundle = bundleOf('w.v1');

describe('the OperatorGroup', () => {
  const choose = (installModes, mode, group) => () =>
    chooseGroup(
      { ...bundle, installModes },
      mode && parseInstallMode(mode),
      'home',
      group ? [make(OperatorGroup, group)] : [],
    );

  test.each([
    [['OwnNamespace', 'AllNamespaces'], undefined, undefined, { targets: [] }],
    [['OwnNamespace'], undefined, undefined, { targets: ['home'] }],
    [['MultiNamespace'], 'MultiNamespace=b, a', undefined, { targets: ['a', 'b'] }],
    [
      ['SingleNamespace'],
      undefined,
      { spec: { selector: {} }, status: { namespaces: ['a'] } },
      { existing: 'x', targets: ['a'] },
    ],
  ])('for %j with mode %s', (modes, mode, group, choice) => {
    expect(choose(modes, mode, group)()).toEqual(choice);
  });

  test.each([
    [['SingleNamespace'], undefined, undefined, 'supports only SingleNamespace'],
    [['SingleNamespace'], 'SingleNamespace=home', undefined, 'needs OwnNamespace'],
    [['OwnNamespace'], undefined, {}, 'targets all namespaces, but w.v1 supports only OwnNamespace'],
    [['OwnNamespace', 'AllNamespaces'], 'OwnNamespace', {}, 'unlike the install mode'],
  ])('is refused for %j with mode %s', (modes, mode, group, message) => {
    expect(choose(modes, mode, group)).toThrow(message);
  });

  test.each([
    '',
    'ownnamespace',
    'OwnNamespace=a',
    'SingleNamespace',
    'SingleNamespace=a,b',
    'MultiNamespace=a,',
    'MultiNamespace=A',
  ])('"%s" is no mode', (text) => {
    expect(parseInstallMode(text)).toBeUndefined();
  });
});

describe('the approach', () => {
  const [v1, v2, v3, pushedAgain] = [bundle, bundleOf('w.v2'), bundleOf('w.v3'), { ...bundle, digest: 'sha256:other' }];
  const installed = { subscriptions: [subscriptionTo(v1)], csvs: [csvOf(v1)], catalogs: [catalogOf(v1)] };
  const stuck = {
    subscriptions: [subscriptionTo(v2)],
    csvs: [csvOf(v2, { phase: 'Installing', replaces: v1.csv }), csvOf(v1, { phase: 'Replacing' })],
    catalogs: [catalogOf(v2)],
  };
  const ordinary = {
    subscriptions: [subscriptionTo(v1, { source: 'community', channel: 'stable' })],
    csvs: [csvOf(v1)],
  };
  const approach = (wanted, held, circumstances = {}) =>
    chooseStrategy(wanted, inventoryOf(held), { isUpgrade: true, hasFailed: false, ...circumstances });
  const install = { isUpgrade: false };

  test.each([
    ['an empty namespace', v1, {}, install, { kind: 'install', catalog: 'w-catalog', subscription: 'w-v1-sub' }],
    [
      'the same digest by another name',
      { ...v1, image: 'mirror', source: 'mirror' },
      installed,
      install,
      { kind: 'continue' },
    ],
    ['the same digest after a failed plan', v1, installed, { hasFailed: true }, { kind: 'reinstall' }],
    [
      'new content under the same name',
      pushedAgain,
      installed,
      install,
      { kind: 'reinstall', subscription: 'w-v1-sub-uid-w' },
    ],
    ['another version', v2, installed, {}, { kind: 'upgrade', replaces: 'w.v1', subscription: 'w-v1-sub' }],
    [
      'a Subscription that does not show its CSV as installed yet',
      v2,
      { ...installed, subscriptions: [subscriptionTo(v1, {}, { installedCSV: '' })] },
      {},
      { kind: 'upgrade' },
    ],
    ['the version that is stuck', v2, stuck, {}, { kind: 'continue' }],
    [
      'a version past the stuck one',
      v3,
      stuck,
      {},
      { kind: 'reinstall', obsolete: { csvs: [{ name: 'w.v1' }, { name: 'w.v2' }] } },
    ],
    ['the version before the stuck one', v1, stuck, {}, { kind: 'reinstall' }],
    [
      'an operator from an ordinary catalog',
      v2,
      ordinary,
      {},
      { kind: 'upgrade', catalog: 'w-catalog', channel: 'stable' },
    ],
    [
      'an ordinary catalog with our name',
      v1,
      { catalogs: [{ metadata: { name: 'w-catalog' } }] },
      install,
      { catalog: 'w-pawl-catalog' },
    ],
    ['an unapproved plan for another version', v3, installed, { pendingPlan: planOf([v2]) }, { kind: 'upgrade' }],
  ])('for %s', (_, wanted, held, circumstances, expected) => {
    expect(approach(wanted, held, circumstances)).toMatchObject(expected);
  });

  const pending = subscriptionTo(bundleOf('etcd.v1'), {}, { currentCSV: 'etcd.v2' });
  test.each([
    ['an upgrade of nothing', v1, {}, {}, 'no operator of the package w'],
    ['an install over another version', v2, installed, install, 'already installed as w.v1'],
    ['an install over an ordinary one', v1, ordinary, install, 'from the catalog community'],
    [
      "a reinstall beside a neighbour's pending upgrade",
      v3,
      { ...stuck, subscriptions: [...stuck.subscriptions, pending] },
      {},
      'would also install etcd.v2',
    ],
  ])('refuses %s', (_, wanted, held, circumstances, message) => {
    expect(() => approach(wanted, held, circumstances)).toThrow(message);
  });
});

test('only an Automatic neighbour gets a warning', () => {
  const subscriptions = [
    subscriptionTo(bundleOf('etcd.v1'), { installPlanApproval: '' }),
    subscriptionTo(bundleOf('held.v1')),
  ];

  expect(neighbourWarnings(bundle, inventoryOf({ subscriptions }))).toEqual([
    expect.stringMatching(/automatic upgrades stop for: etcd$/),
  ]);
});

test('an extra CSV is a dependency only if it follows from our requirements, and OLM subscribes to it', () => {
  const [dependent, direct, indirect] = [
    bundleOf('w.v1', ['etcd']),
    bundleOf('etcd.v2', ['certs']),
    bundleOf('certs.v1'),
  ];
  const review = (bundles, subscribed) => () => reviewPlan(planOf(bundles, subscribed), 'w.v1');

  expect(review([dependent, direct, indirect], [direct, indirect])()).toEqual(['etcd.v2', 'certs.v1']);
  expect(review([dependent, direct], [])).toThrow('would also install or upgrade etcd.v2,');
  expect(review([bundle, direct, indirect], [direct, indirect])).toThrow(
    'would also install or upgrade etcd.v2, certs.v1,',
  );
});

describe('the catalog', () => {
  const spec = { name: 'w-catalog', bundle, channel: 'stable', serving: { opmImage: 'opm' } };

  test('has a new address whenever what it serves differs, as OLM caches by address', () => {
    const changes = [
      {},
      { bundle: { ...bundle, digest: 'other' } },
      { channel: 'beta' },
      { replaces: 'w.v0' },
      { saved: true },
    ];

    expect(new Set(changes.map((change) => serverName({ ...spec, ...change }))).size).toBe(changes.length);
  });

  test('has a valid Service name for the longest package', () => {
    expect(serverName({ ...spec, bundle: { ...bundle, package: `${'x'.repeat(29)}-${'y'.repeat(33)}` } })).toMatch(
      /^pawl-x{29}-[0-9a-f]{10}$/,
    );
  });

  test('tells operator-sdk the digest, and names no pod', () => {
    expect(catalogSource(spec, 'home').metadata.annotations).toEqual({
      'operators.operatorframework.io/index-image': 'opm',
      'operators.operatorframework.io/injected-bundles': `[{"imageTag":"${bundle.image}","mode":"semver"}]`,
      'pawl.dev/digest': bundle.digest,
    });
  });
});

test.each([
  [{ 'operators.operatorframework.io.index.configs.v1': '/configs' }, { format: 'fbc', directory: '/configs' }],
  [{ 'operators.operatorframework.io.index.database.v1': '/index.db' }, { format: 'sqlite' }],
  [{}, { format: 'opm' }],
])('an index with the labels %j', (labels, expected) => {
  expect(classifyIndex(labels)).toEqual(expected);
});

test("a Subscription has operator-sdk's name", () => {
  expect(['foo.v1.2.3', 'Foo.v1.0.0+build', 'a--b'].map(subscriptionName)).toEqual([
    'foo-v1-2-3-sub',
    'foo-v1-0-0-build-sub',
    'a--b-sub',
  ]);
});
