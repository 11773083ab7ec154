import { type Leaving, neededAmong, removalObjection } from '../../kafka/declared/leaving.ts';
import type { Ledger } from '../../kafka/declared/ledger.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { refuse } from './survey.ts';

/** Those that hold a replica or a vote just now. It throws if that cannot be told, or a node that is gone holds a replica. */
export async function readNeeded(
  step: Step,
  cluster: string,
  ledger: Ledger,
  leaving: readonly Leaving[],
): Promise<Leaving[]> {
  const { snapshot } = await withCluster(step, podSetsTarget(cluster), (kafka) => kafka.safetySnapshot([]));
  refuse('UNSAFE', removalObjection(ledger, snapshot, leaving));
  return neededAmong(leaving, snapshot);
}
