// Bringing the nodes of a declared cluster to the certificates in their Secrets.
import type * as activities from '../../activities/renew-kafka.ts';
import { durationMs } from '../../operations/duration.ts';
import { PawlError } from '../../operations/failure.ts';
import type { RollKafkaRequest, RollKafkaResult } from '../../operations/roll-kafka.ts';
import type { Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { policyOf } from './restarts.ts';
import { roll } from './roll.ts';

const { awaitNodes, planRoll } = stepsOf<typeof activities>();

/** Restarts the pods that have one of the reasons in `onlyFor`. Any other change stays with the apply that made it. */
export async function restartFor(
  op: Op,
  onlyFor: readonly string[],
  request: RollKafkaRequest,
): Promise<RollKafkaResult> {
  const { skip, replaceUnresponsive, allowDataLoss, patience } = request;
  const { replaced } = await op.step(awaitNodes, 'wait for the nodes', {
    cluster: op.operation.target,
    except: [...skip, ...replaceUnresponsive],
    patienceMs: durationMs(patience),
    allowDataLoss,
  });
  const planned = await op.read(planRoll, 'plan the roll', { request, policy: policyOf(request), onlyFor });
  if (planned.refusal) throw new PawlError(planned.refusal.type, planned.refusal.message, planned.refusal);
  const rolled = await roll(op, planned, request);
  return { ...rolled, restarted: [...replaced, ...rolled.restarted] };
}
