import * as z from 'zod';
import { BUNDLE_COMMAND, BUNDLE_FLAGS } from './bundle-flags.ts';
import { defineKind } from './kind.ts';
import { bundleFields, describeInstall, type RunBundlePlan, type RunBundleResult, runBundle } from './run-bundle.ts';

export const upgradeBundleRequest = z.object(bundleFields);

export type UpgradeBundleRequest = z.output<typeof upgradeBundleRequest>;

export const upgradeBundle = defineKind<UpgradeBundleRequest, RunBundlePlan, RunBundleResult>({
  ...runBundle,
  name: 'UpgradeBundle',
  request: upgradeBundleRequest,
  command: {
    ...BUNDLE_COMMAND,
    words: ['run', 'bundle-upgrade'],
    description: 'upgrade an installed operator to a bundle',
    flags: [
      ...BUNDLE_FLAGS,
      { syntax: '--skip-tls', obsolete: "in operator-sdk's upgrade: pass --use-http or --skip-tls-verify" },
    ],
    examples: ['example.com/etcd-bundle:v0.9.5 -n operators --rollback-on-failure'],
  },
  failurePrefix: 'Failed to run bundle upgrade',
  describeResult: (result) => describeInstall(result, 'Successfully upgraded to'),
});
