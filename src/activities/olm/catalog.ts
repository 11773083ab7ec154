import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { ConfigMap, Service } from '../../clients/kube/apis/core-v1.ts';
import { EndpointSlice } from '../../clients/kube/apis/discovery-v1.ts';
import { CatalogSource } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import type { Resource } from '../../clients/kube/resource.ts';
import type { Kind } from '../../clients/kube/scheme.ts';
import { isOwnedBy, isTerminating, refOf } from '../../clients/kube/status.ts';
import { isListening } from '../../clients/listening.ts';
import {
  type CatalogSpec,
  catalogConfigMap,
  catalogServer,
  catalogSource,
  PORT,
  type Pointer,
  pointerTo,
  renderCatalog,
  resourcesForQuota,
  serverName,
} from '../../olm/catalog.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { isDedicated } from '../../olm/installed.ts';
import { workloadTrouble } from '../../olm/workload.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Step } from '../step.ts';
import type { AccessRefs } from './access.ts';
import { waitOrFail } from './diagnose.ts';
import { readWorkload } from './inventory.ts';
import { reloadBundle } from './load.ts';
import { expectUnsuperseded, type Since } from './survey.ts';

/** The kinds that make up a catalog's server. */
export const HELPERS: readonly Kind[] = [ConfigMap, Service, Deployment];

/**
 * Serves the bundle and registers it with OLM. The CatalogSource points at the server only once that listens: OLM
 * backs off from a dead address, and meanwhile resolves nothing in the namespace. An earlier server stays.
 */
export async function createCatalog(
  step: Step,
  { catalog, access, since }: { catalog: CatalogSpec; access: AccessRefs; since: Since },
): Promise<{ outcome: string }> {
  await expectUnsuperseded(step, since, catalog);
  const pointer = pointerTo(catalog, step.namespace);
  await waitOrFail(step, async () => {
    const blocker = (await runServer(step, catalog, access)) ?? (await register(step, catalog, pointer));
    return blocker ? { blocker } : { done: undefined };
  });
  return {
    outcome: `${catalog.name} serves the bundle ${catalog.bundle.inline ? 'inline' : 'by digest'} at ${pointer.address}`,
  };
}

/** Points the CatalogSource back at a server that is still there. */
export async function restoreCatalog(
  step: Step,
  { catalog, pointer, since }: { catalog: string; pointer: Pointer; since: Since },
): Promise<{ outcome: string }> {
  await expectUnsuperseded(step, since);
  const sources = step.kube.resource(CatalogSource, step.namespace);
  await step.waitFor(async () => {
    const source = await sources.get(catalog);
    const blocker = source && connectionWait(await point(step, source, pointer), pointer.address);
    return blocker ? { blocker } : { done: undefined };
  });
  return { outcome: `${catalog} points at ${pointer.address}` };
}

export async function ensure<T extends KubeObject, Draft>(
  step: Step,
  resource: Resource<T, Draft>,
  name: string,
  draft: () => Draft | Promise<Draft>,
): Promise<T> {
  const found = await resource.get(name);
  if (found) return found;
  const object = await draft();
  await step.confirm();
  return resource.create(object);
}

/** Makes deleting `owner` delete the object. No pause or cancel stops this, or the object would be left without an owner. */
export async function adopt(resource: Resource<KubeObject, unknown>, name: string, owner: KubeObject): Promise<void> {
  const object = await resource.get(name);
  if (!object || isOwnedBy(object, owner)) return;
  const { apiVersion, kind, metadata } = owner;
  await resource.patch(name, {
    metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] },
  });
}

async function runServer(step: Step, catalog: CatalogSpec, access: AccessRefs): Promise<Symptom | undefined> {
  const { kube, namespace } = step;
  const name = serverName(catalog);
  const drafts = catalogServer(catalog);
  await ensure(step, kube.resource(ConfigMap, namespace), name, async () => {
    if (!catalog.saved)
      return catalogConfigMap(catalog, renderCatalog(await reloadBundle(step, catalog.bundle, access), catalog));
    throw new PawlError(
      'NOT_FOUND',
      `someone deleted the ConfigMap ${name}, in which ${catalog.bundle.csv} was saved`,
      {
        nextStep: 'Go back with "pawl run bundle-upgrade" and the previous image',
      },
    );
  });
  await ensure(step, kube.resource(Service, namespace), name, () => drafts.service);
  const deployment = await ensure(step, kube.resource(Deployment, namespace), name, () => drafts.deployment);
  if (!isTerminating(deployment) && (deployment.status.availableReplicas > 0 || (await answersAlready(step, name))))
    return undefined;
  const starting: Symptom = {
    reason: 'CatalogStarting',
    message: "the catalog's pod is not ready yet",
    object: refOf(deployment),
  };
  const trouble = workloadTrouble(await readWorkload(step, deployment));
  const resources = trouble?.reason === 'PodRefused' ? resourcesForQuota(trouble.message) : undefined;
  if (!resources) return trouble ?? starting;
  await step.confirm();
  await kube
    .resource(Deployment, namespace)
    .patch(name, [{ op: 'replace', path: '/spec/template/spec/containers/0/resources', value: resources }]);
  return starting;
}

/** A shortcut where pods are routable: opm mostly misses its first probe, and the next comes a second later. */
async function answersAlready({ kube, operation }: Step, service: string): Promise<boolean> {
  const { items } = await kube
    .resource(EndpointSlice, operation.namespace)
    .list({ labelSelector: `kubernetes.io/service-name=${service}` })
    .catch(() => ({ items: [] }));
  const [address] = items.flatMap(({ endpoints }) => endpoints).flatMap(({ addresses }) => addresses);
  return address !== undefined && isListening(address, PORT);
}

async function register(step: Step, catalog: CatalogSpec, pointer: Pointer): Promise<Symptom | undefined> {
  const { namespace } = step.operation;
  const found = await ensure(step, step.kube.resource(CatalogSource, namespace), catalog.name, () =>
    catalogSource(catalog, namespace),
  );
  // Other tools do not respect our lock.
  if (!isDedicated(found)) {
    throw new PawlError('CONFLICT', `someone else has created the CatalogSource ${catalog.name}`, {
      object: refOf(found),
      nextStep: 'Run the command again',
    });
  }
  const source = await point(step, found, pointer, catalog.serving.pullSecret);
  for (const helper of HELPERS) await adopt(step.kube.resource(helper, namespace), serverName(catalog), source);
  return connectionWait(source, pointer.address);
}

async function point(
  step: Step,
  source: CatalogSource,
  { address, annotations }: Pointer,
  pullSecret?: string,
): Promise<CatalogSource> {
  const secrets = [...new Set([...source.spec.secrets, pullSecret ?? ''])].filter(Boolean);
  if (source.spec.address === address && (!pullSecret || source.spec.secrets.includes(pullSecret))) return source;
  await step.confirm();
  // One that operator-sdk left half made has no type.
  const spec = { sourceType: 'grpc', address, image: null, secrets };
  return step.kube
    .resource(CatalogSource, step.namespace)
    .patch(source.metadata.name, { metadata: { annotations }, spec });
}

export function connectionWait(source: CatalogSource, address?: string): Symptom | undefined {
  const { connectionState } = source.status;
  const isCurrent = address === undefined || connectionState.address === address;
  if (isCurrent && connectionState.lastObservedState === 'READY') return undefined;
  const failing = isCurrent && connectionState.lastObservedState === 'TRANSIENT_FAILURE';
  const message = `OLM ${failing ? 'cannot connect' : 'has not yet connected'} to the catalog ${source.metadata.name}`;
  return { reason: 'CatalogConnecting', message, object: refOf(source) };
}
