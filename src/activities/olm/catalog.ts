import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { ConfigMap, Service } from '../../clients/kube/apis/core-v1.ts';
import { CatalogSource } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import type { Resource } from '../../clients/kube/resource.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { type Catalog, catalogAddress, catalogServer, catalogSource, serverName } from '../../olm/catalog.ts';
import { catalogSourceName, MANAGED_BY, PACKAGE_LABEL } from '../../olm/names.ts';
import type { Blocker } from '../../operation/progress.ts';
import type { Look, Step } from '../step.ts';
import { type BundleSource, pullCatalog } from './load.ts';
import { findPodTrouble } from './pods.ts';
import { expectRoom } from './preflight.ts';

const HELPERS: readonly Kind[] = [ConfigMap, Service, Deployment];

/**
 * Serves the bundle and registers it with OLM. The CatalogSource comes only once its server listens: OLM backs off
 * from a dead address, and meanwhile resolves nothing in the namespace.
 */
export async function createCatalog(
  step: Step,
  { opmImage, ...source }: BundleSource & { opmImage: string },
): Promise<{ outcome: string }> {
  const catalog = await pullCatalog(source);
  const { bundle } = catalog;
  const address = catalogAddress(bundle, opmImage, step.operation.namespace);

  await step.waitFor(async (): Promise<Look<undefined>> => {
    const blocker = (await runServer(step, catalog, opmImage)) ?? (await register(step, bundle, opmImage));
    return blocker ? { blocker } : { done: undefined };
  });
  return {
    outcome: `${catalogSourceName(bundle.package)} serves the bundle ${bundle.inline ? 'inline' : 'by digest'} at ${address}`,
  };
}

async function runServer(step: Step, catalog: Catalog, opmImage: string): Promise<Blocker | undefined> {
  const { kube, operation } = step;
  const name = serverName(catalog.bundle, opmImage);
  const drafts = catalogServer(catalog, opmImage);
  const ensure = async <T extends KubeObject, Draft>(resource: Resource<T, Draft>, draft: Draft): Promise<T> => {
    const found = await resource.get(name);
    if (found) return found;
    await step.confirm();
    return resource.create(draft);
  };

  await ensure(kube.resource(ConfigMap, operation.namespace), drafts.configMap);
  await ensure(kube.resource(Service, operation.namespace), drafts.service);
  const deployment = await ensure(kube.resource(Deployment, operation.namespace), drafts.deployment);
  if (deployment.status.availableReplicas > 0 && !isTerminating(deployment)) return undefined;
  const starting = {
    reason: 'CatalogStarting',
    message: "the catalog's pod is not ready yet",
    object: refOf(deployment),
  };
  return (await findPodTrouble(step, [deployment])) ?? starting;
}

async function register(step: Step, bundle: BundleSummary, opmImage: string): Promise<Blocker | undefined> {
  const { namespace } = step.operation;
  const sources = step.kube.resource(CatalogSource, namespace);
  const draft = catalogSource(bundle, opmImage, namespace);
  const address = catalogAddress(bundle, opmImage, namespace);

  let source = await sources.get(draft.metadata.name);
  if (source?.spec.address !== address) {
    // Only one that an unfinished run of ours left may be pointed elsewhere.
    if (source) await expectRoom(step, bundle);
    await step.confirm();
    source = await (source ? sources.apply(draft) : sources.create(draft));
  }
  await adoptHelpers(step, source, bundle, serverName(bundle, opmImage));

  const { connectionState } = source.status;
  if (connectionState.address === address && connectionState.lastObservedState === 'READY') return undefined;
  const failing = connectionState.lastObservedState === 'TRANSIENT_FAILURE';
  const message = failing
    ? `OLM cannot connect to the catalog at ${address}`
    : 'OLM has not connected to the catalog yet';
  return { reason: 'CatalogConnecting', message, object: refOf(source) };
}

/** Makes deleting the CatalogSource delete its server, and removes servers that unfinished runs left. */
async function adoptHelpers(step: Step, source: CatalogSource, bundle: BundleSummary, current: string): Promise<void> {
  const {
    apiVersion,
    kind,
    metadata: { name, uid },
  } = source;
  const labelSelector = `${MANAGED_BY}=pawl,${PACKAGE_LABEL}=${bundle.package}`;
  for (const helper of HELPERS) {
    const resource = step.kube.resource(helper, step.operation.namespace);
    for (const { metadata } of (await resource.list({ labelSelector })).items) {
      if (metadata.name !== current) {
        await resource.delete(metadata.name, { preconditions: { uid: metadata.uid } });
      } else if (!metadata.ownerReferences.some((owner) => owner.uid === uid)) {
        await resource.patch(metadata.name, { metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] } });
      }
    }
  }
}
