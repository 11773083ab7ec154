import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { ConfigMap, Pod } from '../../clients/kube/apis/core-v1.ts';
import { CatalogSource } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { OperatorCondition } from '../../clients/kube/apis/operators-v2.ts';
import { Role, RoleBinding } from '../../clients/kube/apis/rbac-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { isOwnedBy, isTerminating, refOf } from '../../clients/kube/status.ts';
import type { Ref } from '../../olm/installed.ts';
import {
  CATALOG_LABEL,
  CONFIG_ANNOTATION,
  MANAGED_BY,
  PACKAGE_LABEL,
  PREVIOUS_CONFIG_ANNOTATION,
} from '../../olm/names.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { deleteIfSame } from '../delete.ts';
import type { Step } from '../step.ts';
import { HELPERS } from './catalog.ts';
import { readCsv } from './inventory.ts';

const MADE_FOR_A_CSV: readonly Kind[] = [Deployment, RoleBinding, Role];

/**
 * Removes catalog servers that the CatalogSource no longer points at, ours and operator-sdk's, and what
 * a reinstall orphaned and the new CSV did not take over.
 */
export async function prune(
  step: Step,
  args: { package: string; catalog: string; orphansOf: readonly Ref[] },
): Promise<Outcome> {
  const { kube, namespace } = step;
  const sources = kube.resource(CatalogSource, namespace);
  const source = await sources.get(args.catalog);
  const removed = await removeServers(
    step,
    args.package,
    ({ metadata }) => !source?.spec.address.startsWith(`${metadata.name}.`),
  );

  if (source?.spec.address.startsWith('pawl-')) {
    const isSdkPod = (pod: Pod) => pod.spec.containers.some(({ name }) => name === 'registry-grpc');
    removed.push(
      ...(await removeWhere(step, Pod, '!olm.catalogSource', (pod) => isOwnedBy(pod, source) && isSdkPod(pod))),
    );
    const isSdkContent = (map: KubeObject) => /-configmap-partition-\d+$/.test(map.metadata.name);
    removed.push(
      ...(await removeWhere(step, ConfigMap, '!olm.managed', (map) => isOwnedBy(map, source) && isSdkContent(map))),
    );
  }
  removed.push(
    ...(await removeOrphans(
      step,
      args.orphansOf.map(({ name }) => name),
    )),
  );
  const configs = [CONFIG_ANNOTATION, PREVIOUS_CONFIG_ANNOTATION].filter((key) => source?.metadata.annotations[key]);
  if (configs.length > 0)
    await sources.patch(args.catalog, {
      metadata: { annotations: Object.fromEntries(configs.map((key) => [key, null])) },
    });
  return removed.length > 0 ? { outcome: `deleted ${removed.join(', ')}` } : {};
}

/** Removes the operator and roles that these CSVs had, where no later CSV has taken them over. */
export async function removeOrphans(step: Step, csvs: readonly string[]): Promise<string[]> {
  if (csvs.length === 0) return [];
  const isOrphan = ({ metadata: { labels, ownerReferences } }: KubeObject) =>
    ownerReferences.length === 0 && csvs.includes(labels['olm.owner'] ?? '');
  // The roles that OLM copies here for another namespace's operator have no owner either.
  const ownerIsHere = `olm.owner.namespace=${step.namespace}`;
  const removed: string[] = [];
  for (const kind of MADE_FOR_A_CSV) removed.push(...(await removeWhere(step, kind, ownerIsHere, isOrphan)));
  return [...removed, ...(await removeConditions(step, csvs))];
}

/** One that stayed would speak for a later CSV of the same name. */
async function removeConditions(step: Step, csvs: readonly string[]): Promise<string[]> {
  const { namespace } = step.operation;
  const conditions = step.kube.resource(OperatorCondition, namespace);
  const removed: string[] = [];
  for (const name of csvs) {
    const [condition, csv] = await Promise.all([conditions.get(name), readCsv(step, name)]);
    if (!condition || csv) continue;
    try {
      await deleteIfSame(step, conditions, condition.metadata);
      removed.push(refOf(condition));
    } catch (error) {
      // The install stands by now, and must not fail for want of this right.
      if (!hasStatus(error, 403)) throw error;
    }
  }
  return removed;
}

/** The objects of all our catalog servers for the package. */
export async function findServers({ kube, operation }: Step, packageName: string): Promise<KubeObject[]> {
  const labelSelector = `${MANAGED_BY}=pawl,${PACKAGE_LABEL}=${packageName},${CATALOG_LABEL}`;
  const lists = await Promise.all(
    HELPERS.map((helper) => kube.resource(helper, operation.namespace).list({ labelSelector })),
  );
  return lists.flatMap(({ items }) => items).filter((object) => !isTerminating(object));
}

export async function removeServers(
  step: Step,
  packageName: string,
  isUnused: (object: KubeObject) => boolean,
): Promise<string[]> {
  const unused = (await findServers(step, packageName)).filter(isUnused);
  await Promise.all(
    unused.map((object) =>
      deleteIfSame(step, step.kube.resource(step.kube.scheme.kindOf(object), step.namespace), object.metadata),
    ),
  );
  return unused.map(refOf);
}

async function removeWhere<T extends KubeObject>(
  step: Step,
  kind: Kind<T>,
  labelSelector: string,
  isUnused: (object: T) => boolean,
): Promise<string[]> {
  const resource = step.kube.resource(kind, step.namespace);
  const unused = (await resource.list({ labelSelector })).items.filter(
    (object) => !isTerminating(object) && isUnused(object),
  );
  for (const { metadata } of unused) await deleteIfSame(step, resource, metadata);
  return unused.map(refOf);
}
