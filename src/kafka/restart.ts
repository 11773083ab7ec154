import type { PodDisruptionBudget } from '../clients/kube/apis/policy-v1.ts';
import type { Finding } from '../clients/kube/status.ts';
import { budgetObstacle, isBroken, type Member } from './members.ts';
import { judgeRestart } from './safety.ts';
import type { Consent, Snapshot } from './snapshot.ts';

/** The whole judgement, by Kafka's rules and Kubernetes': what a restart of this member must wait for, if anything. */
export function restartBlocker(
  member: Member,
  { snapshot, budgets }: { snapshot: Snapshot; budgets: readonly PodDisruptionBudget[] },
  consent: Consent,
  nowMs: number,
): Finding | undefined {
  const answers = snapshot.some(({ pod, answer }) => pod === member.name && answer);
  if (isBroken(member, nowMs) && !answers) return member.obstacle;
  const verdict = judgeRestart(snapshot, member.name, consent);
  if (verdict.kind === 'blocked') return member.obstacle ?? verdict.blocker;
  return member.obstacle ?? (member.pod && budgetObstacle(member.pod, budgets));
}
