import { expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { call, createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { activitiesIn, historyOf, offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

async function setUp(options = {}, labels = {}) {
  const [bundle, namespace] = await Promise.all([pushBundle(options), createNamespace({ labels })]);
  const install = ['run', 'bundle', bundle.image, '-n', namespace.name];
  const phase = async (csv = bundle.csv) => (await namespace.get('clusterserviceversions', csv))?.status.phase;
  return { bundle, namespace, install, phase, pawl: installation() };
}

test('installs in six activities under restricted Pod Security, and the same bundle again changes nothing', async () => {
  const { bundle, namespace, install, phase, pawl } = await setUp(
    {},
    { 'pod-security.kubernetes.io/enforce': 'restricted' },
  );
  const proxy = await startProxy();
  const server = await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);

  expect(await pawl.run([...install, '--request-id', 'install'])).toMatchObject({
    code: 0,
    stdout: `OLM has successfully installed "${bundle.csv}"\n`,
  });

  expect(await phase()).toBe('Succeeded');
  expect(await namespace.list('subscriptions')).toMatchObject([
    { spec: { name: bundle.name, installPlanApproval: 'Manual' } },
  ]);
  expect(await namespace.list('operatorgroups')).toMatchObject([{ spec: { targetNamespaces: [namespace.name] } }]);
  const history = await historyOf(server, 'install');
  expect(activitiesIn(history).slice(3, -1)).toEqual([
    'createCatalog',
    'ensureOperatorGroup',
    'createSubscription',
    'waitForInstallPlan',
    'approveInstallPlan',
    'getInstalledCSV',
  ]);
  await offerHistory(server, 'install', 'run-bundle');

  proxy.writes.length = 0;
  expect(await pawl.run(install)).toExitWith(0);
  expect(proxy.writes.filter(({ label }) => !label.endsWith(' leases'))).toEqual([]);

  // This is how operator-sdk's cleanup removes a catalog.
  await namespace.delete('catalogsources', `${bundle.name}-catalog`);
  await until('the catalog server to go', async () => {
    const names = await Promise.all(['configmaps', 'services', 'deployments'].map(namespace.names));
    return !names.flat().some((name) => name.startsWith('pawl-'));
  });
});

test('a bundle too large to go inline is served by digest, and its manifests stay out of history', async () => {
  const { namespace, install, phase, pawl } = await setUp({ paddingBytes: 800_000, modes: ['SingleNamespace'] });
  const watched = await createNamespace();
  const server = await pawl.serve();

  const operation = await pawl.json([...install, '--install-mode', `SingleNamespace=${watched.name}`]);

  expect(operation).toMatchObject({
    state: 'SUCCEEDED',
    result: { runBundle: { image: expect.stringContaining('@sha256:') } },
  });
  expect(operation.plan.runBundle.inline).toBeFalsy();
  expect(await phase()).toBe('Succeeded');
  expect(await namespace.list('operatorgroups')).toMatchObject([{ spec: { targetNamespaces: [watched.name] } }]);
  expect(JSON.stringify(await historyOf(server, operation.id)).length).toBeLessThan(400_000);
});

test('a dry run names the objects and writes nothing', async () => {
  const { bundle, install, pawl } = await setUp();
  const proxy = await startProxy();
  const server = await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);

  const { code, stdout } = await pawl.run([...install, '--dry-run', '--request-id', 'dry']);

  expect(code).toBe(0);
  expect(stdout).toContain(`Would install "${bundle.csv}"`);
  expect(stdout).toContain(`catalogsource/${bundle.name}-catalog`);
  expect(proxy.writes).toEqual([]);
  await offerHistory(server, 'dry', 'run-bundle-dry-run');
});

test('approval is retried when the plan changes under it, and when the API server stumbles', async () => {
  const { install, phase, pawl } = await setUp();
  let approvals = 0;
  const proxy = await startProxy(async ({ label, path }) => {
    if (label !== 'PATCH installplans') return;
    approvals++;
    if (approvals === 1) return { status: 500, body: 'oops' };
    if (approvals === 2) await call('PATCH', path, { metadata: { annotations: { touched: 'yes' } } });
  });

  expect(await pawl.run([...install, '--kubeconfig', proxy.kubeconfig])).toExitWith(0);

  const statuses = proxy.writes.filter(({ label }) => label === 'PATCH installplans').map(({ status }) => status);
  expect([statuses[0], statuses.at(-1)]).toEqual([409, 200]);
  expect(await phase()).toBe('Succeeded');
});

test("a plan that would also install a neighbour's operator is not approved", async () => {
  const { bundle: neighbour, namespace, install, phase, pawl } = await setUp();
  const unapproved = await startProxy(({ label }) =>
    label === 'PATCH installplans' ? { status: 503, body: '' } : undefined,
  );
  const first = pawl.start([...install, '--kubeconfig', unapproved.kubeconfig, '--request-id', 'neighbour']);
  await first.says(/approve the InstallPlan: .*503/);
  await pawl.run(['ops', 'cancel', 'neighbour']);
  expect((await first.ended).stderr).toContain('Nothing is undone');
  const ours = await pushBundle();

  const { failure } = await pawl.json(['run', 'bundle', ours.image, '-n', namespace.name]);

  expect(failure).toMatchObject({ type: 'UNSAFE', message: expect.stringContaining(neighbour.csv) });
  expect((await namespace.list('installplans')).filter(({ spec }) => spec.approved)).toEqual([]);
  expect([await phase(), await phase(ours.csv)]).toEqual([undefined, undefined]);
});

test('a dependency from another catalog is approved and waited for, and another version of a package is refused', async () => {
  const { bundle: dependency, namespace, install, phase, pawl } = await setUp();
  expect(await pawl.run(install)).toExitWith(0);
  const newer = await pushBundle({ name: dependency.name, version: '2.0.0' });
  expect(await pawl.json(['run', 'bundle', newer.image, '-n', namespace.name])).toMatchObject({
    failure: { type: 'CONFLICT' },
  });
  // What remains is a catalog that offers the dependency.
  await namespace.delete('subscriptions', '');
  await namespace.delete('clusterserviceversions', dependency.csv);
  await until('the CSV to go', async () => !(await phase()));
  const ours = await pushBundle({
    dependencies: [{ type: 'olm.package', value: { packageName: dependency.name, version: '>=1.0.0' } }],
  });

  const operation = await pawl.json(['run', 'bundle', ours.image, '-n', namespace.name]);

  expect(operation).toMatchObject({ state: 'SUCCEEDED', result: { runBundle: { dependencies: [dependency.csv] } } });
  expect([await phase(), await phase(ours.csv)]).toEqual(['Succeeded', 'Succeeded']);
});

test('a timeout fails with the present blocker, and a corrected command goes on without leftovers', async () => {
  const { namespace, install, phase, pawl } = await setUp();
  const server = await pawl.serve();

  const { id, failure } = await pawl.json([...install, '--opm-image', 'registry.lab/no-opm:1', '--timeout', '12s']);

  expect(failure).toMatchObject({ type: 'TIMED_OUT', object: expect.stringMatching(/^pod\//) });
  expect(failure.message).toContain('registry.lab/no-opm:1 cannot be pulled');
  expect(await namespace.names('catalogsources')).toEqual([]);
  expect(await namespace.names('leases')).toEqual([]);
  await offerHistory(server, id, 'run-bundle-timed-out');

  expect(await pawl.run(install)).toExitWith(0);
  expect(await phase()).toBe('Succeeded');
  expect(await namespace.names('services')).toHaveLength(1);
});

test('killed five times, and Temporal once, the same command finishes the same operation', async () => {
  const { namespace, install, phase, pawl } = await setUp();
  for (const delayMs of [400, 1200, 2200, 4000, 8000]) {
    const command = pawl.start(install);
    await sleep(delayMs);
    await command.kill();
  }
  const last = pawl.start(install);
  await last.says(/peration /);
  process.kill(pawl.temporalPid(), 'SIGKILL');

  expect(await last.ended).toExitWith(0);
  expect(await phase()).toBe('Succeeded');
  expect((await pawl.json(['ops', 'list'])).operations).toMatchObject([{ state: 'SUCCEEDED' }]);
  for (const plural of ['services', 'catalogsources', 'operatorgroups', 'subscriptions'])
    expect(await namespace.names(plural)).toHaveLength(1);
});

test('a catalog that an earlier install left behind is pointed at the new bundle', async () => {
  const { bundle, namespace, install, phase, pawl } = await setUp();
  const unsubscribed = await startProxy(({ label }) =>
    label === 'POST operatorgroups' ? { status: 503, body: '' } : undefined,
  );
  const first = pawl.start([...install, '--kubeconfig', unsubscribed.kubeconfig]);
  await first.says(/ensure the OperatorGroup: .*503/);
  first.signal('SIGINT');
  expect(await first.ended).toExitWith(130);
  expect(await namespace.names('catalogsources')).toHaveLength(1);
  const newer = await pushBundle({ name: bundle.name, version: '2.0.0' });

  expect(await pawl.run(['run', 'bundle', newer.image, '-n', namespace.name])).toExitWith(0);

  expect(await phase(newer.csv)).toBe('Succeeded');
  expect(await namespace.names('services')).toHaveLength(1);
});
