// A CRD is shared by the whole cluster: its objects and its other owners come to no harm.
import { expect } from '@jest/globals';
import { crdOf, needs, newPackageName, pushIndex } from '../support/bundle.ts';
import { call, createNamespace } from '../support/kube.ts';
import { crdPath, olmIn, STUCK, useScenarios } from '../support/olm.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const scenario = useScenarios();
const ROLLBACK = '--rollback-on-failure';
const withField = (field, type = 'string') => ({ fields: { v1: { [field]: { type } } } });
const saying = (type, text) => ({ type, message: expect.stringContaining(text) });
const colours = async (t) => (await call('GET', t.widgets(t.name))).items.map(({ colour }) => colour);

scenario('a change that would harm an object is refused by the dry run and before any write', async (t) => {
  const [first, dropping, retyping, pruning] = await Promise.all([
    t.push(),
    t.push({ version: '2.0.0', crdVersions: ['v2'] }),
    t.push({ version: '2.1.0', ...withField('colour', 'integer') }),
    t.push({ version: '2.2.0', ...withField('other') }),
  ]);
  await t.ok(t.install(first));
  await t.createWidget(t.name, { name: 'kept' });
  const consent = ['--allow-data-loss', crdOf(t.name)];

  const writes = await t.writesOf(async () => {
    expect(await t.failure(t.upgrade(dropping, '--dry-run'))).toMatchObject(saying('UNSAFE', 'drops the version v1'));
    expect(await t.failure(t.upgrade(retyping, ...consent))).toMatchObject(
      saying('UNSAFE', 'colour must be of type integer'),
    );
    expect(await t.failure(t.upgrade(pruning))).toMatchObject({
      ...saying('UNSAFE', `widget/kept in namespace ${t.namespace.name} would lose colour`),
      nextStep: expect.stringContaining(consent.join(' ')),
    });
    expect((await t.ok(t.upgrade(pruning, '--dry-run', ...consent))).stderr).toContain('warning: widget/kept');
  });

  expect(writes).toEqual([]);
  expect(await colours(t)).toEqual(['red']);
});

scenario(
  "[extended] an install whose APIs another namespace's operator owns is refused before any write",
  async (t) => {
    const [theirs, older, other] = await Promise.all([
      t.push({ version: '2.0.0', modes: ['OwnNamespace', 'AllNamespaces'] }),
      t.push({ modes: ['OwnNamespace', 'AllNamespaces'], ...withField('other') }),
      createNamespace(),
    ]);
    await t.ok(t.install(theirs, '--install-mode', 'OwnNamespace'));
    await t.createWidget(t.name, { name: 'kept' });
    const { metadata } = await call('GET', crdPath(t.name));
    const there = (bundle, ...flags) => t.failure(t.install(bundle, '-n', other.name, ROLLBACK, ...flags));
    const owner = `${theirs.csv} in namespace ${t.namespace.name}`;

    expect(await there(theirs)).toMatchObject(saying('CONFLICT', `${owner} owns the CRD`));
    expect(await there(older, '--install-mode', 'OwnNamespace')).toMatchObject(
      saying('UNSAFE', `${owner} uses the CRD`),
    );

    expect(await olmIn(other).objects()).toEqual([]);
    expect((await call('GET', crdPath(t.name))).metadata.generation).toBe(metadata.generation);
    expect(await colours(t)).toEqual(['red']);
  },
);

scenario('[extended] a copied CSV is not taken for an install, also of an operator without CRDs', async (t) => {
  const edit = ({ spec }) => delete spec.customresourcedefinitions;
  const [bundle, other] = await Promise.all([
    t.push({ modes: ['AllNamespaces'], edit, files: { 'manifests/crd.yaml': '' } }),
    createNamespace(),
  ]);
  await t.ok(t.install(bundle));
  await until('the copy', () => other.get('clusterserviceversions', bundle.csv));

  expect(await t.failure(t.install(bundle, '-n', other.name))).toMatchObject(
    saying('CONFLICT', `runs in namespace ${t.namespace.name}`),
  );
  expect(await olmIn(other).objects()).toEqual([]);

  await t.ok(t.cleanup(t.name));
  await t.ok(t.install(bundle, '-n', other.name));
  await olmIn(other).expectRunning(bundle);
  await other.remove();
});

scenario(
  '[extended] an object that appears after the plan stops the approval, also of a bundle served by digest',
  async (t) => {
    const [first, pruning] = await Promise.all([
      t.push(),
      t.push({ version: '2.0.0', paddingBytes: 800_000, ...withField('other') }),
    ]);
    await t.ok(t.install(first));
    t.before('POST services', () => t.createWidget(t.name, { name: 'late' }));

    expect(await t.failure(t.upgrade(pruning))).toMatchObject(saying('UNSAFE', 'widget/late'));

    expect(await colours(t)).toEqual(['red']);
    await t.expectRunning(first);
  },
);

scenario("[extended] a dependency may not overwrite the CRD of another namespace's operator", async (t) => {
  const [theirs, older, other] = await Promise.all([
    t.push({ version: '2.0.0' }),
    t.push(withField('other')),
    createNamespace(),
  ]);
  const dependent = await t.push({ name: newPackageName(), dependencies: [needs(t.name)] });
  await t.ok(t.install(theirs));
  await t.createWidget(t.name, { name: 'kept' });

  const failure = await t.failure(t.install(dependent, '-n', other.name, '--index-image', await pushIndex([older])));

  expect(failure).toMatchObject(saying('UNSAFE', `${older.csv} narrows its schema at colour`));
  expect(await colours(t)).toEqual(['red']);
});

scenario('a cleanup keeps a CRD that someone has come to own since its plan, and says so', async (t) => {
  const [bundle, other] = await Promise.all([t.push(), createNamespace()]);
  await t.ok(t.install(bundle));
  await t.createWidget(t.name, { name: 'kept' });
  const [{ apiVersion, kind, spec }] = await t.csvs();
  t.intercept(async ({ label }) => {
    if (label === 'DELETE subscriptions')
      await other.create('clusterserviceversions', { apiVersion, kind, metadata: { name: 'newcomer' }, spec });
  });

  const { cleanup } = (await t.pawl.json(t.cleanup(t.name, '--request-id', 'spared'))).result;

  const crd = `customresourcedefinition/${crdOf(t.name)}`;
  expect(cleanup.left).toContain(`${crd}: newcomer in namespace ${other.name} uses it too`);
  expect(cleanup.deleted).not.toContain(crd);
  expect(cleanup.customResources).toBeUndefined();
  expect(await colours(t)).toEqual(['red']);
  await offerHistory(t.server, 'spared', 'cleanup-spared');
});

scenario('[extended] the rollback of an install keeps a CRD in which someone has stored an object', async (t) => {
  t.before('DELETE subscriptions', () => t.createWidget(t.name, { name: 'early' }));

  const { nextStep } = await t.failure(t.install(await t.push(STUCK), ROLLBACK));

  expect(nextStep).toContain(`rolled back, leaving customresourcedefinition/${crdOf(t.name)}: it has objects`);
  expect(await colours(t)).toEqual(['red']);
  await t.emptied();
});
