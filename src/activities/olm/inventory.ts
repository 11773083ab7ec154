// Reads what OLM has in the operation's namespace.
import { Deployment, ReplicaSet } from '../../clients/kube/apis/apps-v1.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { OperatorGroup } from '../../clients/kube/apis/operators-v1.ts';
import { CatalogSource, ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { formatSelector } from '../../clients/kube/selector.ts';
import { isOwnedBy } from '../../clients/kube/status.ts';
import type { Inventory } from '../../olm/installed.ts';
import { currentWorkload, type Workload } from '../../olm/workload.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Step } from '../step.ts';

/** OLM copies a CSV into each namespace that its operator watches. */
export const ORIGINALS = { labelSelector: '!olm.copiedFrom' };

export async function readInventory({ kube, operation: { namespace } }: Step): Promise<Inventory> {
  const [subscriptions, csvs, catalogs] = await Promise.all([
    kube.resource(Subscription, namespace).list(),
    kube.resource(ClusterServiceVersion, namespace).list(ORIGINALS),
    kube.resource(CatalogSource, namespace).list(),
  ]);
  return { namespace, subscriptions: subscriptions.items, csvs: csvs.items, catalogs: catalogs.items };
}

/** Also the check that the cluster has OLM. */
export async function readGroups({
  kube,
  operation,
}: Step): Promise<{ kind: typeof OperatorGroup; groups: OperatorGroup[] }> {
  const [kind, subscriptions] = await Promise.all([kube.discover(OperatorGroup), kube.discover(Subscription)]);
  if (!kind || !subscriptions) {
    throw new PawlError(
      'UNSUPPORTED',
      `OLM is not installed in context ${kube.context}: the cluster does not serve operators.coreos.com`,
      {
        nextStep: 'Install OLM (v0) first, for instance with "operator-sdk olm install"',
      },
    );
  }
  return { kind, groups: (await kube.resource(kind, operation.namespace).list()).items };
}

export async function readWorkload(
  { kube, operation: { namespace } }: Step,
  deployment: Deployment,
): Promise<Workload> {
  const own = { labelSelector: formatSelector(deployment.spec.selector) };
  const [replicaSets, pods] = await Promise.all([
    kube.resource(ReplicaSet, namespace).list(own),
    kube.resource(Pod, namespace).list(own),
  ]);
  return currentWorkload(deployment, replicaSets.items, pods.items);
}

/** A Deployment that an earlier CSV left counts only once this one has taken it over. */
export async function readOperator(step: Step, csv: ClusterServiceVersion): Promise<Workload[]> {
  const { items } = await step.kube.resource(Deployment, step.operation.namespace).list({ labelSelector: 'olm.owner' });
  return Promise.all(
    items.filter((deployment) => isOwnedBy(deployment, csv)).map((deployment) => readWorkload(step, deployment)),
  );
}
