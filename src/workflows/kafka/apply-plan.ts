// An apply's plan, and whether it still holds.
import type * as activities from '../../activities/apply-kafka.ts';
import type { ApplyPlanned } from '../../activities/declared/planned.ts';
import type { Declared } from '../../activities/declared/survey.ts';
import type { ApplyKafkaPlan, ApplyKafkaRequest } from '../../operations/apply-kafka.ts';
import { podSetsLock } from '../../operations/protocol.ts';
import type { Approvable, Revision } from '../../operations/record.ts';
import { bytesPerSecond } from '../../operations/throttle.ts';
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
  const { documents, image, throttle, batchSize: _, rebalance, convertQuorum, ...pace } = op.request;
  const declared: Declared = { documents, image };
  const moving = { throttle: bytesPerSecond(throttle), rebalance, convertQuorum };
  return { declared, roll: rollRequestOf(op, pace), policy: policyOf(pace), moving, timeMs: op.createTimeMs };
}

function withAllowance(op: Apply, allowance: string | undefined) {
  const parts = partsOf(op);
  return { ...parts, moving: { ...parts.moving, allowance } };
}

export async function plan(op: Op<ApplyKafkaRequest>) {
  // An approval must outlast a topic's growth, so a plan that is made again starts from the last one's allowance.
  const parts = withAllowance(op, op.lastBasis);
  const planned = await planInTurn(op, parts.declared, () =>
    op.read(planApply, 'compare the documents with the cluster', parts),
  );
  const {
    changes,
    newPods,
    liveOptions,
    reloads = [],
    roll,
    raisesMetadataTo,
    moves,
    voters,
    convertsQuorum,
  } = planned.plan;
  const isIdle =
    [...changes, ...newPods, ...liveOptions, ...reloads, ...roll.pods].length === 0 &&
    !(raisesMetadataTo ?? moves ?? voters ?? convertsQuorum);
  const { target } = planned;
  return { ...planned, lock: target ? lockOf(target, target.clusterId) : podSetsLock(op.operation.target), isIdle };
}

/** A new look shows only the rest of the difference, so the plan has changed only if that has work which was not shown. */
export async function revalidate(
  op: Apply,
  { target, basis: allowance, plan: { moves } }: Pick<ApplyPlanned, 'target' | 'basis' | 'plan'>,
  shown: Approvable,
): Promise<Revision | undefined> {
  const parts = partsOf(op);
  if (!target) await expectLatest(op, parts.declared);
  // Success, and a metadata version that cannot be lowered again, must not rest on what was seen before a hold.
  if (op.results(verifyNodes).length > 0)
    await op.check(verifyNodes, 'verify every node', { cluster: op.operation.target, except: op.request.skip });
  const isApproved = op.request.requireApproval || op.request.canary;
  // A later request for a topic is known only from that topic's entry, and a plan looks at those.
  if (!isApproved && !(moves?.replicas.length && !op.hasBegun(applyTopics))) return undefined;

  const fresh = await op.check(planApply, 'compare the documents with the cluster again', parts);
  if (!isApproved) return undefined;
  const approved = new Set(workOf(op, shown.plan as ApplyKafkaPlan));
  const { plan, outline } = workOf(op, fresh.plan).every((work) => approved.has(work)) ? shown : fresh;
  const [rolling] = op.results(planRoll);
  const basis = rolling && (await basisOfRoll(op, rolling));
  return { plan, outline, basis: basis === rolling?.basis ? allowance : basis };
}

/** What this operation would still do of a plan. It writes the objects once, and chooses the pods to restart once. */
function workOf(op: Apply, plan: ApplyKafkaPlan): string[] {
  const { changes, liveOptions, overrides = [], roll, raisesMetadataTo, moves, voters = [] } = plan;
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
    // A replacement that has been begun is left as an addition.
    ...voters.map((change) => change.replace(/^replace/, 'add')),
    ...(moves?.removeBrokers ?? []).map((id) => `empty ${id}`),
    ...(raisesMetadataTo ? [raisesMetadataTo] : []),
  ];
}
