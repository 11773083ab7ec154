// Replaces the pods that could not rejoin one at a time. No safety rule can be judged for them, but for the only copy.
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { lossFlag } from '../../kafka/consent.ts';
import { stranded } from '../../kafka/declared/members.ts';
import type { Objection } from '../../kafka/declared/refusals.ts';
import type { Member } from '../../kafka/members.ts';
import { type Consent, lossOf } from '../../kafka/only-copy.ts';
import type { Situation } from '../../kafka/restart.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { deleteIfSame } from '../delete.ts';
import type { Step } from '../step.ts';
import { refuse } from './survey.ts';

export function lossObjection(
  members: readonly Member[],
  situation: Situation,
  consent: Consent,
): Objection | undefined {
  const loss = lossOf(members, situation, consent);
  return (
    loss && { message: loss.message, nextStep: `Copy the data out first, or accept it with ${lossFlag(loss, consent)}` }
  );
}

/** Returns the names of the pods that it has deleted. */
export async function replaceStranded(
  step: Step,
  cluster: Cluster,
  except: readonly string[],
  consent: Consent,
): Promise<string[]> {
  const situation = await cluster.safetySnapshot([]);
  const going = stranded(situation.members, situation.snapshot).filter(({ name }) => !except.includes(name));
  refuse('UNSAFE', lossObjection(going, situation, consent));
  const pods = step.kube.resource(Pod, step.namespace);
  for (const { pod } of going) if (pod) await deleteIfSame(step, pods, pod.metadata);
  return going.map(({ name }) => name);
}
