import type { BundleSummary } from '../olm/bundle.ts';
import type { RunBundlePlan, RunBundleRequest, RunBundleResult } from '../operation/run-bundle.ts';
import { defineOperation } from './shell.ts';

export const RunBundle = defineOperation<RunBundleRequest, RunBundlePlan, RunBundleResult>((request, op) => {
  const access = { useHttp: request.useHttp, skipTlsVerify: request.skipTlsVerify };
  let loaded: BundleSummary | undefined;
  let reached: 'nothing' | 'catalog' | 'approval' = 'nothing';

  // The tag is resolved once, so that a push during a pause cannot change what is installed.
  const load = async () =>
    (loaded ??= (await op.run('loadBundle', 'pull the bundle', { image: request.image, ...access })).bundle);

  return {
    async plan() {
      const { installMode, opmImage } = request;
      const { plan } = await op.run('preflight', 'check the cluster', { bundle: await load(), installMode, opmImage });
      // OLM resolves all of a namespace's Subscriptions together.
      return { plan, lock: 'pawl-olm' };
    },

    // Each step finds what an earlier pass made, so after a hold they simply all run again.
    async run({ image, opmImage }) {
      const bundle = await load();
      if (reached === 'nothing') reached = 'catalog';
      await op.run('createCatalog', 'create the catalog', { image, opmImage, ...access });
      await op.run('ensureOperatorGroup', 'ensure the OperatorGroup', { bundle, installMode: request.installMode });
      await op.run('createSubscription', 'create the Subscription', { bundle });
      await op.run('waitForInstallPlan', 'wait for the InstallPlan', { bundle });
      reached = 'approval';
      const { installPlan, dependencies } = await op.run('approveInstallPlan', 'approve the InstallPlan', { bundle });
      await op.run('getInstalledCSV', `wait for ${bundle.csv}`, { csvs: [bundle.csv, ...dependencies], installPlan });
      return { package: bundle.package, csv: bundle.csv, image, dependencies };
    },

    adviceOnStopping: () =>
      ({
        nothing: 'Nothing was written; run the command again to start over',
        catalog: `Nothing was approved. Run the command again to go on from the objects labelled pawl.dev/package=${loaded?.package}`,
        approval: 'Nothing is undone, and OLM goes on with a plan once it is approved. Run the command again to finish',
      })[reached],
  };
});
