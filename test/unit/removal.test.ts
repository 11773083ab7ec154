import { expect, test } from '@jest/globals';
import { OperatorGroup } from '../../src/clients/kube/apis/operators-v1.ts';
import { findInstalled } from '../../src/olm/installed.ts';
import { disposableGroup, otherUserOf, ownedCrds } from '../../src/olm/removal.ts';
import { expectReversible, imagesOf, previousOf, rollbackBundle } from '../../src/olm/rollback.ts';
import { bundleOf, csvOf, inventoryOf, make, subscriptionTo } from './olm-objects.ts';

const [bundle, other] = [bundleOf('w.v1'), bundleOf('etcd.v1')];
const csv = csvOf(bundle, { owned: ['widgets'], required: ['etcds'] });
const INJECTED = 'operators.operatorframework.io/injected-bundles';

test('only a CRD that the package owns may go, and only if no other operator uses it', () => {
  const user = csvOf(other, { required: ['widgets'], namespace: 'elsewhere' });

  expect(ownedCrds(findInstalled(inventoryOf({ csvs: [csv, csvOf(other, { owned: ['etcds'] })] }), 'w'))).toEqual([
    'widgets',
  ]);
  expect(otherUserOf('widgets', [csv], [csv])).toBeUndefined();
  expect(otherUserOf('widgets', [csv, user], [csv])).toBe(user);
});

test.each([
  ['one that operator-sdk left half made', { name: 'w-catalog' }, { publisher: 'operator-sdk' }, [], true],
  ['one that operator-sdk took over', { name: 'taken', annotations: { [INJECTED]: '[]' } }, {}, [], true],
  [
    'one that it took over and that others use',
    { name: 'taken', annotations: { [INJECTED]: '[]' } },
    {},
    [other],
    false,
  ],
  ['an ordinary one with our name', { name: 'w-catalog' }, { image: 'index' }, [], false],
])("whether the catalog is the package's own: %s", (_, metadata, spec, neighbours, isOwn) => {
  const subscriptions = [bundle, ...neighbours].map((each) => subscriptionTo(each, { source: metadata.name }));

  expect(findInstalled(inventoryOf({ subscriptions, catalogs: [{ metadata, spec }] }), 'w').catalog !== undefined).toBe(
    isOwn,
  );
});

test('the OperatorGroup goes only if it has our name and no other operator', () => {
  const [ours, theirs] = ['operator-sdk-og', 'theirs'].map((name) => make(OperatorGroup, { metadata: { name } }));

  expect(disposableGroup(inventoryOf({ csvs: [csv] }), 'w', [ours])).toBe(ours);
  expect(disposableGroup(inventoryOf({ csvs: [csv] }), 'w', [theirs])).toBeUndefined();
  expect(disposableGroup(inventoryOf({ csvs: [csv, csvOf(other)] }), 'w', [ours])).toBeUndefined();
  expect(disposableGroup(inventoryOf({ subscriptions: [subscriptionTo(other)] }), 'w', [ours])).toBeUndefined();
});

test('a rollback returns to the CSV that was there, also while OLM is redeploying it', () => {
  const redeploying = csvOf(bundle, { phase: 'Installing', conditions: [{ phase: 'Succeeded' }] });
  const broken = csvOf(bundleOf('w.v0'), { phase: 'Failed' });
  const next = bundleOf('w.v2');

  expect(previousOf({ csvs: [broken, redeploying] }, next)).toBe(redeploying);
  expect(previousOf({ csvs: [broken] }, next)).toBe(broken);
  expect(previousOf({ csvs: [csvOf(next)] }, next)).toBeUndefined();
});

test('a rollback holds no CRD, and is refused beforehand if the old version would not be served', () => {
  const objects = [{ kind: 'CustomResourceDefinition' }, { kind: 'Service' }];
  const serving = (served) => () => expectReversible(csv, { csv: 'w.v2', crds: [{ name: 'widgets', served }] });

  expect(rollbackBundle(csv, 'w', { ...bundle, objects }).objects).toEqual([{ kind: 'Service' }]);
  expect(serving(['v1', 'v2'])).not.toThrow();
  expect(serving(['v2'])).toThrow('w.v1 needs widgets at v1, which w.v2 no longer serves');
});

test("the image to return to is the CSV's own digest, or else one of operator-sdk's last two tags", () => {
  const tags = JSON.stringify(['a', 'b', 'c'].map((imageTag) => ({ imageTag })));
  const installed = { catalog: { metadata: { annotations: { [INJECTED]: tags } } } };

  expect(imagesOf(csv, installed)).toEqual([bundle.image]);
  expect(imagesOf(csvOf({ csv: 'w.v1', properties: [] }), installed)).toEqual(['c', 'b']);
});
