// Answers the call for a Kafka cluster's status, which is no operation and so has no step to word its failures.
import { classify } from '../activities/faults.ts';
import type { Clusters } from '../clients/kube/clientset.ts';
import { findKubeconfigs } from '../clients/kube/kubeconfig.ts';
import { PawlError } from '../operations/failure.ts';
import type { KafkaStatus, KafkaStatusRequest, Work } from '../operations/kafka-status.ts';
import { readStatus } from '../services/kafka/status.ts';
import { createClusters } from './clusters.ts';

export function localClusters(kubeconfig: string | undefined): Clusters {
  return createClusters(findKubeconfigs(kubeconfig));
}

export async function kafkaStatus(
  clusters: Clusters,
  request: KafkaStatusRequest & { context: string; namespace: string },
  unfinished: readonly Work[],
): Promise<KafkaStatus> {
  try {
    return await readStatus({ kube: clusters(request.context), namespace: request.namespace }, request, unfinished);
  } catch (error) {
    const { failure } = classify(error, { failFast: true });
    throw new PawlError(failure.type, failure.message, failure);
  }
}
