import * as z from 'zod';
import { bundleFields } from './run-bundle.ts';

export const upgradeBundleRequest = z.object(bundleFields);

export type UpgradeBundleRequest = z.output<typeof upgradeBundleRequest>;
