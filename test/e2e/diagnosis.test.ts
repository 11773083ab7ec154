// Each command may take five minutes, so a failure that is not TIMED_OUT was recognised as permanent.
import { expect } from '@jest/globals';
import { bundleFiles, needs, SERVE } from '../support/bundle.ts';
import { RESTRICTED, useScenarios } from '../support/olm.ts';
import { startPrivateRegistry } from '../support/private-registry.ts';
import { offerHistory } from '../support/temporal.ts';

const scenario = useScenarios();
const failed = (object, message) => ({
  type: 'INSTALL_FAILED',
  object: expect.stringMatching(object),
  message: expect.stringMatching(message),
});

scenario('[extended] an operator image that cannot be pulled', async (t) => {
  const bundle = await t.push({ operatorImage: 'registry.lab/no-operator:1' });

  expect(await t.failure(t.install(bundle))).toMatchObject(
    failed(`^pod/${t.name}-`, 'its image registry.lab/no-operator:1 cannot be pulled'),
  );
});

scenario("[extended] a bundle that pawl can pull and OLM's unpack Job cannot", async (t) => {
  const [{ image }, { host }] = await Promise.all([t.push({ paddingBytes: 800_000 }), startPrivateRegistry()]);

  expect(await t.failure(t.install(image.replace('registry.lab', host), '--skip-tls-verify'))).toMatchObject(
    failed('^pod/', `unpack Job does not start: its image ${host}/.* cannot be pulled`),
  );
});

scenario('[extended] a volume that cannot be mounted, which only an Event tells', async (t) => {
  const edit = ({ spec }) =>
    (spec.install.spec.deployments[0].spec.template.spec.volumes = [{ name: 'state', configMap: { name: 'absent' } }]);
  const command = t.pawl.start(t.install(await t.push({ edit })));

  await command.says(/does not start: FailedMount: .*configmap "absent" not found/);

  await t.namespace.create('configmaps', { metadata: { name: 'absent' } });
  expect(await command.ended).toExitWith(0);
});

scenario('[extended] a crash-looping operator', async (t) => {
  const failure = await t.failure(t.install(await t.push({ script: 'exit 7' })));

  expect(failure).toMatchObject(failed(`^pod/${t.name}-`, 'keeps crashing: its container manager exited with code 7'));
  expect(failure.nextStep).toContain('kubectl logs');
});

scenario("[extended] a neighbour's broken catalog", async (t) => {
  await t.create('CatalogSource', 'broken', { sourceType: 'grpc', address: '127.0.0.1:1' });

  expect(await t.failure(t.install(await t.push()))).toMatchObject(
    failed('^catalogsource/broken$', `cannot reach the catalog broken in namespace ${t.namespace.name}`),
  );
});

scenario('missing dependencies, all of which are named', async (t) => {
  const bundle = await t.push({ dependencies: [needs('absent'), needs('lost')] });

  expect(await t.failure(t.install(bundle))).toMatchObject(
    failed('^subscription/', 'needs absent >=1.0.0, lost >=1.0.0'),
  );
});

scenario(
  'a pod that Pod Security refuses',
  async (t) => {
    const bundle = await t.push({ restricted: false });

    expect(await t.failure(t.install(bundle))).toMatchObject(
      failed(`^replicaset/${t.name}-`, 'violates PodSecurity "restricted.*allowPrivilegeEscalation'),
    );
  },
  { labels: RESTRICTED },
);

scenario(
  '[extended] a second OperatorGroup that appears during the install, for which OLM gives no condition',
  async (t) => {
    t.intercept(async ({ label }) => {
      if (label === 'POST subscriptions') await t.create('OperatorGroup', 'second', {});
    });

    expect(await t.failure(t.install(await t.push()))).toMatchObject({
      type: 'CONFLICT',
      message: expect.stringContaining('2 OperatorGroups (operator-sdk-og, second)'),
    });
  },
);

scenario('[extended] a CSV of which OLM can make no plan', async (t) => {
  const bundle = await t.push({ edit: ({ spec }) => (spec.install.strategy = 'unheard-of') });

  expect(await t.failure(t.install(bundle))).toMatchObject(failed('^subscription/', 'unrecognized install strategy'));
});

scenario('[extended] an operator that crashes once and then starts is a success, and is stable', async (t) => {
  const bundle = await t.push({ script: `[ -e /state/tried ] || { touch /state/tried; exit 1; }; ${SERVE}` });

  await t.ok(t.install(bundle, '--stable-for', '5s', '--request-id', 'stable'));

  await t.expectRunning(bundle);
  expect(await t.operatorPods(t.name)).toMatchObject([{ status: { containerStatuses: [{ restartCount: 1 }] } }]);
  await offerHistory(t.server, 'stable', 'run-bundle-stable');
});

scenario('[extended] --stable-for catches an operator that crashes after it has succeeded', async (t) => {
  const bundle = await t.push({ script: 'sleep 20; exit 3', probe: false });

  expect(await t.failure(t.install(bundle, '--stable-for', '2m'))).toMatchObject(
    failed(`^pod/${t.name}-`, 'crashed after it had succeeded: .* exited with code 3'),
  );
});

scenario('a CSV with a YAML error, by file and line and before any write', async (t) => {
  const lines = bundleFiles({ name: t.name })['manifests/csv.yaml'].split('\n');
  const bundle = await t.push({ files: { 'manifests/csv.yaml': lines.toSpliced(6, 0, '  note: a: b').join('\n') } });

  const refused = async () =>
    expect(await t.failure(t.install(bundle))).toMatchObject({
      type: 'INVALID_BUNDLE',
      message: expect.stringContaining('manifests/csv.yaml line 7'),
    });
  expect(await t.writesOf(refused)).toEqual([]);
});
