import type { RunBundlePlan, RunBundleRequest, RunBundleResult } from '../operations/run-bundle.ts';
import { bundleProcedure } from './olm/procedure.ts';
import { defineOperation } from './shell.ts';

export const RunBundle = defineOperation<RunBundleRequest, RunBundlePlan, RunBundleResult>((request, op) =>
  bundleProcedure(request, op, { isUpgrade: false }),
);
