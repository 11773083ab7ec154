// What stays of a package after a cleanup or a rollback. Its components are noted beforehand, and looked up afterwards.
import { Operator } from '../../clients/kube/apis/operators-v1.ts';
import { type ClusterServiceVersion, InstallPlan, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hasStatus, ifAllowed } from '../../clients/kube/rest.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { type Component, distinct, keyOf } from '../../olm/orphans.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
/** The steps delete these, or say themselves why they stay. */
const PLANNED = ['ClusterServiceVersion', 'Subscription', 'InstallPlan'];

export function componentsIn(steps: InstallPlan['status']['plan']): Component[] {
  return steps.map(({ resource: { group, version, kind, name } }) => ({
    apiVersion: group ? `${group}/${version}` : version,
    // OLM has a kind of its own for the Secrets that a bundle holds.
    kind: kind === 'BundleSecret' ? 'Secret' : kind,
    name,
  }));
}

export function componentsInPlans(csvs: readonly ClusterServiceVersion[], plans: readonly InstallPlan[]): Component[] {
  const steps = plans.flatMap(({ status }) => status.plan);
  const own = steps.filter(({ resolving }) => csvs.some(({ metadata }) => metadata.name === resolving));
  return componentsIn(own).filter(({ kind }) => !PLANNED.includes(kind));
}

/** OLM keeps only a namespace's newest plans, so its Operator object, which lists all that it made, is asked too. */
export async function componentsOf(
  { kube, operation: { namespace } }: Step,
  packageName: string,
  csvs: readonly ClusterServiceVersion[],
  plans: readonly InstallPlan[],
): Promise<Component[]> {
  const name = `${packageName}.${namespace}`;
  const operator = await ifAllowed(kube.resource(Operator).get(name));
  const all: Component[] = [
    ...componentsInPlans(csvs, plans),
    ...(operator?.status.components.refs ?? []).map(({ apiVersion, kind, name }) => ({ apiVersion, kind, name })),
    ...csvs.flatMap(madeForWebhooks),
    { apiVersion: Operator.apiVersion, kind: Operator.kind, name },
  ];
  return distinct(all.filter(({ kind }) => !PLANNED.includes(kind)));
}

/** `restoredBy` names a Subscription whose present plan has put its own objects back, so that these are not left over. */
export async function findLeftovers(
  step: Step,
  { clusterObjects, restoredBy }: { clusterObjects: readonly Component[]; restoredBy?: string },
): Promise<Outcome & { left: string[] }> {
  const restored = restoredBy === undefined ? [] : (await componentsOfSubscription(step, restoredBy)).map(keyOf);
  return {
    left: await describeAll(
      step,
      clusterObjects.filter((each) => !restored.includes(keyOf(each))),
      isLeft,
    ),
  };
}

/** Before a cleanup. `known` has what it deletes or keeps on purpose, and OLM deletes what it has labelled as a CSV's. */
export function predictLeftovers(
  step: Step,
  components: readonly Component[],
  known: readonly string[],
): Promise<string[]> {
  const isKnown = (object: KubeObject) => known.some((line) => line.split(': ', 1)[0] === refOf(object));
  return describeAll(
    step,
    components,
    (object) => isLeft(object) && !isKnown(object) && !object.metadata.labels['olm.owner.namespace'],
  );
}

async function describeAll(
  { kube, operation }: Step,
  components: readonly Component[],
  stays: (object: KubeObject) => boolean,
): Promise<string[]> {
  const unknown = new Set<string>();
  const lookUp = async ({ apiVersion = RBAC, kind, name, namespace = operation.namespace }: Component) => {
    try {
      const object = await (await kube.anyResource(apiVersion, kind, namespace))?.get(name);
      return object && stays(object) ? [describe(object, operation.namespace)] : [];
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      unknown.add(kind.toLowerCase());
      return [];
    }
  };
  const found = await Promise.all(components.map(lookUp));
  const unread = [...unknown].toSorted().map((kind) => `${kind}/*: some may stay, which pawl may not read`);
  return [...new Set(found.flat()), ...unread];
}

async function componentsOfSubscription({ kube, operation: { namespace } }: Step, name: string): Promise<Component[]> {
  const reference = (await kube.resource(Subscription, namespace).get(name))?.status.installPlanRef;
  const plan = reference && (await kube.resource(InstallPlan, namespace).get(reference.name));
  return componentsIn(plan?.status.plan ?? []);
}

/** OLM gives these no owner once it has written them a second time, and lists them nowhere. */
function madeForWebhooks({ spec }: ClusterServiceVersion): Component[] {
  return spec.webhookdefinitions.flatMap(({ deploymentName }) => {
    const service = `${deploymentName.replaceAll('.', '-')}-service`;
    return [
      { apiVersion: 'v1', kind: 'Secret', name: `${service}-cert` },
      { kind: 'Role', name: `${service}-cert` },
      { kind: 'RoleBinding', name: `${service}-cert` },
      { kind: 'RoleBinding', name: `${service}-auth-reader`, namespace: 'kube-system' },
      { kind: 'ClusterRoleBinding', name: `${service}-system:auth-delegator` },
    ];
  });
}

/** An object that has an owner goes with that, or is someone else's. */
function isLeft(object: KubeObject): boolean {
  return !isTerminating(object) && object.metadata.ownerReferences.length === 0;
}

function describe(object: KubeObject, home: string): string {
  const { namespace } = object.metadata;
  const reasons: Readonly<Record<string, string>> = {
    Operator: "OLM's record of the install",
    CustomResourceDefinition: 'as the bundle made it',
    ClusterServiceVersion: 'a dependency, which others may use',
  };
  const where = namespace === home ? '' : `, in namespace ${namespace}`;
  return `${refOf(object)}: ${reasons[object.kind] ?? (namespace ? `it has no owner${where}` : 'shared across the cluster')}`;
}
