// An apply's plan, and whether it still holds.
import type * as activities from '../../activities/apply-kafka.ts';
import type { Declared } from '../../activities/declared/survey.ts';
import type { ApplyKafkaPlan, ApplyKafkaRequest } from '../../operations/apply-kafka.ts';
import { podSetsLock } from '../../operations/protocol.ts';
import type { Approvable, Revision } from '../../operations/record.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { lockOf } from './locks.ts';
import { expectLatest, planInTurn } from './precedence.ts';
import { policyOf, rollRequestOf } from './restarts.ts';
import { basisOfRoll } from './roll.ts';

const { applyTopics, applyUsers, planApply, planRoll, verifyNodes, writeObjects } = stepsOf<typeof activities>();

type Apply = Inspection<ApplyKafkaRequest>;

/** The request, divided into what it declares and how it restarts pods. */
export function partsOf(op: Apply) {
  const { documents, image, ...pace } = op.request;
  const declared: Declared = { documents, image };
  return { declared, roll: rollRequestOf(op, pace), policy: policyOf(pace), timeMs: op.createTimeMs };
}

export async function plan(op: Op<ApplyKafkaRequest>) {
  const parts = partsOf(op);
  const planned = await planInTurn(op, parts.declared, () =>
    op.read(planApply, 'compare the documents with the cluster', parts),
  );
  const { changes, newPods, liveOptions, reloads = [], roll, raisesMetadataTo } = planned.plan;
  const isIdle = [...changes, ...newPods, ...liveOptions, ...reloads, ...roll.pods].length === 0 && !raisesMetadataTo;
  const { target } = planned;
  return { ...planned, lock: target ? lockOf(target, target.clusterId) : podSetsLock(op.operation.target), isIdle };
}

/** A new look shows only the rest of the difference, so the plan has changed only if that has work which was not shown. */
export async function revalidate(
  op: Apply,
  { target }: { target?: object },
  shown: Approvable,
): Promise<Revision | undefined> {
  const parts = partsOf(op);
  if (!target) await expectLatest(op, parts.declared);
  // Success, and a metadata version that cannot be lowered again, must not rest on what was seen before a hold.
  if (op.results(verifyNodes).length > 0)
    await op.check(verifyNodes, 'verify every node', { cluster: op.operation.target, except: op.request.skip });
  if (!op.request.requireApproval && !op.request.canary) return undefined;

  const fresh = await op.check(planApply, 'compare the documents with the cluster again', parts);
  const approved = new Set(workOf(op, shown.plan as ApplyKafkaPlan));
  const { plan, outline } = workOf(op, fresh.plan).every((work) => approved.has(work)) ? shown : fresh;
  const [rolling] = op.results(planRoll);
  const basis = rolling && (await basisOfRoll(op, rolling));
  return { plan, outline, basis: basis === rolling?.basis ? undefined : basis };
}

/** What this operation would still do of a plan. It writes the objects once, and chooses the pods to restart once. */
function workOf(op: Apply, { changes, liveOptions, overrides = [], roll, raisesMetadataTo }: ApplyKafkaPlan): string[] {
  const left = changes.flatMap(({ action, object }) => {
    const step = object.startsWith('topic/') ? applyTopics : object.startsWith('user/') ? applyUsers : undefined;
    if (op.results<object>(step ?? writeObjects).length > 0) return [];
    // What a step has begun to create is left to update.
    return step && op.hasBegun(step) ? [object] : [`${action} ${object}`];
  });
  return [
    ...left,
    ...(op.results(planRoll).length > 0 ? [] : roll.pods.map(({ name }) => `restart ${name}`)),
    ...liveOptions,
    ...overrides,
    ...(raisesMetadataTo ? [raisesMetadataTo] : []),
  ];
}
