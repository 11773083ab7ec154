// Reads what OLM has in the operation's namespace.
import { Deployment, ReplicaSet } from '../../clients/kube/apis/apps-v1.ts';
import { CoreEvent, Pod } from '../../clients/kube/apis/core-v1.ts';
import { OperatorGroup } from '../../clients/kube/apis/operators-v1.ts';
import { CatalogSource, ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { formatSelector } from '../../clients/kube/selector.ts';
import { isOwnedBy, isReady } from '../../clients/kube/status.ts';
import type { Inventory } from '../../olm/installed.ts';
import { homeOf } from '../../olm/owners.ts';
import { currentWorkload, type Workload } from '../../olm/workload.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Place } from '../cluster-identity.ts';
import type { Step } from '../step.ts';

/** OLM copies a CSV into each namespace that its operator watches. */
export const ORIGINALS = { labelSelector: '!olm.copiedFrom' };

export async function readInventory({ kube, operation: { namespace } }: Place): Promise<Inventory> {
  const [subscriptions, csvs, catalogs] = await Promise.all([
    kube.resource(Subscription, namespace).list(),
    kube.resource(ClusterServiceVersion, namespace).list(ORIGINALS),
    kube.resource(CatalogSource, namespace).list(),
  ]);
  return { namespace, subscriptions: subscriptions.items, csvs: csvs.items, catalogs: catalogs.items };
}

/** Undefined also if only a copy of another namespace's CSV has the name. */
export async function readCsv({ kube, operation }: Place, name: string): Promise<ClusterServiceVersion | undefined> {
  const csv = await kube.resource(ClusterServiceVersion, operation.namespace).get(name);
  return csv && homeOf(csv) === operation.namespace ? csv : undefined;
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

/** A healthy pod has started by then, so only a longer wait is worth a look at its Events. */
const USUAL_START_MS = 3000;

/** The namespace's warnings about objects of one kind. They only add to a diagnosis, so they need not be readable. */
export async function readWarnings(step: Step, kind: string): Promise<CoreEvent[]> {
  if (step.spentMs < USUAL_START_MS) return [];
  try {
    const fieldSelector = `type=Warning,involvedObject.kind=${kind}`;
    return (await step.kube.resource(CoreEvent, step.namespace).list({ fieldSelector })).items;
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}

export async function readWorkload(step: Step, deployment: Deployment): Promise<Workload> {
  const { kube, namespace } = step;
  const own = { labelSelector: formatSelector(deployment.spec.selector) };
  const [replicaSets, pods] = await Promise.all([
    kube.resource(ReplicaSet, namespace).list(own),
    kube.resource(Pod, namespace).list(own),
  ]);
  const workload = currentWorkload(deployment, replicaSets.items, pods.items);
  return workload.pods.every(isReady) ? workload : { ...workload, warnings: await readWarnings(step, 'Pod') };
}

/** A Deployment that an earlier CSV left counts only once this one has taken it over. */
export async function readOperator(step: Step, csv: ClusterServiceVersion): Promise<Workload[]> {
  const { items } = await step.kube.resource(Deployment, step.namespace).list({ labelSelector: 'olm.owner' });
  return Promise.all(
    items.filter((deployment) => isOwnedBy(deployment, csv)).map((deployment) => readWorkload(step, deployment)),
  );
}
