import { expect } from '@jest/globals';
import { dump, loadAll } from 'js-yaml';
import {
  bundleFiles,
  bundleLabels,
  needs,
  newPackageName,
  pushIndex,
  replaceLabels,
  writeFiles,
} from '../support/bundle.ts';
import { call, createNamespace } from '../support/kube.ts';
import { RESTRICTED, useScenarios } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { startPrivateRegistry } from '../support/private-registry.ts';
import { activitiesIn, historyOf, offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const scenario = useScenarios();
const MODES = ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'];

scenario(
  '[extended] a dependency comes from an FBC index, and a cleanup leaves it with its CRD and catalog',
  async (t) => {
    const dependency = await t.push({ name: newPackageName() });
    const bundle = await t.push({ dependencies: [needs(dependency.name)], requires: [dependency.name] });

    const { stdout } = await t.ok(t.install(bundle, '--index-image', await pushIndex([dependency])));

    expect(stdout).toBe(
      `Installed the dependency "${dependency.csv}"\nOLM has successfully installed "${bundle.csv}"\n`,
    );
    expect(await t.phases()).toEqual({ [bundle.csv]: 'Succeeded', [dependency.csv]: 'Succeeded' });

    const { result } = await t.pawl.json(t.cleanup(t.name));

    expect(result.cleanup.left).toEqual([
      `clusterserviceversion/${dependency.csv}: a dependency, which others may use`,
      `catalogsource/${t.name}-index: the catalog of ${dependency.name}`,
      'operatorgroup/operator-sdk-og: another operator needs it',
      `operator/${t.name}.${t.namespace.name}: OLM's record of the install`,
    ]);
    await until('the catalog server to go', async () => (await t.servers()).length === 0);
    expect(await t.phases()).toEqual({ [dependency.csv]: 'Succeeded' });
    expect(await t.namespace.names('catalogsources')).toEqual([`${t.name}-index`]);
    expect(await t.namespace.names('operatorgroups')).toHaveLength(1);
    expect(await call('GET', t.widgets(dependency.name))).toMatchObject({ items: [] });
    expect(await call('GET', t.widgets(t.name))).toBeUndefined();
  },
);

scenario(
  'installs in six activities under restricted Pod Security, outlives its catalog pod, and is not done twice',
  async (t) => {
    const annotations = {
      ...bundleLabels(t.name),
      'operators.operatorframework.io.bundle.channel.default.v1': 'absent',
    };
    const bundle = await t.push({
      image: `registry.lab/a-team-with-a-long-name/and-a-project-with-a-longer-one/${t.name}-bundle:v1.0.0`,
      files: { 'metadata/annotations.yaml': dump({ annotations }) },
    });

    const { stdout } = await t.ok(t.install(bundle, '--request-id', 'install'));

    expect(stdout).toBe(`OLM has successfully installed "${bundle.csv}"\n`);
    await t.expectRunning(bundle);
    expect(await t.namespace.list('subscriptions')).toMatchObject([
      { spec: { name: t.name, installPlanApproval: 'Manual' } },
    ]);
    expect(await t.namespace.list('operatorgroups')).toMatchObject([
      { spec: { targetNamespaces: [t.namespace.name] } },
    ]);
    expect(activitiesIn(await historyOf(t.server, 'install')).slice(3, -2)).toEqual([
      'createCatalog',
      'ensureOperatorGroup',
      'createSubscription',
      'waitForInstallPlan',
      'approveInstallPlan',
      'getInstalledCSV',
    ]);
    await offerHistory(t.server, 'install', 'run-bundle');

    const catalogPods = async () =>
      (await t.namespace.list('pods')).filter(({ metadata }) => metadata.labels['pawl.dev/catalog']);
    const [{ metadata: deleted }] = await catalogPods();
    await t.namespace.delete('pods', deleted.name);
    await until('the pod to go', async () => !(await t.namespace.get('pods', deleted.name)));

    // It ends only once OLM is connected to the catalog.
    expect(await t.writesOf(() => t.ok(t.install(bundle)))).toEqual([]);
    expect(await catalogPods()).toMatchObject([{ status: { containerStatuses: [{ ready: true }] } }]);
    await t.expectRunning(bundle);
  },
  { labels: RESTRICTED },
);

scenario(
  '[extended] a bundle too large to go inline is served by digest, and its manifests stay out of history',
  async (t) => {
    const [bundle, watched] = await Promise.all([t.push({ paddingBytes: 800_000, modes: MODES }), createNamespace()]);

    const operation = await t.pawl.json(t.install(bundle, '--install-mode', `SingleNamespace=${watched.name}`));

    expect(operation).toMatchObject({
      state: 'SUCCEEDED',
      result: { runBundle: { image: expect.stringContaining('@sha256:') } },
    });
    expect(operation.plan.runBundle.inline).toBeFalsy();
    await t.expectRunning(bundle);
    expect(await watchedBy(t)).toEqual([watched.name]);
    expect(JSON.stringify(await historyOf(t.server, operation.id)).length).toBeLessThan(400_000);
  },
);

scenario(
  '[extended] a SQLite index gets a warning and a CatalogSource that may run as root; the mode is MultiNamespace',
  async (t) => {
    const [bundle, other] = await Promise.all([t.push({ modes: MODES }), createNamespace()]);
    const targets = [t.namespace.name, other.name].sort();
    // The lab's opm cannot read SQLite, so this image only has such a label.
    const index = await pushIndex([await t.push({ name: newPackageName() })]);
    await replaceLabels(index, { 'operators.operatorframework.io.index.database.v1': '/database/index.db' });

    const { stderr } = await t.ok(
      t.install(bundle, '--index-image', index, '--install-mode', `MultiNamespace=${targets.join()}`),
    );

    expect(stderr).toContain('warning: the index image is a SQLite catalog');
    expect((await t.namespace.get('catalogsources', `${t.name}-index`)).spec).toMatchObject({
      image: expect.stringContaining('-index@sha256:'),
      grpcPodConfig: { securityContextConfig: 'legacy' },
    });
    expect(await watchedBy(t)).toEqual(targets);

    await t.ok(t.cleanup(t.name));
    await t.emptied();
  },
);

scenario('[extended] a directory installs without an image, here for all namespaces', async (t) => {
  const directory = writeFiles(bundleFiles({ name: t.name, modes: MODES }));
  const args = t.install(directory, '--install-mode', 'AllNamespaces');
  expect(await t.pawl.run(args)).toExitWith(2);

  expect(await installation().run(args)).toExitWith(0);

  await t.expectRunning({ name: t.name, version: '1.0.0', csv: `${t.name}.v1.0.0` });
  expect(await watchedBy(t)).toEqual(['']);
  await t.ok(t.cleanup(t.name));
  await t.emptied();
});

scenario(
  '[extended] a private registry is reached with a pull secret and a CA secret, which stay out of history',
  async (t) => {
    const [bundle, registry] = await Promise.all([t.push({ modes: MODES }), startPrivateRegistry('robot:hunter2')]);
    const install = (...flags) => t.install(bundle.image.replace('registry.lab', registry.host), ...flags);
    const auth = btoa('robot:hunter2');
    const stringData = { '.dockerconfigjson': JSON.stringify({ auths: { [registry.host]: { auth } } }) };
    await t.namespace.create('secrets', {
      metadata: { name: 'login' },
      type: 'kubernetes.io/dockerconfigjson',
      stringData,
    });
    await t.namespace.create('secrets', { metadata: { name: 'ca' }, stringData: { 'cert.pem': registry.certificate } });
    const [login, ca] = [
      ['--pull-secret-name', 'login'],
      ['--ca-secret-name', 'ca'],
    ];
    expect(await t.failure(install(...login))).toMatchObject({
      type: 'UNREACHABLE',
      message: expect.stringContaining('certificate'),
    });
    expect(await t.failure(install(...ca))).toMatchObject({ type: 'FORBIDDEN' });
    expect(await t.failure(install(...ca, '--pull-secret-name', 'typo'))).toMatchObject({
      type: 'NOT_FOUND',
      object: 'secret/typo',
    });

    await t.ok(install(...login, ...ca, '--install-mode', 'OwnNamespace', '--request-id', 'private'));

    await t.expectRunning(bundle);
    expect(await watchedBy(t)).toEqual([t.namespace.name]);
    expect(await t.namespace.list('catalogsources')).toMatchObject([{ spec: { secrets: ['login'] } }]);
    expect((await t.servers()).at(-1).spec.template.spec.imagePullSecrets).toEqual([{ name: 'login' }]);
    const payloads = JSON.stringify(await historyOf(t.server, 'private')).matchAll(/"data":"([^"]+)"/g);
    const recorded = [...payloads].map(([, data]) => atob(data)).join();
    expect(recorded).toContain('"pullSecretName":"login"');
    expect(recorded + t.server.stderr).not.toMatch(new RegExp(`hunter2|${auth}|BEGIN CERTIFICATE`));
  },
);

scenario(
  '[extended] a dry run prints the objects that the install then writes, though the plan changes under its approval',
  async (t) => {
    const bundle = await t.push();
    let printed;
    const dryRun = async () => (printed = (await t.ok(t.install(bundle, '--dry-run', '--request-id', 'dry'))).stdout);
    expect(await t.writesOf(dryRun)).toEqual([]);
    expect(printed).toContain(`# Would install "${bundle.csv}"`);
    await offerHistory(t.server, 'dry', 'run-bundle-dry-run');

    let approvals = 0;
    t.intercept(async ({ label, path }) => {
      if (label !== 'PATCH installplans') return;
      approvals++;
      if (approvals === 1) return { status: 500, body: 'oops' };
      if (approvals === 2) await call('PATCH', path, { metadata: { annotations: { touched: 'yes' } } });
    });
    const writes = await t.writesOf(() => t.ok(t.install(bundle)));

    const statuses = writes.filter(({ label }) => label === 'PATCH installplans').map(({ status }) => status);
    expect([statuses[0], statuses.at(-1)]).toEqual([409, 200]);
    const objects = loadAll(printed);
    const pluralOf = ({ kind }) => `${kind.toLowerCase()}s`;
    expect(writes.map(({ label }) => label).filter((label) => label.startsWith('POST'))).toEqual(
      objects.map((object) => `POST ${pluralOf(object)}`),
    );
    // The catalog's content is only named.
    for (const { data: _, ...object } of objects)
      expect(await t.namespace.get(pluralOf(object), object.metadata.name)).toMatchObject(object);
  },
);

scenario(
  '[extended] a timeout fails with the present blocker, and a corrected command goes on without leftovers',
  async (t) => {
    const bundle = await t.push();

    const failure = await t.failure(
      t.install(bundle, '--opm-image', 'registry.lab/no-opm:1', '--timeout', '30s', '--request-id', 'late'),
    );

    expect(failure).toMatchObject({ type: 'TIMED_OUT', object: expect.stringMatching(/^pod\//) });
    expect(failure.message).toContain('registry.lab/no-opm:1 cannot be pulled');
    expect(await t.namespace.names('catalogsources')).toEqual([]);
    expect(await t.namespace.names('leases')).toEqual([]);
    await offerHistory(t.server, 'late', 'run-bundle-timed-out');

    await t.ok(t.install(bundle));
    await t.expectRunning(bundle);
    expect(await t.servers()).toHaveLength(3);
  },
);

scenario('[extended] killed five times, and Temporal once, the same command finishes the same operation', async (t) => {
  const [bundle, pawl] = [await t.push(), installation()];
  for (const delayMs of [400, 1200, 2200, 4000, 8000]) {
    const command = pawl.start(t.install(bundle));
    await sleep(delayMs);
    await command.kill();
  }
  const last = pawl.start(t.install(bundle));
  await last.says(/peration /);
  process.kill(pawl.temporalPid(), 'SIGKILL');

  expect(await last.ended).toExitWith(0);
  await t.expectRunning(bundle);
  expect((await pawl.json(['ops', 'list'])).operations).toMatchObject([{ state: 'SUCCEEDED' }]);
  for (const plural of ['services', 'catalogsources', 'operatorgroups', 'subscriptions'])
    expect(await t.namespace.names(plural)).toHaveLength(1);
});

scenario(
  '[extended] a cancelled install undoes nothing, and its unapproved plan does not stand in the way of another version',
  async (t) => {
    const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
    t.intercept(({ label }) => (label === 'PATCH installplans' ? { status: 503, body: '' } : undefined));
    const cancelled = t.pawl.start(t.install(first, '--request-id', 'cancelled'));
    await cancelled.says(/approve the InstallPlan: .*503/);
    await t.ok(['ops', 'cancel', 'cancelled']);
    expect((await cancelled.ended).stderr).toContain('Nothing is undone');
    await offerHistory(t.server, 'cancelled', 'run-bundle-cancelled');
    t.intercept(undefined);

    await t.ok(t.install(second));

    await t.expectRunning(second);
    expect(await t.servers()).toHaveLength(3);
  },
);

/** The namespaces that OLM tells the operator to watch. */
async function watchedBy(t) {
  const [pod] = await t.operatorPods(t.name);
  return pod.metadata.annotations['olm.targetNamespaces'].split(',').sort();
}
