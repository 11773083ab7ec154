// Keeps an operation on the cluster where it began, whatever its context comes to name.
import { ConfigMap } from '../clients/kube/apis/core-v1.ts';
import type { OperationContext } from '../operations/progress.ts';
import type { Namespaced } from '../services/namespace.ts';
import { ClusterMoved } from './faults.ts';

/** An operation and its cluster, for reading that needs no activity. */
export interface Place extends Namespaced {
  readonly operation: OperationContext;
}

/** The UID of a ConfigMap that Kubernetes puts in every namespace, so that reading it needs no right beyond that. */
export async function identityOf({ kube, operation }: Place): Promise<string | undefined> {
  return (await kube.resource(ConfigMap, operation.namespace).get('kube-root-ca.crt'))?.metadata.uid;
}

/** Replicas may reach one cluster at different addresses, so another address passes if it shows the same `identity`. */
export async function expectSameCluster(place: Place, identity: string | undefined): Promise<void> {
  const { context, server } = place.operation;
  if (server === undefined || server === place.kube.server) return;
  if (identity !== undefined && identity === (await identityOf(place))) return;
  throw new ClusterMoved(`the operation began on ${server}, but context ${context} now leads to ${place.kube.server}`);
}
