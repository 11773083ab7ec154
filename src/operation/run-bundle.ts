import * as z from 'zod';
import { parseReference } from '../clients/registry/reference.ts';
import { parseInstallMode } from '../olm/install-mode.ts';
import { commonFields } from './request.ts';

const image = z
  .string({ error: 'is required' })
  .refine((text) => parseReference(text) !== undefined, 'must be an image reference such as example.com/my-bundle:v1');

export const runBundleRequest = z.object({
  ...commonFields({ timeout: '2m' }),
  image,
  installMode: z
    .string()
    .refine(
      (text) => parseInstallMode(text) !== undefined,
      'must be AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME',
    )
    .optional(),
  opmImage: image.optional(),
  useHttp: z.boolean().default(false),
  skipTlsVerify: z.boolean().default(false),
});

export const runBundlePlan = z.object({
  image: z.string(),
  package: z.string(),
  csv: z.string(),
  version: z.string(),
  inline: z.boolean(),
  opmImage: z.string(),
  targetNamespaces: z.array(z.string()),
  objects: z.array(z.string()),
  warnings: z.array(z.string()),
});

export const runBundleResult = z.object({
  package: z.string(),
  csv: z.string(),
  image: z.string(),
  dependencies: z.array(z.string()),
});

export type RunBundleRequest = z.output<typeof runBundleRequest>;
export type RunBundlePlan = z.output<typeof runBundlePlan>;
export type RunBundleResult = z.output<typeof runBundleResult>;
