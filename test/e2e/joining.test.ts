// A command that finds an earlier operation of its own succeeds only if its own request is carried out.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { SERVE } from '../support/bundle.ts';
import { call } from '../support/kube.ts';
import { crdPath, useScenarios } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { offerHistory } from '../support/temporal.ts';

const scenario = useScenarios();
const build = (number) => ({ script: `echo ${number}; ${SERVE}` });
const running = async (t) => (await t.operatorPods(t.name)).map(({ spec }) => spec.containers[0].command[2]);
const unavailable =
  (write) =>
  ({ label }) =>
    label === write ? { status: 503, body: '' } : undefined;

/** Returns the id of the operation that the command leaves behind. */
async function interrupt(command, pattern) {
  await command.says(pattern);
  command.signal('SIGINT');
  expect(await command.ended).toExitWith(130);
  return /peration (\S+)/.exec(command.stderr)[1];
}

scenario('[extended] after Ctrl-C and a new push of the tag, the same command installs the new build', async (t) => {
  const [pawl, args] = [installation(), t.install(await t.push(build(1)))];
  const id = await interrupt(pawl.start(args), /done: create the catalog/);
  await t.push(build(2));

  expect(await pawl.json([...args, '--request-id', id])).toMatchObject({ failure: { type: 'SUPERSEDED' } });
  const { code, stderr } = await pawl.run(args);

  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(`${id} is outdated`) });
  expect(await running(t)).toEqual([build(2).script]);
  expect(await pawl.json(['ops', 'get', id])).toMatchObject({ state: 'CANCELLED' });
});

scenario(
  '[extended] the report of an operation that a server has finished is not given for a later request',
  async (t) => {
    const bundle = await t.push(build(1));
    const leave = async (args) => {
      const id = await interrupt(t.pawl.start(args), /peration \S+\n/);
      await t.ok(['ops', 'watch', id]);
    };

    await leave(t.install(bundle));
    await t.push(build(2));
    await t.ok(t.install(bundle));
    expect(await running(t)).toEqual([build(2).script]);

    await leave(t.cleanup(t.name));
    await leave(t.install(bundle));
    expect((await t.ok(t.cleanup(t.name))).stderr).toContain('was subscribed to again');
    expect(await t.phases()).toEqual({});

    expect((await t.ok(t.install(bundle))).stderr).toContain('was removed or replaced');
    await t.expectRunning(bundle);
  },
);

scenario(
  '[extended] a paused upgrade does not bring back what a cleanup has removed, nor roll anything back',
  async (t) => {
    const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
    await t.ok(t.install(first));
    t.intercept(unavailable('PATCH installplans'));
    const upgrade = t.pawl.start(t.upgrade(second, '--rollback-on-failure', '--request-id', 'overtaken', '-o', 'json'));
    await upgrade.says(/approve the InstallPlan: .*503/);
    await t.ok(['ops', 'pause', 'overtaken']);
    await t.ok(t.cleanup(t.name));
    t.intercept(undefined);

    await t.ok(['ops', 'resume', 'overtaken']);

    expect(JSON.parse((await upgrade.ended).stdout).failure).toMatchObject({ type: 'SUPERSEDED' });
    await t.emptied();
    await offerHistory(t.server, 'overtaken', 'upgrade-bundle-superseded');
  },
);

scenario('[extended] a paused upgrade does not go on under a Subscription that has become Automatic', async (t) => {
  const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
  await t.ok(t.install(first));
  t.before('POST configmaps', () => t.ok(['ops', 'pause', 'automatic']));
  const upgrade = t.pawl.start(t.upgrade(second, '--request-id', 'automatic', '-o', 'json'));
  await upgrade.says(/paused: /);
  t.intercept(undefined);
  const [subscription] = await t.namespace.names('subscriptions');
  await t.namespace.patch('subscriptions', subscription, { spec: { installPlanApproval: 'Automatic' } });

  await t.ok(['ops', 'resume', 'automatic']);

  expect(JSON.parse((await upgrade.ended).stdout).failure.message).toContain('Automatic since the operation began');
  await t.expectRunning(first);
});

scenario('[extended] a paused cleanup does not remove a later install', async (t) => {
  const bundle = await t.push();
  await t.ok(t.install(bundle));
  await t.createWidget(t.name, { name: 'kept' });
  t.before('DELETE subscriptions', () => t.ok(['ops', 'pause', 'slow']));
  const cleanup = t.pawl.start(t.cleanup(t.name, '--request-id', 'slow', '-o', 'json'));
  await cleanup.says(/paused: /);
  t.intercept(undefined);
  await t.ok(t.install(bundle));

  await t.ok(['ops', 'resume', 'slow']);

  expect(JSON.parse((await cleanup.ended).stdout).failure).toMatchObject({ type: 'SUPERSEDED' });
  await t.expectRunning(bundle);
  expect((await call('GET', crdPath(t.name))).metadata.deletionTimestamp).toBeUndefined();
});

scenario(
  '[extended] an operation stays on its cluster when its context leads elsewhere after a restart of the server',
  async (t) => {
    let isHeld = true;
    const requestsElsewhere = new Set();
    const [bundle, home, elsewhere] = await Promise.all([
      t.push(),
      startProxy((request) => (isHeld ? unavailable('POST subscriptions')(request) : undefined)),
      // The lab has one cluster, so this stands in for a second by giving the namespace another identity.
      startProxy(({ path }) => {
        requestsElsewhere.add(path);
        return { status: 200, body: JSON.stringify({ metadata: { name: 'kube-root-ca.crt', uid: 'another' } }) };
      }),
    ]);
    const original = readFileSync(home.kubeconfig);
    const pawl = installation();
    const serve = () => pawl.serve(['--no-leader-election', '--kubeconfig', home.kubeconfig]);
    const first = await serve();
    await pawl.run(t.install(bundle, '--request-id', 'pinned', '--detach'));
    await pawl.until('pinned', ({ blocker }) => blocker?.message.includes('503'));

    await first.kill();
    writeFileSync(home.kubeconfig, readFileSync(elsewhere.kubeconfig));
    const second = await serve();
    await pawl.until('pinned', ({ blocker }) => blocker?.message.includes('now leads to'));
    expect([...requestsElsewhere]).toEqual([t.namespace.path('configmaps', 'kube-root-ca.crt')]);

    await second.kill();
    writeFileSync(home.kubeconfig, original);
    isHeld = false;
    await serve();
    expect(await pawl.run(['ops', 'watch', 'pinned'])).toExitWith(0);
    await t.expectRunning(bundle);
  },
);
