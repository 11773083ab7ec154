import { expect } from '@jest/globals';
import { loadAll } from 'js-yaml';
import { crdOf, needs, newPackageName, pushIndex, SERVE } from '../support/bundle.ts';
import { call } from '../support/kube.ts';
import { crdPath, STUCK, useScenarios } from '../support/olm.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const scenario = useScenarios();
const ROLLBACK = '--rollback-on-failure';
/** The quickest failure once OLM has replaced the operator. It needs --stable-for. */
const CRASHES = { script: 'sleep 20; exit 3', probe: false };

scenario(
  '[extended] a failed upgrade is rolled back with its CRD and objects intact, also past a new storage version',
  async (t) => {
    const [first, broken] = await Promise.all([
      t.push({ mayRead: ['pods'] }),
      t.push({
        version: '2.0.0',
        mayRead: ['secrets'],
        crdVersions: ['v1', 'v2'],
        operatorImage: 'registry.lab/no-operator:1',
      }),
    ]);
    await t.ok(t.install(first));
    const config = { env: [{ name: 'LEVEL', value: 'debug' }] };
    await t.namespace.patch('subscriptions', `${t.name}-v1-0-0-sub`, { spec: { config } });
    const old = await t.createWidget(t.name, { name: 'old' });
    const crd = await call('GET', crdPath(t.name));

    const upgrading = t.failure(t.upgrade(broken, ROLLBACK, '--request-id', 'rollback'));
    await until('the new CSV', async () => (await t.phases())[broken.csv] === 'Installing', {
      intervalMs: 500,
      timeoutMs: 300_000,
    });
    const young = await t.createWidget(t.name, { name: 'young' }, 'v2');
    const failure = await upgrading;

    expect(failure.message).toContain('registry.lab/no-operator:1 cannot be pulled');
    expect(failure.nextStep).toContain(
      `It was rolled back to ${first.csv}, leaving customresourcedefinition/${crdOf(t.name)}: as the bundle made it.`,
    );
    await t.expectRunning(first);
    // OLM may call the CSV succeeded before it has seen the Subscription's config.
    expect((await t.operatorPods(t.name)).map(({ spec }) => spec.containers[0].env)).toEqual([
      expect.arrayContaining(config.env),
    ]);
    expect(await call('GET', crdPath(t.name))).toMatchObject({
      metadata: { uid: crd.metadata.uid },
      status: { storedVersions: ['v1', 'v2'] },
    });
    expect((await call('GET', t.widgets(t.name))).items).toMatchObject(
      [old, young].map(({ metadata: { uid } }) => ({ metadata: { uid }, colour: 'red' })),
    );
    expect(await t.namespace.list('subscriptions')).toMatchObject([{ spec: { config } }]);
    expect(await t.servers()).toHaveLength(3);
    expect(await t.readable()).toEqual(['pods']);
    await offerHistory(t.server, 'rollback', 'upgrade-bundle-rolled-back');
  },
);

scenario(
  "[extended] an ordinary catalog is left alone by a rollback, an upgrade and a cleanup, and its operator's neighbour gets a warning",
  async (t) => {
    const [first, second, neighbour] = await Promise.all([
      t.push(),
      t.push({ version: '2.0.0' }),
      t.push({ name: newPackageName() }),
    ]);
    await t.subscribe(first, await pushIndex([first]));
    const ordinary = async () => {
      const { metadata, spec } = await t.namespace.get('catalogsources', 'ordinary');
      return { spec, uid: metadata.uid, generation: metadata.generation, annotations: metadata.annotations };
    };
    const before = await ordinary();
    expect((await t.ok(t.install(neighbour, '--dry-run'))).stderr).toContain(`automatic upgrades stop for: ${t.name}`);
    expect(await t.failure(t.install(second))).toMatchObject({
      type: 'CONFLICT',
      message: expect.stringContaining('from the catalog ordinary'),
    });

    const stuck = await t.push({ version: '1.5.0', ...STUCK });
    expect((await t.failure(t.upgrade(stuck, ROLLBACK))).nextStep).toContain(`rolled back to ${first.csv}`);
    await t.expectRunning(first);
    expect(await t.namespace.list('subscriptions')).toMatchObject([
      { spec: { source: 'ordinary', channel: 'stable', installPlanApproval: 'Automatic' } },
    ]);
    expect(await t.namespace.names('catalogsources')).toEqual(['ordinary']);

    const { stderr } = await t.ok(t.upgrade(second));

    expect(stderr).toContain('warning: the Subscription leaves the catalog ordinary');
    await t.expectRunning(second);
    expect(await ordinary()).toEqual(before);

    await t.ok(t.cleanup(t.name));
    expect(await t.phases()).toEqual({});
    expect(await ordinary()).toEqual(before);
    expect(await t.namespace.names('operatorgroups')).toEqual(['theirs']);
  },
);

scenario("a plan that would also upgrade a neighbour's operator is not approved", async (t) => {
  const name = newPackageName();
  const [theirs, heldBack, ours] = await Promise.all([t.push({ name }), t.push({ name, version: '2.0.0' }), t.push()]);
  await t.subscribe(theirs, await pushIndex([theirs, heldBack]), 'Manual');

  const failure = await t.failure(t.install(ours, ROLLBACK));

  expect(failure).toMatchObject({
    type: 'UNSAFE',
    message: expect.stringContaining(`also install or upgrade ${heldBack.csv}`),
  });
  const approved = (await t.namespace.list('installplans')).filter(({ spec }) => spec.approved);
  expect(approved.flatMap(({ spec }) => spec.clusterServiceVersionNames)).toEqual([theirs.csv]);
  await t.expectRunning(theirs);
  expect(await t.namespace.names('subscriptions')).toEqual([name]);
  expect(await t.namespace.names('catalogsources')).toEqual(['ordinary']);
  expect(await t.namespace.names('operatorgroups')).toEqual(['theirs']);
});

scenario(
  '[extended] upgrades keep one catalog of one size, the same one again changes nothing, and operator-sdk cleans up',
  async (t) => {
    const [first, second, third] = await Promise.all(['1.0.0', '2.0.0', '3.0.0'].map((version) => t.push({ version })));
    expect(await t.failure(t.upgrade(second))).toMatchObject({ type: 'NOT_FOUND' });
    await t.ok(t.install(first));
    expect(await t.failure(t.install(second))).toMatchObject({
      type: 'CONFLICT',
      nextStep: expect.stringContaining('bundle-upgrade'),
    });
    const dryRun = async () => {
      const { stdout } = await t.ok(t.upgrade(second, '--dry-run'));
      expect(stdout).toMatch(new RegExp(`^# Would upgrade to "${second.csv}".*replacing ${first.csv}`));
      expect(loadAll(stdout).map(({ kind }) => kind)).toEqual(['ConfigMap', 'Service', 'Deployment', 'CatalogSource']);
    };
    expect(await t.writesOf(dryRun)).toEqual([]);

    const sizes = [];
    for (const bundle of [second, third]) {
      const { stdout } = await t.ok(t.upgrade(bundle, '--request-id', bundle.csv));

      expect(stdout).toBe(`Successfully upgraded to "${bundle.csv}"\n`);
      expect(await t.installedCsv()).toBe(bundle.csv);
      await t.expectRunning(bundle);
      const [content, ...others] = await t.servers();
      expect(others).toHaveLength(2);
      const [{ metadata }] = await t.namespace.list('catalogsources');
      sizes.push([content.data, metadata.annotations].map((part) => JSON.stringify(part).length));
    }
    expect(sizes[1]).toEqual(sizes[0]);
    await offerHistory(t.server, second.csv, 'upgrade-bundle');
    expect(await t.writesOf(() => t.ok(t.upgrade(third)))).toEqual([]);

    expect(await t.sdk('cleanup', t.name).ended).toExitWith(0);
    await t.emptied();
  },
);

scenario('[extended] an upgrade waits for a Subscription that still names the old CSV, but not for ever', async (t) => {
  const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
  await t.ok(t.install(first));
  t.intercept(async ({ label, forward }) => {
    if (label !== 'GET subscriptions') return;
    const { status, body } = await forward();
    return { status, body: body.replace(`"installedCSV":"${second.csv}"`, `"installedCSV":"${first.csv}"`) };
  });

  const { stderr } = await t.ok(t.upgrade(second));

  expect(stderr).toContain(`the Subscription still names ${first.csv} as installed`);
  await t.expectRunning(second);
});

scenario(
  '[extended] a tag that is pushed again is installed again, also across a pause, and keeps the objects',
  async (t) => {
    await t.ok(t.install(await t.push({ mayRead: ['secrets'] })));
    const widget = await t.createWidget(t.name, { name: 'kept' });
    const script = `echo changed; ${SERVE}`;
    const changed = await t.push({ script, mayRead: ['pods'] });
    const [{ metadata: pod }] = await t.operatorPods(t.name);
    t.intercept(({ label }) => (label === 'POST subscriptions' ? { status: 503, body: '' } : undefined));

    const command = t.pawl.start(t.install(changed, '--request-id', 'again'));
    await command.says(/create the Subscription: .*503/);
    await t.ok(['ops', 'pause', 'again']);
    await command.says(/paused: /);
    expect(await t.phases()).toEqual({});
    expect(await t.operatorPods(t.name)).toMatchObject([{ metadata: { uid: pod.uid } }]);
    t.intercept(undefined);
    await t.ok(['ops', 'resume', 'again']);
    expect(await command.ended).toExitWith(0);

    await t.expectRunning(changed);
    expect(await t.operatorPods(t.name)).toMatchObject([{ spec: { containers: [{ command: ['sh', '-c', script] }] } }]);
    expect((await call('GET', t.widgets(t.name))).items).toEqual([widget]);
    expect(await t.servers()).toHaveLength(3);
    expect(await t.readable()).toEqual(['pods']);
    await offerHistory(t.server, 'again', 'run-bundle-reinstall');
  },
);

scenario('[extended] an upgrade over a stuck one works', async (t) => {
  const [first, stuck, third] = await Promise.all([
    t.push(),
    t.push({ version: '2.0.0', ...STUCK }),
    t.push({ version: '3.0.0' }),
  ]);
  await t.ok(t.install(first));
  expect(await t.failure(t.upgrade(stuck))).toMatchObject({
    type: 'INSTALL_FAILED',
    object: `clusterserviceversion/${stuck.csv}`,
  });
  expect(Object.keys(await t.phases())).toEqual([first.csv, stuck.csv]);

  await t.ok(t.upgrade(third));

  await t.expectRunning(third);
  expect(await t.servers()).toHaveLength(3);
});

scenario('[extended] an upgrade that fails before OLM acts is undone without touching the operator', async (t) => {
  const [first, lacking] = await Promise.all([t.push(), t.push({ version: '2.0.0', dependencies: [needs('absent')] })]);
  await t.ok(t.install(first));
  const state = async () => ({
    csv: (await t.csvs()).map(({ metadata }) => metadata.uid),
    servers: (await t.servers()).map(({ metadata }) => metadata.uid),
    catalog: (await t.namespace.list('catalogsources')).map(({ metadata, spec }) => [
      metadata.annotations,
      spec.address,
    ]),
  });
  const before = await state();
  const dropping = await t.push({ version: '3.0.0', crdVersions: ['v2'] });
  expect(await t.failure(t.upgrade(dropping, ROLLBACK))).toMatchObject({
    type: 'UNSAFE',
    message: expect.stringContaining('no longer serves'),
  });

  const failure = await t.failure(t.upgrade(lacking, ROLLBACK, '--request-id', 'undone'));

  expect(failure).toMatchObject({
    message: expect.stringContaining('needs absent >=1.0.0'),
    nextStep: expect.stringContaining(`rolled back to ${first.csv}`),
  });
  expect(await state()).toEqual(before);
  await t.expectRunning(first);
  await offerHistory(t.server, 'undone', 'upgrade-bundle-undone');
});

scenario(
  '[extended] an upgrade whose operator crashes after its success is rolled back, though the old CSV is gone',
  async (t) => {
    const [first, unstable] = await Promise.all([t.push(), t.push({ version: '2.0.0', ...CRASHES })]);
    await t.ok(t.install(first));

    const failure = await t.failure(t.upgrade(unstable, ROLLBACK, '--stable-for', '2m'));

    expect(failure).toMatchObject({
      message: expect.stringContaining('exited with code 3'),
      nextStep: expect.stringContaining(`rolled back to ${first.csv}`),
    });
    await t.expectRunning(first);
  },
);

scenario('[extended] a failed install removes what it created, and not the CRD or group that were there', async (t) => {
  const [first, stuck] = await Promise.all([t.push(), t.push({ version: '2.0.0', ...STUCK })]);

  const failure = await t.failure(t.install(stuck, ROLLBACK, '--request-id', 'removed'));

  expect(failure.nextStep).toContain('The install was rolled back');
  await t.emptied();
  expect(await call('GET', crdPath(t.name))).toBeUndefined();
  await offerHistory(t.server, 'removed', 'run-bundle-rolled-back');

  await t.ok(t.install(first));
  const widget = await t.createWidget(t.name, { name: 'kept' });
  expect((await t.ok(t.cleanup(t.name, '--delete-all=false'))).stdout).toContain('kept on request');

  expect((await t.failure(t.install(stuck, ROLLBACK))).nextStep).toContain('The install was rolled back');

  await until('all but the group to go', async () => (await t.objects()).join() === 'operatorgroups/operator-sdk-og');
  expect((await call('GET', t.widgets(t.name))).items).toEqual([widget]);
});
