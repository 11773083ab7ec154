import type { RunBundlePlan, RunBundleResult } from '../operations/run-bundle.ts';
import type { UpgradeBundleRequest } from '../operations/upgrade-bundle.ts';
import { bundleProcedure } from './olm/procedure.ts';
import { defineOperation } from './shell.ts';

export const UpgradeBundle = defineOperation<UpgradeBundleRequest, RunBundlePlan, RunBundleResult>((request, op) =>
  bundleProcedure(request, op, { isUpgrade: true }),
);
