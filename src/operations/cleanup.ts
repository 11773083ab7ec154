import * as z from 'zod';
import { flag } from './command.ts';
import { defineKind } from './kind.ts';
import { section } from './lines.ts';
import { commonFields, crdNames, objectName } from './request.ts';

export const cleanupRequest = z.object({
  ...commonFields({ timeout: '2m' }),
  package: objectName.max(63, 'is too long for a package'),
  keepCrds: z.boolean().default(false),
  keepOperatorGroup: z.boolean().default(false),
  allowDataLoss: crdNames,
});

export const cleanupPlan = z.object({
  package: z.string(),
  objects: z.array(z.string()),
  crds: z.array(z.object({ name: z.string(), objects: z.int() })),
  left: z.array(z.string()),
  warnings: z.array(z.string()),
});

export const cleanupResult = z.object({
  package: z.string(),
  deleted: z.array(z.string()),
  customResources: z.int(),
  left: z.array(z.string()),
});

export type CleanupRequest = z.output<typeof cleanupRequest>;
export type CleanupPlan = z.output<typeof cleanupPlan>;
export type CleanupResult = z.output<typeof cleanupResult>;

export const cleanup = defineKind({
  name: 'Cleanup',
  request: cleanupRequest,
  plan: cleanupPlan,
  result: cleanupResult,
  role: 'pawl-olm',
  target: (request) => request.package,

  command: {
    words: ['cleanup'],
    description: 'remove an operator, by default with its CRDs and their objects',
    argument: ['<package>', "the operator's package"],
    flags: [
      flag('--delete-all', 'the default; --delete-all=false keeps the CRDs and the OperatorGroup'),
      { syntax: '--no-delete-all' },
      flag('--delete-crds', 'with --delete-all=false, delete the CRDs all the same'),
      { syntax: '--no-delete-crds' },
      flag('--delete-operator-groups', 'with --delete-all=false, delete an unused OperatorGroup all the same'),
      flag('--allow-data-loss <crds>', 'with --delete-all=false, let these CRDs lose their conversion webhook', 'list'),
      { syntax: '--service-account <name>', obsolete: 'a cleanup starts no pod' },
    ],
    defaultTimeout: '2m',
    examples: ['etcd -n operators --dry-run', 'etcd -n operators --delete-all=false'],
    isSdk: true,
  },
  fieldsOf({ args, flags: { deleteAll = true, deleteCrds, deleteOperatorGroups, allowDataLoss }, note }) {
    if (deleteAll && deleteCrds === false)
      note('Note: --delete-crds has no effect, as in operator-sdk. Only --delete-all=false keeps the CRDs');
    const kept = { keepCrds: !(deleteAll || deleteCrds), keepOperatorGroup: !(deleteAll || deleteOperatorGroups) };
    return { fields: { package: args[0], ...kept, allowDataLoss }, names: { package: 'PACKAGE' } };
  },

  // Scripts for operator-sdk match on this.
  failurePrefix: 'Cleanup operator',
  describePlan: describeCleanupPlan,
  describeResult: describeCleanupResult,
});

export function outlineCleanup({ objects, left }: CleanupPlan): string[] {
  return [...objects.map((object) => `delete ${object}`), ...left.map((object) => `leave ${object}`)];
}

function describeCleanupPlan(plan: CleanupPlan): string[] {
  if (plan.objects.length === 0) return [notFound(plan.package)];
  return [
    ...section('Would delete:', plan.objects),
    ...section('Would leave:', plan.left),
    ...plan.warnings.map((warning) => `Warning: ${warning}`),
  ];
}

/** The last line is operator-sdk's, which scripts match on. */
function describeCleanupResult({ package: name, deleted, customResources, left }: CleanupResult): string[] {
  if (deleted.length === 0) return [notFound(name)];
  const withThem =
    customResources > 0 ? [`${customResources} custom resource${customResources === 1 ? '' : 's'} with the CRDs`] : [];
  return [
    ...section('Deleted:', [...deleted, ...withThem]),
    ...section('Left:', left),
    `Operator "${name}" uninstalled`,
  ];
}

function notFound(name: string): string {
  return `Cleanup operator: package "${name}" not found`;
}
