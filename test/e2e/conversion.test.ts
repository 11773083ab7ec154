// Conversion stays on whenever pawl replaces or removes a CSV.
import { expect } from '@jest/globals';
import { crdOf } from '../support/bundle.ts';
import { converting, keepWriting, UNHARMED } from '../support/conversion.ts';
import { call } from '../support/kube.ts';
import { crdPath, STUCK, useScenarios } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const scenario = useScenarios();
const ROLLBACK = '--rollback-on-failure';

/** Runs an embedded command, which is killed once just after each of these writes, and run again. */
async function killedAfter(pawl, args, labels) {
  const left = new Set(labels);
  let command;
  const { kubeconfig } = await startProxy(async ({ label, forward }) => {
    if (!left.delete(label)) return;
    await forward();
    await command.kill();
    return 'drop';
  });
  for (;;) {
    command = pawl.start([...args, '--kubeconfig', kubeconfig]);
    const ended = await command.ended;
    if (ended.signal !== 'SIGKILL') return { ...ended, missed: [...left] };
  }
}

scenario(
  '[extended] no object changes in an upgrade, a reinstall or a rollback, each killed in the middle',
  async (t) => {
    const pawl = installation();
    const push = (options) => t.push(converting(t.name, options));
    await t.ok(t.install(await push()));
    const client = await keepWriting(t);
    const replacing = ['PATCH clusterserviceversions', 'DELETE clusterserviceversions'];

    const upgraded = await killedAfter(pawl, t.upgrade(await push({ version: '2.0.0' })), ['PATCH installplans']);
    expect(upgraded).toMatchObject({ code: 0, missed: [] });
    await client.written();

    const rebuilt = await push({ version: '2.0.0', build: 2 });
    const reinstalled = await killedAfter(pawl, t.install(rebuilt), replacing);
    expect(reinstalled).toMatchObject({ code: 0, missed: [] });
    await client.written();

    const rolledBack = await killedAfter(
      pawl,
      t.upgrade(await push({ version: '3.0.0', ...STUCK }), ROLLBACK),
      replacing,
    );
    expect(rolledBack).toMatchObject({
      code: 1,
      missed: [],
      stderr: expect.stringContaining(`rolled back to ${rebuilt.csv}`),
    });
    await client.written();

    const keepingCrds = async () =>
      expect(await t.failure(t.cleanup(t.name, '--delete-all=false'))).toMatchObject({
        type: 'UNSAFE',
        nextStep: expect.stringContaining(`--allow-data-loss ${crdOf(t.name)}`),
      });
    expect(await t.writesOf(keepingCrds)).toEqual([]);
    expect(await client.look()).toEqual(UNHARMED);
    expect(await t.operatorPods(t.name)).toMatchObject([
      { spec: { containers: [{ command: ['sh', '-c', 'exec webhook 2'] }] } },
    ]);
  },
);

scenario('[extended] success waits for conversion that OLM undoes just after the plan is complete', async (t) => {
  const serviceOf = async () => (await call('GET', crdPath(t.name)))?.spec.conversion.webhook.clientConfig.service;
  const installing = t.ok(t.install(await t.push(converting(t.name)))).then(serviceOf);
  await until('the CSV to succeed', async () => (await t.csvs())[0]?.status?.phase === 'Succeeded');
  await sleep(1000);

  // OLM does this only when its cache lags, so the test stands in for it.
  const clientConfig = { caBundle: null, service: { namespace: 'pawl-placeholder', name: 'conversion-webhook' } };
  const undone = call('PATCH', crdPath(t.name), { spec: { conversion: { webhook: { clientConfig } } } });

  expect(await Promise.race([installing, undone.then(() => 'undone')])).toBe('undone');
  expect(await installing).toMatchObject({ namespace: t.namespace.name });
});

scenario('[extended] a path that cannot keep conversion on is refused before its first write', async (t) => {
  const plain = await t.push({ modes: ['AllNamespaces'] });
  await t.ok(t.install(plain));
  await t.createWidget(t.name, { name: 'early' });
  const expectRefused = async (args, message) => {
    const refuse = async () =>
      expect(await t.failure(args)).toMatchObject({ type: 'UNSAFE', message: expect.stringContaining(message) });
    expect(await t.writesOf(refuse)).toEqual([]);
  };

  const second = await t.push(converting(t.name, { version: '2.0.0' }));
  await expectRefused(t.upgrade(second, ROLLBACK), `${plain.csv} has no conversion webhook`);
  const large = await t.push(converting(t.name, { version: '2.1.0', paddingBytes: 400_000 }));
  await expectRefused(t.upgrade(large), 'would turn off the conversion');

  await t.ok(t.upgrade(second));
  const client = await keepWriting(t);
  const unconverted = await t.push(
    converting(t.name, { version: '3.0.0', edit: ({ spec }) => delete spec.webhookdefinitions }),
  );
  await expectRefused(t.upgrade(unconverted), 'would turn off the conversion');
  expect(await client.look()).toEqual(UNHARMED);
  expect(await call('GET', `${t.widgets(t.name, 'v2')}/early`)).toMatchObject({ shade: 'red' });

  const { stdout } = await t.ok(t.cleanup(t.name, '--delete-all=false', '--allow-data-loss', crdOf(t.name)));
  expect(stdout).toContain(`rolebinding/${t.name}-service-auth-reader: it has no owner, in namespace kube-system`);
  await expectRefused(t.install(second, ROLLBACK), 'a rollback would turn off the conversion');
});

scenario('[extended] a build that mends a dead webhook installs, and the objects are whole', async (t) => {
  await t.ok(t.install(await t.push(converting(t.name))));
  const client = await keepWriting(t);
  // Whether this succeeds depends on how soon it takes the webhook down.
  await t.pawl.run(t.install(await t.push(converting(t.name, { script: 'exec sleep 9999', probe: false }))));
  await until('conversion to fail', () =>
    call('GET', t.widgets(t.name)).then(
      () => false,
      () => true,
    ),
  );

  const changing = await t.push(converting(t.name, { paddingBytes: 100 }));
  expect(await t.failure(t.install(changing))).toMatchObject({ message: expect.stringContaining('does not answer') });
  await t.ok(t.install(await t.push(converting(t.name, { build: 3 })), '--request-id', 'mended'));

  await client.written();
  expect(await client.look()).toEqual(UNHARMED);
  expect((await call('GET', crdPath(t.name))).spec.conversion.webhook.clientConfig.service.namespace).toBe(
    t.namespace.name,
  );
  await offerHistory(t.server, 'mended', 'run-bundle-converted');
});

scenario(
  '[extended] a reinstall that is cancelled midway harms no object, and a cleanup still finds the operator',
  async (t) => {
    await t.ok(t.install(await t.push(converting(t.name))));
    const client = await keepWriting(t);
    const rebuilt = await t.push(converting(t.name, { build: 2 }));
    const cancelAt = async (write, id) => {
      t.before(write, () => t.ok(['ops', 'cancel', id]));
      expect(await t.failure(t.install(rebuilt, '--request-id', id))).toMatchObject({ type: 'CANCELLED' });
      t.intercept(undefined);
      await client.written();
    };

    await cancelAt('PATCH clusterserviceversions', 'detached');
    expect(await t.failure(t.cleanup(t.name, '--delete-all=false'))).toMatchObject({ type: 'UNSAFE' });
    await cancelAt('DELETE clusterserviceversions', 'orphaned');
    await until('the CSV to go', async () => (await t.csvs()).length === 0);
    expect(await client.look()).toEqual(UNHARMED);

    await t.ok(t.cleanup(t.name));
    await until('the operator to go', async () => (await t.operatorPods(t.name)).length === 0);
    expect(await call('GET', crdPath(t.name))).toBeUndefined();
  },
);
