import { expect } from '@jest/globals';
import { dump } from 'js-yaml';
import { crdOf } from '../support/bundle.ts';
import { call, createNamespace } from '../support/kube.ts';
import { crdPath, olmIn, useScenarios } from '../support/olm.ts';
import { offerHistory } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const scenario = useScenarios();

scenario(
  'a cleanup counts the custom resources, removes everything of ours, and lists the shared role that stays',
  async (t) => {
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `${t.name}-viewer` },
    };
    const rolePath = `/apis/${role.apiVersion}/clusterroles/${role.metadata.name}`;
    later(() => call('DELETE', rolePath));
    const bundle = await t.push({ files: { 'manifests/role.yaml': dump(role) } });
    await t.ok(t.install(bundle));
    for (const name of ['a', 'b']) await t.createWidget(t.name, { name });
    await olmIn(await createNamespace()).createWidget(t.name, { name: 'elsewhere' });
    const dryRun = async () => {
      const { stdout } = await t.ok(t.cleanup(t.name, '--dry-run'));
      expect(stdout).toMatch(
        new RegExp(
          `Would delete:[^]*${bundle.csv}[^]*Would leave:\\n  clusterrole/${t.name}-viewer[^]*3 custom resources, in all namespaces`,
        ),
      );
    };
    expect(await t.writesOf(dryRun)).toEqual([]);
    expect(await t.failure(t.cleanup(t.name, '--allow-data-loss', crdOf(t.name)))).toMatchObject({ type: 'UNSAFE' });
    expect((await t.ok(t.cleanup(bundle.csv))).stderr).toContain(`remove it with "pawl cleanup ${t.name} -n`);

    const { stdout } = await t.ok(t.cleanup(t.name, '--request-id', 'cleanup'));

    expect(stdout).toBe(`Deleted:
  subscription/${t.name}-v1-0-0-sub
  customresourcedefinition/${crdOf(t.name)}
  clusterserviceversion/${bundle.csv}
  catalogsource/${t.name}-catalog
  operatorgroup/operator-sdk-og
  3 custom resources with the CRDs
Left:
  clusterrole/${t.name}-viewer: shared across the cluster
  operator/${t.name}.${t.namespace.name}: OLM's record of the install
Operator "${t.name}" uninstalled
`);
    await t.emptied();
    expect(await call('GET', crdPath(t.name))).toBeUndefined();
    expect(await call('GET', rolePath)).toBeDefined();
    await offerHistory(t.server, 'cleanup', 'cleanup');
  },
);

scenario(
  'a finalizer that blocks a cleanup is named, and a second run finishes without the Subscription',
  async (t) => {
    const bundle = await t.push();
    await t.ok(t.install(bundle));
    await t.createWidget(t.name, { name: 'held', finalizers: ['example.com/backup'] });

    const failure = await t.failure(t.cleanup(t.name, '--timeout', '20s', '--request-id', 'blocked'));

    expect(failure).toMatchObject({
      type: 'TIMED_OUT',
      object: 'widget/held',
      message: expect.stringContaining(`in namespace ${t.namespace.name} is held by the finalizer example.com/backup`),
    });
    expect(await t.namespace.names('subscriptions')).toEqual([]);
    // It may yet run its finalizers.
    expect(await t.operatorPods(t.name)).toHaveLength(1);
    await offerHistory(t.server, 'blocked', 'cleanup-timed-out');

    await call('PATCH', `${t.widgets(t.name)}/held`, { metadata: { finalizers: null } });
    expect((await t.ok(t.cleanup(t.name))).stdout).toContain(`clusterserviceversion/${bundle.csv}`);
    await t.emptied();
    expect(await call('GET', crdPath(t.name))).toBeUndefined();
  },
);

scenario('[extended] a CRD stays while the operator is also installed in another namespace', async (t) => {
  const [bundle, other] = await Promise.all([t.push(), createNamespace()]);
  await Promise.all([t.ok(t.install(bundle)), t.ok(t.install(bundle, '-n', other.name))]);

  const { stdout } = await t.ok(t.cleanup(t.name));

  expect(stdout).toContain(`${crdOf(t.name)}: ${bundle.csv} in namespace ${other.name} uses it too`);
  await t.emptied();
  await olmIn(other).expectRunning(bundle);
  await other.remove();
});

scenario('[extended] an unknown package is no failure, and nothing is deleted', async (t) => {
  await t.create('OperatorGroup', 'operator-sdk-og', {});

  const cleanUp = async () => expect((await t.ok(t.cleanup('nobody'))).stdout).toContain('package "nobody" not found');
  expect(await t.writesOf(cleanUp)).toEqual([]);
});
