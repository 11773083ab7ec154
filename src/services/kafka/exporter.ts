import { matching, type Position } from '../../kafka/lag.ts';
import type { Namespaced } from '../namespace.ts';
import { Cluster } from './cluster.ts';
import { readLedger } from './inventory.ts';
import { readPositions } from './offsets.ts';
import { podSetsTarget } from './target.ts';

/** What the cluster's `kafkaExporter` asks for. Undefined if it has none. */
export async function readExported(
  place: Namespaced,
  cluster: string,
): Promise<{ positions: Position[]; isComplete: boolean } | undefined> {
  const filter = (await readLedger(place, cluster))?.upkeep?.kafkaExporter;
  if (!filter) return undefined;
  const { positions, isComplete } = await Cluster.observe(place, podSetsTarget(cluster), readPositions);
  return { positions: matching(positions, filter), isComplete };
}
