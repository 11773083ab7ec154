// The pods of pawl's own PodSets, and the reasons to restart them.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { REVISION } from '../../clients/kube/meta.ts';
import { isReady, refOf } from '../../clients/kube/status.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { hide } from '../../yaml/secrets.ts';
import { failureOf, isOutdated, type Member } from '../members.ts';
import { hasExpired, type Snapshot } from '../snapshot.ts';
import { literalsInPods } from './literals.ts';
import { MACHINE_CHANGED } from './machine.ts';
import { LABELS, LOADED } from './names.ts';
import type { PodSetDraft } from './objects.ts';
import { changedOptions, type Options, optionsOf } from './options.ts';

const [CERTIFICATE_CHANGED, CA_CHANGED] = ['certificate changed', 'cluster CA changed'];
export const RENEWAL_REASONS: readonly string[] = [CERTIFICATE_CHANGED, CA_CHANGED];

export function podSetMembers(sets: readonly (PodSet | PodSetDraft)[], pods: readonly Pod[]): Member[] {
  const byName = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  return sets.flatMap((set) => {
    const problem = 'status' in set ? problemOf(set) : undefined;
    return set.spec.pods.map((manifest) => {
      const { name, annotations } = manifest.metadata;
      const pod = byName.get(name);
      const differs = (key: string) => pod !== undefined && pod.metadata.annotations[key] !== annotations[key];
      const options = pod ? changedOptions(optionsOf(pod), optionsOf(manifest)) : [];
      const hasStrayed = !differs(REVISION) && differs(LOADED.protocols) && pod?.metadata.annotations[LOADED.protocols];
      const changes = [
        ...(options.length > 0 ? [`configuration changed (${options.join(', ')})`] : []),
        ...(differs(LOADED.certificate) ? [CERTIFICATE_CHANGED] : []),
        ...(differs(LOADED.ca) ? [CA_CHANGED] : []),
        ...(hasStrayed ? ['its container has restarted with other listeners'] : []),
        ...(differs(MACHINE_CHANGED) ? ["its Node's address or rack changed"] : []),
      ];
      const owner = { apiVersion: 'pawl.dev/v1alpha1', kind: 'PodSet', name: set.metadata.name, uid: '' };
      return {
        name,
        pod,
        owner,
        template: annotations,
        oldRevision: differs(REVISION),
        changes,
        obstacle: 'status' in set ? obstacleIn(set, problem, pod ? undefined : name) : undefined,
      };
    });
  });
}

export function isBroker({ metadata }: Pod): boolean {
  return metadata.labels[LABELS.broker] === 'true';
}

/** The annotations by which a pod tells what its process has loaded. */
export function loadedMarksOf(options: Options, protocols?: string): Record<string, string> {
  return { [LOADED.options]: JSON.stringify(options), ...(protocols && { [LOADED.protocols]: protocols }) };
}

export function withLoaded(pod: Pod, options: Options, protocols?: string): Pod {
  const annotations = { ...pod.metadata.annotations, ...loadedMarksOf(options, protocols) };
  return { ...pod, metadata: { ...pod.metadata, annotations } };
}

/**
 * Outdated pods of which no one could rejoin by itself, so that a roll would wait for ever at the first: those that show
 * an expired certificate, which every new connection rejects, and those that fail to start while the quorum is down.
 */
export function stranded(members: readonly Member[], snapshot: Snapshot): Member[] {
  const isExpired = ({ name }: Member) => hasExpired(snapshot, name);
  const controllers = members.filter(({ pod }) => pod?.metadata.labels[LABELS.controller] === 'true');
  const voting = controllers.filter((member) => member.pod && isReady(member.pod) && !isExpired(member));
  const hasQuorum = 2 * voting.length > controllers.length;
  // A single one can rejoin the others, so the roll judges it.
  if (hasQuorum && members.filter(isExpired).length < 2) return [];
  const isCrashing = ({ pod }: Member) => pod && !isReady(pod) && failureOf(pod);
  return members.filter((member) => isOutdated(member) && (isExpired(member) || (!hasQuorum && isCrashing(member))));
}

/** An admission policy may quote the pod that it refuses. */
function problemOf({ spec, status }: PodSet): string | undefined {
  const [condition] = status.conditions;
  return condition && hide(condition.message, literalsInPods(spec.pods));
}

function obstacleIn(set: PodSet, problem: string | undefined, missing: string | undefined): Blocker | undefined {
  const object = refOf(set);
  if (set.status.observedGeneration < set.metadata.generation)
    return {
      reason: 'PodSetBusy',
      message: `no pawl worker has acted on ${object} yet, so its pods are not created`,
      object,
    };
  if (problem) return { reason: 'PodRefused', message: `${object} cannot keep its pods: ${problem}`, object };
  if (missing === undefined) return undefined;
  return { reason: 'PodSetBusy', message: `no pawl worker has created ${missing} yet; see the leader's log`, object };
}
