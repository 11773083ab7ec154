// The pods of pawl's own PodSets, and the reasons to restart them.
import * as z from 'zod';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodManifest, PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { REVISION } from '../../clients/kube/meta.ts';
import { type Finding, isReady, refOf } from '../../clients/kube/status.ts';
import { failureOf, isOutdated, type Member } from '../members.ts';
import { LABELS, LOADED } from './names.ts';
import type { PodSetDraft } from './objects.ts';
import { changedOptions, type Options } from './options.ts';

export function optionsOf({ metadata }: Pod | PodManifest): Options {
  try {
    return z.record(z.string(), z.string()).parse(JSON.parse(metadata.annotations[LOADED.options] ?? ''));
  } catch {
    return {};
  }
}

/** `live` names options that are about to be changed without a restart. */
export function podSetMembers(
  sets: readonly (PodSet | PodSetDraft)[],
  pods: readonly Pod[],
  live: readonly string[] = [],
): Member[] {
  const byName = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  return sets.flatMap((set) =>
    set.spec.pods.map((manifest) => {
      const { name, annotations } = manifest.metadata;
      const pod = byName.get(name);
      const differs = (key: string) => pod !== undefined && pod.metadata.annotations[key] !== annotations[key];
      const options = pod
        ? changedOptions(optionsOf(pod), optionsOf(manifest)).filter((each) => !live.includes(each))
        : [];
      const changes = [
        ...(options.length > 0 ? [`configuration changed (${options.join(', ')})`] : []),
        ...(differs(LOADED.certificate) ? ['certificate changed'] : []),
        ...(differs(LOADED.ca) ? ['cluster CA changed'] : []),
      ];
      const owner = { apiVersion: 'pawl.dev/v1alpha1', kind: 'PodSet', name: set.metadata.name, uid: '' };
      return {
        name,
        pod,
        owner,
        template: annotations,
        oldRevision: differs(REVISION),
        changes,
        obstacle: 'status' in set ? obstacleIn(set, pod ? undefined : name) : undefined,
      };
    }),
  );
}

/**
 * Pods that fail to start and would come back different, while the quorum is down anyway. No one of them could rejoin
 * by itself, so a roll would wait for ever at the first.
 */
export function stillborn(members: readonly Member[]): Member[] {
  const controllers = members.filter(({ pod }) => pod?.metadata.labels[LABELS.controller] === 'true');
  const hasQuorum = 2 * controllers.filter(({ pod }) => pod && isReady(pod)).length > controllers.length;
  return hasQuorum
    ? []
    : members.filter((member) => member.pod && !isReady(member.pod) && failureOf(member.pod) && isOutdated(member));
}

function obstacleIn(set: PodSet, missing: string | undefined): Finding | undefined {
  const [[problem], object] = [set.status.conditions, refOf(set)];
  if (set.status.observedGeneration < set.metadata.generation)
    return {
      reason: 'PodSetBusy',
      message: `no pawl worker has acted on ${object} yet, so its pods are not created`,
      object,
    };
  if (problem) return { reason: 'PodRefused', message: `${object} cannot keep its pods: ${problem.message}`, object };
  if (missing === undefined) return undefined;
  return { reason: 'PodSetBusy', message: `no pawl worker has created ${missing} yet; see the leader's log`, object };
}
