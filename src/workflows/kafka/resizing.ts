// The parts of an apply that hand replicas and votes over from the nodes that go to those that stay.
import type * as activities from '../../activities/apply-kafka.ts';
import type { Wait } from '../../activities/declared/nodes.ts';
import type { ApplyKafkaPlan } from '../../operations/apply-kafka.ts';
import type { Goal } from '../../kafka/rebalance/moves.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Totals } from '../../operations/moves.ts';
import type { Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';

const { changeVoter } = stepsOf<typeof activities>();

export const MAX_ROUNDS = 5;

/** Returns the changes that it has made. */
export async function changeVoters(op: Op, wait: Wait, { isAfterRoll }: { isAfterRoll: boolean }): Promise<string[]> {
  for (const changes: string[] = []; ; ) {
    const { change } = await op.step(changeVoter, 'check the voters', { ...wait, isAfterRoll });
    if (change === undefined) return changes;
    changes.push(change);
  }
}

export function goalOf(moves: ApplyKafkaPlan['moves'], leaving: readonly number[] = []): Goal | undefined {
  return moves || leaving.length > 0
    ? { leaving, replicas: moves?.replicas ?? [], balances: moves?.balances ?? false }
    : undefined;
}

export function sumOf(runs: readonly { moved: Totals }[]): Totals | undefined {
  const sum = (figure: keyof Totals) => runs.reduce((total, { moved }) => total + moved[figure], 0);
  return runs.length > 0
    ? { replicas: sum('replicas'), bytes: sum('bytes'), leaders: sum('leaders'), partitions: sum('partitions') }
    : undefined;
}

export function keepsGettingReplicas(nodes: readonly { name: string }[]): PawlError {
  const names = nodes.map(({ name }) => name).join(', ');
  return new PawlError(
    'CONFLICT',
    `${names} has been emptied ${MAX_ROUNDS} times, and still holds a replica or a vote`,
    {
      nextStep: 'Stop whatever keeps creating topics, or cordon those brokers with cordoned.log.dirs, and apply again',
    },
  );
}
