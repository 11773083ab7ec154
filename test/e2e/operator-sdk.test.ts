// pawl and the real operator-sdk, each on what the other has installed.
import { expect } from '@jest/globals';
import { call } from '../support/kube.ts';
import { crdPath, STUCK, useScenarios } from '../support/olm.ts';
import { until } from '../support/wait.ts';

const scenario = useScenarios();
const pushVersions = (t, count) =>
  Promise.all(Array.from({ length: count }, (_, index) => t.push({ version: `${index + 1}.0.0` })));
const sdkObjects = async (t) =>
  (await t.objects()).filter((name) => /configmap-partition|^pods\/registry-lab/.test(name));

async function killWhen(sdk, what, look) {
  await until(what, async () => !sdk.running || (await look()), { intervalMs: 20, timeoutMs: 240_000 });
  expect(await sdk.kill()).toMatchObject({ signal: 'SIGKILL' });
}

async function expectGone(t) {
  await t.emptied();
  expect(await call('GET', crdPath(t.name))).toBeUndefined();
}

scenario('[extended] operator-sdk upgrades and cleans up what pawl has installed and upgraded', async (t) => {
  const [first, second, third] = await pushVersions(t, 3);
  await t.ok(t.install(first));
  await t.ok(t.upgrade(second));

  expect(await t.sdk('run', 'bundle-upgrade', third.image).ended).toExitWith(0);
  await until('the old CSV to go', async () => !(await t.phases())[second.csv]);
  await t.expectRunning(third);
  // The catalog is now operator-sdk's, whatever pawl once noted on it.
  expect(await t.pawl.json(t.upgrade(second, '--dry-run'))).toMatchObject({
    plan: { upgradeBundle: { approach: 'upgrade' } },
  });

  // Its own upgrade does not wait for this, and its cleanup fails without it.
  await until('the Subscription to name the new CSV', async () => (await t.installedCsv()) === third.csv);
  expect(await t.sdk('cleanup', t.name).ended).toExitWith(0);
  await expectGone(t);
});

scenario('[extended] pawl upgrades and cleans up what operator-sdk has installed', async (t) => {
  const [first, second] = await pushVersions(t, 2);
  expect(await t.sdk('run', 'bundle', first.image).ended).toExitWith(0);
  expect(await sdkObjects(t)).toHaveLength(2);

  await t.ok(t.upgrade(second));

  await t.expectRunning(second);
  await until("operator-sdk's catalog server to go", async () => (await sdkObjects(t)).length === 0);
  await t.ok(t.cleanup(t.name));
  await expectGone(t);
});

scenario('[extended] pawl finishes an upgrade in which operator-sdk was killed', async (t) => {
  const [first, second] = await pushVersions(t, 2);
  expect(await t.sdk('run', 'bundle', first.image).ended).toExitWith(0);
  const [{ spec }] = await t.namespace.list('catalogsources');
  const isRepointed = async () => (await t.namespace.list('catalogsources'))[0].spec.address !== spec.address;
  await killWhen(t.sdk('run', 'bundle-upgrade', second.image), 'the new address', isRepointed);
  await until('a plan that nobody approves', async () =>
    (await t.namespace.list('installplans')).some((plan) => !plan.spec.approved),
  );

  await t.ok(t.upgrade(second));

  await t.expectRunning(second);
  await until("operator-sdk's catalog servers to go", async () => (await sdkObjects(t)).length === 0);
});

const KILLED = {
  'with a CatalogSource that has no address': (t) => async () => (await t.namespace.names('catalogsources')).length > 0,
  'before it approved the plan': (t) => async () => (await t.namespace.names('subscriptions')).length > 0,
};

for (const [when, isTime] of Object.entries(KILLED)) {
  scenario(`[extended] pawl cleans up after, and installs over, an operator-sdk that was killed ${when}`, async (t) => {
    const bundle = await t.push();
    const strand = async () => {
      await killWhen(t.sdk('run', 'bundle', bundle.image), 'the moment', isTime(t));
      if ((await t.namespace.names('subscriptions')).length > 0)
        await until('the plan', async () => (await t.namespace.list('subscriptions'))[0].status.installPlanRef, {
          intervalMs: 500,
        });
    };

    await strand();
    await t.ok(t.cleanup(t.name));
    await expectGone(t);

    await strand();
    await t.ok(t.install(bundle));
    await t.expectRunning(bundle);
  });
}

scenario("[extended] pawl rolls back to operator-sdk's install", async (t) => {
  const [first, stuck] = await Promise.all([t.push(), t.push({ version: '2.0.0', ...STUCK })]);
  expect(await t.sdk('run', 'bundle', first.image).ended).toExitWith(0);

  const { stderr } = await t.pawl.run(t.upgrade(stuck, '--rollback-on-failure'));

  expect(stderr).toMatch(new RegExp(`for a rollback: from registry.lab/[^]*It was rolled back to ${first.csv}`));
  await t.expectRunning(first);
});

scenario('[extended] pawl finishes a cleanup of which operator-sdk did only the first step', async (t) => {
  expect(await t.sdk('run', 'bundle', (await t.push()).image).ended).toExitWith(0);
  await t.namespace.delete('subscriptions', '');

  await t.ok(t.cleanup(t.name));

  await expectGone(t);
});
