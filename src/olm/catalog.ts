// The one-bundle catalog from which OLM installs.
import { createHash } from 'node:crypto';
import type { DeploymentDraft } from '../clients/kube/apis/apps-v1.ts';
import type { ConfigMapDraft, ServiceDraft } from '../clients/kube/apis/core-v1.ts';
import type { CatalogSource, CatalogSourceDraft, SubscriptionDraft } from '../clients/kube/apis/operators-v1alpha1.ts';
import type { Bundle, BundleSummary } from './bundle.ts';
import { withConversion } from './conversion.ts';
import {
  CATALOG_LABEL,
  DIGEST_ANNOTATION,
  INDEX_IMAGE,
  INJECTED_BUNDLES,
  ownLabels,
  REGISTRY_POD,
  REPLACES_ANNOTATION,
} from './names.ts';
import { PROVENANCE } from './properties.ts';

export const DEFAULT_OPM_IMAGE = 'quay.io/operator-framework/opm:v1.73.0';

/** About 700 kB of manifests, once encoded. Above that a ConfigMap, and then the InstallPlan, would be too large. */
const MAX_INLINE_BYTES = 950_000;
/** The only port on which OLM's own NetworkPolicy lets it reach catalogs. */
export const PORT = 50051;

const REQUESTS = { cpu: '10m', memory: '50Mi' };
const LIMITS = { cpu: '200m', memory: '128Mi' };

/** How the catalog's pod runs. */
export interface Serving {
  readonly opmImage: string;
  readonly serviceAccount?: string;
  readonly pullSecret?: string;
  readonly pullPolicy?: string;
  /** Unset means yes, for the pods that pawl makes itself. */
  readonly restricted?: boolean;
}

/** Everything that decides a catalog but the manifests. */
export interface CatalogSpec {
  readonly name: string;
  readonly bundle: BundleSummary;
  readonly channel: string;
  readonly replaces?: string;
  readonly serving: Serving;
  /** Its content was put in its ConfigMap beforehand, and cannot be pulled again. */
  readonly saved?: boolean;
  /** CRDs that are left out, as the cluster has them already. */
  readonly omitted?: readonly string[];
}

/** Inline manifests spare OLM its unpack Job. A bundle that is too large for that is served by digest. */
export function summarise({ properties, objects, converted, ...summary }: Bundle): BundleSummary {
  const served = withConversion(objects, converted);
  const inline = Buffer.byteLength(JSON.stringify([...properties, ...embed(served)])) <= MAX_INLINE_BYTES;
  const hasPlaceholder = inline && served.some((object, index) => object !== objects[index]);
  return { ...summary, inline, ...(hasPlaceholder && { hasPlaceholder }) };
}

/** One entry, whatever the upgrade history, as concatenated JSON. OLM reads the CSV that it replaces from the cluster. */
export function renderCatalog(whole: Bundle, spec: CatalogSpec): string {
  const { bundle, channel, replaces } = spec;
  const { digest, image, source, inline } = bundle;
  const all = [
    ...whole.properties,
    { type: PROVENANCE, value: { digest, image, source } },
    ...(inline ? embed(servedObjects(whole, spec)) : []),
  ];
  return [
    { schema: 'olm.package', name: bundle.package, defaultChannel: channel },
    { schema: 'olm.channel', package: bundle.package, name: channel, entries: [{ name: bundle.csv, replaces }] },
    { schema: 'olm.bundle', package: bundle.package, name: bundle.csv, image: inline ? '' : image, properties: all },
  ]
    .map((blob) => JSON.stringify(blob))
    .join('\n');
}

/** The manifests as OLM will get them. Those of a bundle that is served by digest cannot be changed. */
export function servedObjects(
  { objects, converted }: Bundle,
  { bundle, omitted = [] }: Pick<CatalogSpec, 'bundle' | 'omitted'>,
): Bundle['objects'] {
  return bundle.inline ? withConversion(withoutCrds(objects, omitted), converted) : objects;
}

export function withoutCrds(objects: Bundle['objects'], names: readonly string[]): Bundle['objects'] {
  return objects.filter(({ kind, metadata }) => kind !== 'CustomResourceDefinition' || !names.includes(metadata.name));
}

function embed(objects: Bundle['objects']): Bundle['properties'] {
  return objects.map((object) => ({
    type: 'olm.bundle.object',
    value: { data: Buffer.from(JSON.stringify(object)).toString('base64') },
  }));
}

/**
 * The name of the catalog's ConfigMap, Deployment and Service. It changes with the content, because OLM caches
 * what it read from an address for half an hour.
 */
export function serverName({ bundle, channel, replaces, saved, omitted = [], serving }: CatalogSpec): string {
  const { opmImage, serviceAccount, pullSecret, pullPolicy, restricted } = serving;
  const content = [
    bundle.inline ? bundle.digest : bundle.image,
    channel,
    replaces,
    saved,
    ...omitted,
    ...(bundle.hasPlaceholder ? ['placeholder'] : []),
  ];
  const hash = createHash('sha256').update(
    JSON.stringify([content, opmImage, serviceAccount, pullSecret, pullPolicy, restricted]),
  );
  return `pawl-${bundle.package.slice(0, 30).replace(/-+$/, '')}-${hash.digest('hex').slice(0, 10)}`;
}

function serverMetadata(spec: CatalogSpec): { name: string; labels: Record<string, string> } {
  const name = serverName(spec);
  return { name, labels: { ...ownLabels(spec.bundle.package), [CATALOG_LABEL]: name } };
}

export function catalogConfigMap(spec: CatalogSpec, content: string): ConfigMapDraft {
  return { metadata: serverMetadata(spec), data: { 'catalog.json': content } };
}

export function catalogServer(spec: CatalogSpec): { service: ServiceDraft; deployment: DeploymentDraft } {
  const { opmImage, serviceAccount, pullSecret, pullPolicy = 'IfNotPresent', restricted = true } = spec.serving;
  const metadata = serverMetadata(spec);
  const { name } = metadata;
  const selector = { [CATALOG_LABEL]: name };
  const container = {
    name: 'opm',
    image: opmImage,
    imagePullPolicy: pullPolicy,
    command: ['opm', 'serve', '/catalog', '--port', String(PORT), '--termination-log', '/dev/termination-log'],
    ports: [{ name: 'grpc', containerPort: PORT }],
    readinessProbe: { grpc: { port: PORT }, periodSeconds: 1, timeoutSeconds: 5 },
    resources: { requests: REQUESTS },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [
      // With subPath, opm does not also read the volume's hidden copies of the file.
      { name: 'catalog', mountPath: '/catalog/catalog.json', subPath: 'catalog.json' },
      { name: 'tmp', mountPath: '/tmp' },
    ],
  };
  const pod = {
    serviceAccountName: serviceAccount,
    imagePullSecrets: pullSecret ? [{ name: pullSecret }] : undefined,
    automountServiceAccountToken: false,
    // No runAsUser: OpenShift assigns one, and the opm image names its own.
    securityContext: restricted ? { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } } : undefined,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    terminationGracePeriodSeconds: 1,
    containers: [container],
    volumes: [
      { name: 'catalog', configMap: { name } },
      { name: 'tmp', emptyDir: {} },
    ],
  };
  return {
    // Headless, as OLM's own are: a cluster address works only after kube-proxy's next pass, and a failed dial costs OLM a second.
    service: {
      metadata,
      spec: { clusterIP: 'None', selector, publishNotReadyAddresses: true, ports: [{ name: 'grpc', port: PORT }] },
    },
    deployment: {
      metadata,
      spec: {
        replicas: 1,
        selector: { matchLabels: selector },
        template: { metadata: { labels: metadata.labels }, spec: pod },
      },
    },
  };
}

/**
 * What to add to the catalog's container after the refusal `cause`, if a ResourceQuota demands it. Limits are not set
 * beforehand, as they would slow the start, and a LimitRange may have defaults and a maximum of its own.
 */
export function resourcesForQuota(cause: string): Record<'limits' | 'requests', Record<string, string>> | undefined {
  const demanded = /failed quota: .*must specify (.*)/.exec(cause)?.[1] ?? '';
  const limits = Object.entries(LIMITS).filter(([name]) => demanded.includes(`limits.${name}`));
  return limits.length > 0 ? { limits: Object.fromEntries(limits), requests: REQUESTS } : undefined;
}

export function catalogAddress(spec: CatalogSpec, namespace: string): string {
  return `${serverName(spec)}.${namespace}.svc:${PORT}`;
}

/** Where a CatalogSource points, and what it says of that. An annotation that is null must be absent. */
export interface Pointer {
  readonly address: string;
  readonly annotations: Readonly<Record<string, string | null>>;
}

export function pointerTo(spec: CatalogSpec, namespace: string): Pointer {
  const { bundle, serving, replaces } = spec;
  return {
    address: catalogAddress(spec, namespace),
    annotations: {
      // operator-sdk would take a pinned opm for a SQLite index. Without the annotation it uses its own default.
      [INDEX_IMAGE]: serving.opmImage === DEFAULT_OPM_IMAGE ? null : serving.opmImage,
      [INJECTED_BUNDLES]: bundle.image ? JSON.stringify([{ imageTag: bundle.image, mode: 'semver' }]) : null,
      // operator-sdk fails on the name of a pod that is gone.
      [REGISTRY_POD]: null,
      [DIGEST_ANNOTATION]: bundle.digest,
      [REPLACES_ANNOTATION]: replaces ?? null,
    },
  };
}

export function pointerOf({ metadata, spec }: CatalogSource): Pointer {
  const keys = [INDEX_IMAGE, INJECTED_BUNDLES, REGISTRY_POD, DIGEST_ANNOTATION, REPLACES_ANNOTATION];
  return {
    address: spec.address,
    annotations: Object.fromEntries(keys.map((key) => [key, metadata.annotations[key] ?? null])),
  };
}

export function catalogSource(spec: CatalogSpec, namespace: string): CatalogSourceDraft {
  const { address, annotations } = pointerTo(spec, namespace);
  const present = Object.entries(annotations).flatMap(([key, value]) =>
    value === null ? [] : [[key, value] as const],
  );
  // OLM hands the secrets to its unpack Job.
  const { pullSecret } = spec.serving;
  return {
    metadata: { name: spec.name, labels: ownLabels(spec.bundle.package), annotations: Object.fromEntries(present) },
    spec: {
      displayName: spec.bundle.package,
      publisher: 'pawl',
      sourceType: 'grpc',
      address,
      secrets: pullSecret ? [pullSecret] : [],
    },
  };
}

/** Manual, so that pawl sees the plan before OLM acts on it. */
export function subscription(
  name: string,
  { bundle, channel, name: source }: CatalogSpec,
  namespace: string,
  config?: unknown,
): SubscriptionDraft {
  return {
    metadata: { name, labels: ownLabels(bundle.package) },
    spec: {
      name: bundle.package,
      channel,
      startingCSV: bundle.csv,
      source,
      sourceNamespace: namespace,
      installPlanApproval: 'Manual',
      config,
    },
  };
}
