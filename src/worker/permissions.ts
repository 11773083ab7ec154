// The rights that pawl needs, as its steps declare them.
import { stepsIn } from '../activities/define-step.ts';
import { loadSteps } from '../activities/load.ts';
import type { Right } from '../activities/rights.ts';
import * as runtime from '../activities/runtime.ts';
import type { ROLES } from '../operations/kind.ts';
import { KINDS } from '../operations/kinds.ts';

export const RIGHTS_OF_EVERY_OPERATION = rightsIn([runtime]);

/** Those of the kinds that have this role, beside those of every operation. */
export async function rightsOf(role: keyof typeof ROLES): Promise<Right[]> {
  return rightsIn(await Promise.all(KINDS.filter((kind) => kind.role === role).map(loadSteps)));
}

/** A right is optional only if it is so for every step. */
function rightsIn(modules: readonly object[]): Right[] {
  const all = modules.flatMap(stepsIn).flatMap(([, { rights }]) => rights.flat());
  const same = Map.groupBy(
    all,
    ({ verb, group, resource, isClusterWide = false }) => `${group} ${resource} ${verb} ${isClusterWide}`,
  );
  return [...same.values()].flatMap((rights) => rights.find(({ isOptional }) => !isOptional) ?? rights.slice(0, 1));
}
