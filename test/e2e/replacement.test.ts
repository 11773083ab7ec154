// When and how an installed operator is replaced.
import { expect } from '@jest/globals';
import { dump } from 'js-yaml';
import { SERVE } from '../support/bundle.ts';
import { call } from '../support/kube.ts';
import { STUCK, useScenarios } from '../support/olm.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const scenario = useScenarios();
const uids = (objects) => objects.map(({ metadata }) => metadata.uid);

function setUpgradeable(t, { csv }, status, field = 'conditions') {
  const condition = { type: 'Upgradeable', status, reason: 'Migrating', message: 'moving the data' };
  const path = `/apis/operators.coreos.com/v2/namespaces/${t.namespace.name}/operatorconditions/${csv}`;
  const spec = { [field]: [{ ...condition, lastTransitionTime: '2026-01-01T00:00:00Z' }] };
  return until('the OperatorCondition', () => call('PATCH', path, { spec }));
}

scenario(
  '[extended] Upgradeable=False holds an upgrade and a reinstall, with the message of the operator',
  async (t) => {
    const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
    await t.ok(t.install(first));
    await setUpgradeable(t, first, 'False');
    const rebuilt = await t.push({ script: `true; ${SERVE}` });

    const held = async () => {
      const { failure } = await t.pawl.cancelAt('Upgradeable=False: "moving the data"', t.install(rebuilt));
      expect(failure.nextStep).toContain('spec.overrides');
    };
    expect(await t.writesOf(held)).toEqual([]);

    const upgrade = t.pawl.start(t.upgrade(second, '--request-id', 'vetoed'));
    await upgrade.says(/waiting: .*"moving the data"/);
    await t.expectRunning(first);
    await setUpgradeable(t, first, 'True', 'overrides');
    expect(await upgrade.ended).toExitWith(0);
    await t.expectRunning(second);
    await offerHistory(t.server, 'vetoed', 'upgrade-bundle-vetoed');
  },
);

scenario('[extended] a late Upgradeable=False holds the approval, the next version and a rollback', async (t) => {
  const [first, stuck, third] = await Promise.all([
    t.push(),
    t.push({ version: '2.0.0', ...STUCK }),
    t.push({ version: '3.0.0' }),
  ]);
  await t.ok(t.install(first));
  const pods = uids(await t.operatorPods(t.name));
  // Both the upgrade and its rollback start a catalog server.
  t.before('POST services', () => setUpgradeable(t, first, 'False'));

  const upgrade = t.pawl.start(t.upgrade(stuck, '--rollback-on-failure', '--request-id', 'late'));
  await upgrade.says(/approve the InstallPlan: .*"moving the data"/);
  expect(Object.keys(await t.phases())).toEqual([first.csv]);
  await setUpgradeable(t, first, 'True');
  await upgrade.says(/delete the old Subscription: .*"moving the data"/);
  await t.ok(['ops', 'cancel', 'late']);
  await upgrade.ended;

  await t.pawl.cancelAt('moving the data', t.upgrade(third));
  expect(Object.keys(await t.phases())).toEqual([first.csv, stuck.csv]);
  expect(uids(await t.operatorPods(t.name))).toEqual(pods);
});

scenario('[extended] a CSV that is briefly not Succeeded is waited for, and then upgraded in place', async (t) => {
  const [first, second] = await Promise.all([t.push(), t.push({ version: '2.0.0' })]);
  await t.ok(t.install(first));
  const subscriptions = uids(await t.namespace.list('subscriptions'));
  await t.namespace.create('resourcequotas', { metadata: { name: 'full' }, spec: { hard: { pods: '0' } } });
  await t.namespace.delete('pods', (await t.operatorPods(t.name))[0].metadata.name);
  await until('OLM to notice', async () => (await t.phases())[first.csv] !== 'Succeeded');

  const upgrade = t.pawl.start(t.upgrade(second, '-o', 'json'));
  await upgrade.says(/the installed operator may yet recover/);
  await t.namespace.delete('resourcequotas', 'full');

  expect(JSON.parse((await upgrade.ended).stdout)).toMatchObject({
    state: 'SUCCEEDED',
    plan: { upgradeBundle: { approach: 'upgrade' } },
  });
  expect(uids(await t.namespace.list('subscriptions'))).toEqual(subscriptions);
  await t.expectRunning(second);
});

scenario(
  '[extended] a changed selector installs, in a rebuild and in an upgrade, unless the Deployment is invalid',
  async (t) => {
    const selecting = (tier, more = {}) => ({
      edit({ spec }) {
        const [deployment] = spec.install.spec.deployments;
        Object.assign(deployment.spec.selector.matchLabels, { tier });
        Object.assign(deployment.spec, more);
      },
    });
    const selectors = async () =>
      (await t.namespace.list('deployments')).flatMap(({ spec }) => spec.selector.matchLabels.tier ?? []);
    const extra = dump({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'extra' } });
    await t.ok(t.install(await t.push({ files: { 'manifests/extra.yaml': extra } })));

    await t.ok(t.install(await t.push(selecting('a'))));
    expect(await selectors()).toEqual(['a']);
    const second = await t.push({ version: '2.0.0', ...selecting('b') });
    await t.ok(t.upgrade(second));
    expect(await selectors()).toEqual(['b']);
    await t.expectRunning(second);

    await t.failure(t.upgrade(await t.push({ version: '3.0.0', ...selecting('c', { replicas: -1 }) })));
    expect(await selectors()).toEqual(['b']);
    expect((await t.ok(t.cleanup(t.name))).stdout).toContain('configmap/extra: it has no owner');
  },
);

scenario('[extended] a schedule downgrades only if it says so', async (t) => {
  const [older, newer] = await Promise.all([t.push({ version: '1.9.0' }), t.push({ version: '1.10.0' })]);
  await t.ok(t.install(newer));
  const runOf = async (id, ...flags) => {
    await t.ok(['schedule', 'create', id, ...t.upgrade(older, '--window', '* * 3 1 1 ? 2049', ...flags)]);
    const run = await t.pawl.json(['schedule', 'trigger', id, '--outside-window']);
    return t.pawl.json(['ops', 'watch', run.id]);
  };

  expect((await runOf('careful')).failure).toMatchObject({
    type: 'UNSAFE',
    message: expect.stringContaining('from 1.10.0 to 1.9.0'),
  });
  await t.expectRunning(newer);

  expect(await runOf('bold', '--allow-downgrade')).toMatchObject({ state: 'SUCCEEDED' });
  await t.expectRunning(older);
});
