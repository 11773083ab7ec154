// Kafka asks no more in-sync replicas of a partition than it has replicas, but counts those that are being added. One
// that has fewer than min.insync.replicas therefore refuses writes until its copy is done. Lowering the option meanwhile
// is no way out, as each change of it makes Kafka forget which replicas may lead the topic's offline partitions.
import { topicsOf } from '../assignments.ts';
import type { Objection } from '../declared/refusals.ts';
import { formatList } from '../format-list.ts';
import { addedBy, type Goal, type ReplicaMap, type Sliced } from './moves.ts';
import { type Plan, planMoves } from './plan.ts';

export interface AvailablePlan extends Plan {
  /** The topics that a rebalance leaves where they are. */
  readonly spared: readonly string[];
  /** The goal takes a copy that would stop writes. */
  readonly objection?: Objection;
}

export function* planAvailable(
  map: ReplicaMap & { readonly minIsr: ReadonlyMap<string, number> },
  goal: Goal,
  { allowUnavailable, trades }: { allowUnavailable: readonly string[]; trades?: boolean },
): Sliced<AvailablePlan> {
  const [allowed, counts] = [
    new Set(allowUnavailable),
    new Map(goal.replicas.map(({ topic, count }) => [topic, count])),
  ];
  const wouldStop = (topic: string, { length }: readonly number[]) =>
    length < (map.minIsr.get(topic) ?? 0) && !allowed.has(topic);
  const spared = new Set(
    map.partitions.filter(
      ({ topic, replicas }) =>
        goal.balances &&
        wouldStop(topic, replicas) &&
        (counts.get(topic) ?? replicas.length) === replicas.length &&
        !replicas.some((id) => goal.leaving.includes(id)),
    ),
  );
  const partitions = spared.size > 0 ? map.partitions.filter((each) => !spared.has(each)) : map.partitions;
  const plan = yield* planMoves({ ...map, partitions }, goal, { trades });
  const stopping = topicsOf(plan.moves.filter((move) => wouldStop(move.topic, move.from) && addedBy(move).length > 0));
  const objection = {
    message: `${formatList(stopping, 10)} has fewer replicas than its min.insync.replicas, and so would refuse writes with acks=all while it is copied`,
    nextStep: `First lower that option of the topic to its number of replicas, which is all that Kafka asks for now. Or accept it with --allow-unavailable ${[...allowUnavailable, ...stopping].slice(0, 200).join()}`,
  };
  return { ...plan, spared: topicsOf([...spared]), objection: stopping.length > 0 ? objection : undefined };
}
