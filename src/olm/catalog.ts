// The one-bundle catalog from which OLM installs.
import { createHash } from 'node:crypto';
import type { DeploymentDraft } from '../clients/kube/apis/apps-v1.ts';
import type { ConfigMapDraft, ServiceDraft } from '../clients/kube/apis/core-v1.ts';
import type { CatalogSourceDraft, SubscriptionDraft } from '../clients/kube/apis/operators-v1alpha1.ts';
import type { Bundle, BundleSummary } from './bundle.ts';
import {
  CATALOG_LABEL,
  CHANNEL,
  catalogSourceName,
  INDEX_IMAGE,
  INJECTED_BUNDLES,
  ownLabels,
  subscriptionName,
} from './names.ts';

export const DEFAULT_OPM_IMAGE = 'quay.io/operator-framework/opm:v1.73.0';

/** About 700 kB of manifests, once encoded. Above that a ConfigMap, and then the InstallPlan, would be too large. */
const MAX_INLINE_BYTES = 950_000;
/** The only port on which OLM's own NetworkPolicy lets it reach catalogs. */
const PORT = 50051;

export interface Catalog {
  readonly bundle: BundleSummary;
  /** File-based catalog blobs, as concatenated JSON. */
  readonly content: string;
}

/** Inline manifests spare OLM its unpack Job. A bundle that is too large for that is served by digest. */
export function renderCatalog({ properties, objects, ...bundle }: Bundle): Catalog {
  const render = (entry: object) =>
    [
      { schema: 'olm.package', name: bundle.package, defaultChannel: CHANNEL },
      { schema: 'olm.channel', package: bundle.package, name: CHANNEL, entries: [{ name: bundle.csv }] },
      { schema: 'olm.bundle', package: bundle.package, name: bundle.csv, ...entry },
    ]
      .map((blob) => JSON.stringify(blob))
      .join('\n');

  const embedded = objects.map((object) => ({
    type: 'olm.bundle.object',
    value: { data: Buffer.from(JSON.stringify(object)).toString('base64') },
  }));
  const whole = render({ image: '', properties: [...properties, ...embedded] });
  const inline = Buffer.byteLength(whole) <= MAX_INLINE_BYTES;
  return { bundle: { ...bundle, inline }, content: inline ? whole : render({ image: bundle.image, properties }) };
}

/**
 * The name of the catalog's ConfigMap, Deployment and Service. It changes with the content, because OLM caches
 * what it read from an address for half an hour.
 */
export function serverName(bundle: Pick<BundleSummary, 'package' | 'image'>, opmImage: string): string {
  const hash = createHash('sha256').update(`${bundle.image}\n${opmImage}`).digest('hex').slice(0, 10);
  return `pawl-${bundle.package.slice(0, 30).replace(/-+$/, '')}-${hash}`;
}

export function catalogServer(
  { bundle, content }: Catalog,
  opmImage: string,
): { configMap: ConfigMapDraft; service: ServiceDraft; deployment: DeploymentDraft } {
  const name = serverName(bundle, opmImage);
  const selector = { [CATALOG_LABEL]: name };
  const metadata = { name, labels: { ...ownLabels(bundle.package), ...selector } };
  const container = {
    name: 'opm',
    image: opmImage,
    imagePullPolicy: 'IfNotPresent',
    command: ['opm', 'serve', '/catalog', '--port', String(PORT), '--termination-log', '/dev/termination-log'],
    ports: [{ name: 'grpc', containerPort: PORT }],
    readinessProbe: { grpc: { port: PORT }, periodSeconds: 1, timeoutSeconds: 5 },
    resources: { requests: { cpu: '10m', memory: '50Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [
      // With subPath, opm does not also read the volume's hidden copies of the file.
      { name: 'catalog', mountPath: '/catalog/catalog.json', subPath: 'catalog.json' },
      { name: 'tmp', mountPath: '/tmp' },
    ],
  };
  const pod = {
    automountServiceAccountToken: false,
    // No runAsUser: OpenShift assigns one, and the opm image names its own.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    terminationGracePeriodSeconds: 1,
    containers: [container],
    volumes: [
      { name: 'catalog', configMap: { name } },
      { name: 'tmp', emptyDir: {} },
    ],
  };
  return {
    configMap: { metadata, data: { 'catalog.json': content } },
    service: { metadata, spec: { selector, ports: [{ name: 'grpc', port: PORT }] } },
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

export function catalogAddress(bundle: BundleSummary, opmImage: string, namespace: string): string {
  return `${serverName(bundle, opmImage)}.${namespace}.svc:${PORT}`;
}

export function catalogSource(bundle: BundleSummary, opmImage: string, namespace: string): CatalogSourceDraft {
  const annotations = {
    // operator-sdk would take a pinned opm for a SQLite index. Without the annotation it uses its own default.
    ...(opmImage !== DEFAULT_OPM_IMAGE && { [INDEX_IMAGE]: opmImage }),
    [INJECTED_BUNDLES]: JSON.stringify([{ imageTag: bundle.image, mode: 'semver' }]),
  };
  return {
    metadata: { name: catalogSourceName(bundle.package), labels: ownLabels(bundle.package), annotations },
    spec: {
      displayName: bundle.package,
      publisher: 'pawl',
      sourceType: 'grpc',
      address: catalogAddress(bundle, opmImage, namespace),
    },
  };
}

/** Manual, so that pawl sees the plan before OLM acts on it. */
export function subscription(bundle: BundleSummary, namespace: string): SubscriptionDraft {
  return {
    metadata: { name: subscriptionName(bundle.csv), labels: ownLabels(bundle.package) },
    spec: {
      name: bundle.package,
      channel: CHANNEL,
      startingCSV: bundle.csv,
      source: catalogSourceName(bundle.package),
      sourceNamespace: namespace,
      installPlanApproval: 'Manual',
    },
  };
}
