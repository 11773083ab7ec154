// The restarts to expect once a declared cluster's objects are written.
import { stranded } from '../../kafka/declared/members.ts';
import { formatList } from '../../kafka/format-list.ts';
import { diskTroubleOf } from '../../kafka/snapshot.ts';
import type { RollKafkaPlan } from '../../operations/roll-kafka.ts';
import { expectAccess } from '../../services/kafka/locate.ts';
import { drawUp, type RollPlanned } from '../kafka/plan.ts';
import type { Step } from '../step.ts';
import { lossObjection } from './stranded.ts';

/** It includes the pods that cannot rejoin one at a time, as a first batch. */
export async function forecastRestarts(
  step: Step,
  roll: Omit<Parameters<typeof drawUp>[1], 'warnings'>,
): Promise<Pick<RollPlanned, 'plan' | 'refusal' | 'outcome'> & { warnings: string[] }> {
  const { situation, policy } = roll;
  const { members, snapshot } = situation;
  const together = stranded(members, snapshot).filter(
    ({ name }) => !policy.skip.includes(name) && !policy.replaceUnresponsive.includes(name),
  );
  // The others are judged once those are back.
  if (together.length === 0 && snapshot.length > 0) expectAccess(members, snapshot);
  const warnings = snapshot.flatMap((node) => diskTroubleOf(node) ?? []);
  const { plan, refusal, outcome } = await drawUp(step, { ...roll, warnings });
  if (together.length === 0) return { plan, refusal, outcome, warnings: plan.warnings };
  const [names, loss] = [together.map(({ name }) => name), lossObjection(together, situation, policy)];
  const why = 'cannot rejoin one at a time, for an expired certificate or a lost quorum, and will be replaced together';
  return {
    plan: withFirstBatch(plan, names),
    refusal: loss && { type: 'UNSAFE', ...loss },
    outcome,
    warnings: [`${formatList(names, 10)} ${why}`, ...plan.warnings],
  };
}

function withFirstBatch(plan: RollKafkaPlan, names: readonly string[]): RollKafkaPlan {
  const first = plan.pods.filter(({ name }) => names.includes(name)).map((pod) => ({ ...pod, batch: 1 }));
  const rest = plan.pods
    .filter(({ name }) => !names.includes(name))
    .map((pod, index) => ({ ...pod, batch: index + 2 }));
  return { ...plan, pods: [...first, ...rest], blockers: [] };
}
