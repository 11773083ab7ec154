// Keeps an apply or a delete from writing over a later one. `content` is what the request declares.
import type * as activities from '../../activities/apply-kafka.ts';
import type { Turn } from '../../activities/declared/precedence.ts';
import type { Failure } from '../../operations/failure.ts';
import type { Inspection } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';

const { checkPrecedence } = stepsOf<typeof activities>();

export function turnOf(op: Inspection, content: object): Turn {
  const { generation } = op.latest(checkPrecedence) ?? {};
  return { cluster: op.operation.target, content, timeMs: op.createTimeMs, generation };
}

/** Throws if a later request has superseded this one. */
export async function expectLatest(op: Inspection, content: object): Promise<void> {
  await op.check(checkPrecedence, 'look for a later request', turnOf(op, content));
}

/**
 * A request that is refused declares nothing, so the first check comes after the plan. Later ones come before it. A plan
 * with a `target` is for topics and users alone, each of which has a turn of its own.
 */
export async function planInTurn<T extends { refusal?: Failure; target?: object }>(
  op: Inspection,
  content: object,
  plan: () => Promise<T>,
): Promise<T> {
  if (op.request.dryRun || op.hasWritten) return plan();
  const wasLatest = op.latest(checkPrecedence) !== undefined;
  if (wasLatest) await expectLatest(op, content);
  const planned = await plan();
  if (!wasLatest && !planned.refusal && !planned.target) await expectLatest(op, content);
  return planned;
}
