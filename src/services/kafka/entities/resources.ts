// The KafkaTopic and KafkaUser resources of a cluster, for those who do not watch them.
import { TopicResource, UserResource } from '../../../clients/kube/apis/pawl-v1alpha1.ts';
import { hasStatus } from '../../../clients/kube/rest.ts';
import { CLUSTER_LABEL } from '../../../kafka/declared/declaration.ts';
import type { Namespaced } from '../../namespace.ts';

/** None where the CRD is missing. */
export async function readResources({ kube, namespace }: Namespaced, noun: 'topic' | 'user', cluster: string) {
  const resources = kube.resource(noun === 'topic' ? TopicResource : UserResource, namespace);
  try {
    return (await resources.list({ labelSelector: `${CLUSTER_LABEL}=${cluster}` })).items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}
