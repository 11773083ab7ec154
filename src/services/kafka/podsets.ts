// A cluster that "kafka apply" made, as the target of a roll.
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import type { Content } from '../../kafka/declared/secrets.ts';
import { podSetMembers } from '../../kafka/declared/members.ts';
import { clusterSelector, LABELS, LEAVING, namesOf, PORTS } from '../../kafka/declared/names.ts';
import type { Member } from '../../kafka/members.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { readSecret } from '../secret.ts';
import { CREDENTIALS_MAX_AGE_MS, secureContext, securityOf } from './credentials.ts';
import { cached, type Source } from './target.ts';

/** Empty also where the CRD is missing. Without `cluster`, those of all clusters in the namespace. */
export async function readPodSets({ kube, namespace }: Namespaced, cluster?: string): Promise<PodSet[]> {
  try {
    const labelSelector = cluster === undefined ? LABELS.cluster : clusterSelector(cluster);
    return (await kube.resource(PodSet, namespace).list({ labelSelector })).items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

export async function readPods({ kube, namespace }: Namespaced, cluster: string): Promise<Pod[]> {
  return (await kube.resource(Pod, namespace).list({ labelSelector: clusterSelector(cluster) })).items;
}

/** `renewed` is what pawl's own Secret is about to hold, so that a plan can look inside although the present one has expired. */
export function podSetSource(place: Namespaced, cluster: string, renewed?: Content): Source {
  const { admin } = namesOf(cluster);
  const identity = cached(CREDENTIALS_MAX_AGE_MS, async () => {
    const secret = renewed ? undefined : await readSecret(place, admin);
    const [ca, cert, key] = ['ca.crt', 'tls.crt', 'tls.key'].map((each) => renewed?.[each] ?? secret?.need(each).text);
    return { context: secureContext({ ca, cert, key }, [admin]) };
  });
  return {
    async members() {
      const [sets, pods] = await Promise.all([readPodSets(place, cluster), readPods(place, cluster)]);
      const leaving = sets.flatMap(({ spec }) =>
        spec.pods.flatMap(({ metadata }) => (metadata.annotations[LEAVING] ? metadata.name : [])),
      );
      // The first few speak for the cluster, and a node that is to go may know only controllers that have gone.
      const rank = ({ name }: Member) => Number(leaving.includes(name));
      if (sets.length > 0) return podSetMembers(sets, pods).toSorted((a, b) => rank(a) - rank(b));
      throw new PawlError('NOT_FOUND', `someone deleted the PodSets of ${cluster}`, {
        nextStep: 'Apply the cluster again',
      });
    },
    async endpoints(pod) {
      const port = pod.metadata.labels[LABELS.broker] === 'true' ? PORTS.replication : PORTS.controlPlane;
      return [{ port, security: securityOf(await identity(), pod) }];
    },
  };
}
