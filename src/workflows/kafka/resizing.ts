// The parts of an apply that hand replicas and votes over from the nodes that go to those that stay.
import type * as activities from '../../activities/apply-kafka.ts';
import type { Wait } from '../../activities/declared/nodes.ts';
import type { ApplyPlanned } from '../../activities/declared/planned.ts';
import type { Leaving } from '../../kafka/declared/leaving.ts';
import type { Totals } from '../../kafka/rebalance/estimate.ts';
import type { Goal } from '../../kafka/rebalance/moves.ts';
import type { ApplyKafkaPlan, ApplyKafkaRequest } from '../../operations/apply-kafka.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { partsOf } from './apply-plan.ts';
import { type Moved, moveReplicas } from './moves.ts';

const { changeVoter, issueCertificates, noteUneven, writeObjects } = stepsOf<typeof activities>();

const MAX_ROUNDS = 5;

type Apply = Op<ApplyKafkaRequest>;

/** Returns the changes that it has made. */
export async function changeVoters(op: Op, wait: Wait, { isAfterRoll }: { isAfterRoll: boolean }): Promise<string[]> {
  for (const changes: string[] = []; ; ) {
    const { change } = await op.step(changeVoter, 'check the voters', { ...wait, isAfterRoll });
    if (change === undefined) return changes;
    changes.push(change);
  }
}

export function goalOf(moves: ApplyKafkaPlan['moves'], kept: readonly Leaving[] = []): Goal | undefined {
  const leaving = [...new Set(kept.flatMap(({ id, broker }) => (broker ? id : [])))];
  return moves || leaving.length > 0
    ? { leaving, replicas: moves?.replicas ?? [], balances: moves?.balances ?? false }
    : undefined;
}

/** Moves the replicas, changes the voters, and then takes the nodes that were `kept` out of their PodSets. */
export async function handOver(
  op: Apply,
  { plan: { moves, roll }, quorum }: Pick<ApplyPlanned, 'plan' | 'quorum'>,
  kept: readonly Leaving[],
  nodes: Wait,
): Promise<{ moved?: Totals; voters: string[]; warnings: string[] }> {
  const [{ declared }, { cluster }] = [partsOf(op), nodes];
  const runs: Moved[] = [];
  const move = async (scope: Apply, goal: Goal | undefined) => {
    const target = { podSets: cluster, sets: [], reach: {}, clusterId: roll.clusterId };
    if (goal) runs.push(await moveReplicas(scope, { target, goal, run: runs.length + 1 }, op.request));
  };
  await move(op, goalOf(moves, kept));
  if (moves?.balances) await op.step(noteUneven, 'note the rebalance', { cluster, isUneven: false });
  const voters = quorum ? await changeVoters(op, nodes, { isAfterRoll: true }) : [];
  // Kafka may give a new topic a replica on a broker that has just been emptied.
  for (let [left, round] = [kept, 1]; left.length > 0; round++) {
    if (round > MAX_ROUNDS) throw keepsGettingReplicas(left);
    const scope = op.within(round === 1 ? 'remove nodes' : `remove nodes, round ${round}`);
    if (round > 1) await move(scope, goalOf(undefined, left));
    await scope.step(issueCertificates, 'issue certificates', declared);
    left = (await scope.step(writeObjects, 'write the objects', declared)).kept ?? [];
  }
  const sum = (figure: keyof Totals) => runs.reduce((total, { moved }) => total + (moved[figure] ?? 0), 0);
  const moved = {
    replicas: sum('replicas'),
    bytes: sum('bytes'),
    leaders: sum('leaders'),
    partitions: sum('partitions'),
    dropped: sum('dropped') || undefined,
  };
  return { moved: runs.length > 0 ? moved : undefined, voters, warnings: runs.flatMap(({ warnings }) => warnings) };
}

function keepsGettingReplicas(nodes: readonly Leaving[]): PawlError {
  const names = nodes.map(({ name }) => name).join(', ');
  return new PawlError(
    'CONFLICT',
    `${names} has been emptied ${MAX_ROUNDS} times, and still holds a replica or a vote`,
    {
      nextStep: 'Stop whatever keeps creating topics, or cordon those brokers with cordoned.log.dirs, and apply again',
    },
  );
}
