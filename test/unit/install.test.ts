import { describe, expect, test } from '@jest/globals';
import { OperatorGroup } from '../../src/clients/kube/apis/operators-v1.ts';
import {
  CatalogSource,
  ClusterServiceVersion,
  InstallPlan,
  Subscription,
} from '../../src/clients/kube/apis/operators-v1alpha1.ts';
import { catalogSource, subscription } from '../../src/olm/catalog.ts';
import { csvWait, planWait } from '../../src/olm/diagnosis.ts';
import { chooseGroup, parseInstallMode } from '../../src/olm/install-mode.ts';
import { checkNeighbours } from '../../src/olm/neighbours.ts';
import { reviewPlan } from '../../src/olm/plan-review.ts';

const bundle = { image: 'example.com/w@sha256:aa', package: 'w', csv: 'w.v1', hasDependencies: false };
const make = (kind, fields) => kind.schema.parse({ metadata: { name: 'x' }, ...fields });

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

describe('neighbours', () => {
  const ours = {
    subscriptions: [make(Subscription, subscription(bundle, 'home'))],
    catalog: make(CatalogSource, catalogSource(bundle, 'opm', 'home')),
  };

  test('what an earlier run of the same bundle left is no obstacle, even by another name of the image', () => {
    expect(checkNeighbours({ ...bundle, image: 'mirror.example.com/w@sha256:aa' }, ours)).toEqual([]);
  });

  test.each([
    [{ ...bundle, image: 'example.com/w@sha256:bb' }, ours, 'already subscribed'],
    [bundle, { subscriptions: [], catalog: make(CatalogSource, {}) }, "is not pawl's"],
    [bundle, { subscriptions: [], csv: make(ClusterServiceVersion, {}) }, 'exists without a Subscription'],
  ])('anything else of that name is left alone (%#)', (wanted, neighbours, message) => {
    expect(() => checkNeighbours(wanted, neighbours)).toThrow(message);
  });

  test('an Automatic neighbour gets a warning', () => {
    const subscriptions = [make(Subscription, { spec: { name: 'etcd', source: 's', sourceNamespace: 'olm' } })];
    expect(checkNeighbours(bundle, { subscriptions })).toEqual([
      expect.stringContaining('automatic upgrades stop for: etcd'),
    ]);
  });
});

test('an extra CSV is a dependency only if the bundle has any, and OLM subscribes to it', () => {
  const planWith = (kind) =>
    make(InstallPlan, {
      spec: { clusterServiceVersionNames: ['w.v1'] },
      status: { plan: [{ resolving: 'etcd.v2', resource: { kind, name: 'n' } }] },
    });
  const dependent = { ...bundle, hasDependencies: true };

  expect(reviewPlan(planWith('Subscription'), dependent)).toEqual(['etcd.v2']);
  expect(() => reviewPlan(planWith('ClusterServiceVersion'), dependent)).toThrow(
    'would also install or upgrade etcd.v2',
  );
  expect(() => reviewPlan(planWith('Subscription'), bundle)).toThrow('would also install or upgrade etcd.v2');
});

test('only what OLM never retries ends an install', () => {
  const csv = (reason) => make(ClusterServiceVersion, { status: { phase: 'Failed', reason, message: 'why' } });
  const failed = make(InstallPlan, {
    status: { phase: 'Failed', conditions: [{ type: 'Installed', status: 'False', message: 'bad kind' }] },
  });

  expect(csvWait('w.v1', csv('InstallCheckFailed'))).toMatchObject({ message: 'w.v1 is Failed: why' });
  expect(() => csvWait('w.v1', csv('InvalidInstallStrategy'))).toThrow('w.v1 failed: why');
  expect(() => planWait(failed)).toThrow('the InstallPlan failed: bad kind');
});
