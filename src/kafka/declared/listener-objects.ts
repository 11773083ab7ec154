// The Services and Ingresses of the listeners that have their own.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { overridesOf } from './addresses.ts';
import type { IngressDraft, ServiceDraft } from './drafted.ts';
import { hashOf } from './hash.ts';
import { isSameIp } from './hosts.ts';
import type { Node } from './ledger.ts';
import { LABELS, labelsOf, portNameOf, serviceOf } from './names.ts';
import { ofKind } from './of-kind.ts';
import type { Layout } from './layout.ts';
import type { Listener } from './schema.ts';
import { brokersIn } from './served.ts';

type ListenerDraft = ServiceDraft | IngressDraft;

/** The hash of the fields by which a cloud or a controller may decide who gets in, the source ranges aside. */
export const ACCESS = 'pawl.dev/access';

const SERVICE_TYPES = {
  internal: 'ClusterIP',
  'cluster-ip': 'ClusterIP',
  ingress: 'ClusterIP',
  nodeport: 'NodePort',
  loadbalancer: 'LoadBalancer',
} as const;

/** Kafka does not speak HTTP, so the controller must hand the TLS stream on as it is. */
const PASSTHROUGH = {
  'ingress.kubernetes.io/ssl-passthrough': 'true',
  'nginx.ingress.kubernetes.io/ssl-passthrough': 'true',
  'nginx.ingress.kubernetes.io/backend-protocol': 'HTTPS',
};

export function listenerObjectsOf({ declaration: { name: cluster, kafka }, nodes }: Layout): ListenerDraft[] {
  return kafka.spec.kafka.listeners
    .filter(({ type }) => type !== 'internal')
    .flatMap((listener) => [
      ...(listener.configuration?.createBootstrapService === false ? [] : objectsOf(cluster, listener)),
      ...nodes.filter(({ broker }) => broker).flatMap((node) => objectsOf(cluster, listener, node)),
    ]);
}

function objectsOf(cluster: string, listener: Listener, node?: Node): ListenerDraft[] {
  const { type, port, configuration = {} } = listener;
  const {
    host,
    nodePort,
    loadBalancerIP,
    externalIPs,
    labels = {},
    annotations: given = {},
  } = overridesOf(listener, node);
  const { class: className, externalTrafficPolicy, allocateLoadBalancerNodePorts } = configuration;
  const access = [labels, given, externalIPs, className, externalTrafficPolicy, allocateLoadBalancerNodePorts];
  const annotations = { ...given, [ACCESS]: hashOf(access) };
  const name = serviceOf(cluster, listener.name, node);
  // With a node's label, these would be taken for what is left of a former node.
  const metadata = { name, labels: { ...labelsOf(cluster), ...labels, [LABELS.listener]: listener.name }, annotations };
  const target = portNameOf(listener.name);
  const service: ListenerDraft = {
    kind: 'Service',
    metadata,
    spec: {
      type: SERVICE_TYPES[type],
      selector: {
        [LABELS.cluster]: cluster,
        ...(node ? { [LABELS.node]: String(node.id) } : { [LABELS.broker]: 'true' }),
      },
      // Kubernetes keeps a node port for as long as its port keeps its name.
      ports: [
        { name: type === 'nodeport' ? target : `tcp-${listener.name}-${port}`, port, targetPort: target, nodePort },
      ],
      loadBalancerIP,
      externalIPs,
      loadBalancerClass: type === 'loadbalancer' ? className : undefined,
      loadBalancerSourceRanges: configuration.loadBalancerSourceRanges,
      allocateLoadBalancerNodePorts,
      externalTrafficPolicy,
      ipFamilyPolicy: configuration.ipFamilyPolicy,
      ipFamilies: configuration.ipFamilies,
      // Kubernetes does not store false, which would then always differ.
      publishNotReadyAddresses: configuration.publishNotReadyAddresses || undefined,
    },
  };
  if (type !== 'ingress') return [service];
  const path = { path: '/', pathType: 'Prefix', backend: { service: { name, port: { number: port } } } };
  return [
    service,
    {
      kind: 'Ingress',
      metadata: { ...metadata, annotations: { ...PASSTHROUGH, ...annotations } },
      spec: {
        ingressClassName: className,
        tls: [{ hosts: [host] }],
        rules: [{ host, http: { paths: [path] } }],
      },
    },
  ];
}

/** Those of the drafts that are missing, or that no controller has given an address yet, or not the one that they ask for. */
export function withoutAddress(drafts: readonly ListenerDraft[], present: readonly KubeObject[]): ListenerDraft[] {
  const live = new Map(
    [...ofKind('Service', present), ...ofKind('Ingress', present)].map((each) => [refOf(each), each]),
  );
  return drafts.filter((draft) => {
    const addresses = live.get(refOf(draft))?.status.loadBalancer.ingress;
    const needsOne = draft.kind === 'Ingress' || (draft.kind === 'Service' && draft.spec.type === 'LoadBalancer');
    const asked = draft.kind === 'Service' ? draft.spec.loadBalancerIP : undefined;
    const ips = addresses?.flatMap(({ ip }) => ip || []) ?? [];
    if (asked && ips.length > 0 && !ips.some((ip) => isSameIp(ip, asked))) return true;
    return !addresses || (needsOne && !addresses.some(({ hostname, ip }) => hostname || ip));
  });
}

/** The objects of former listeners, and of former brokers. */
export function surplusListenerObjects(layout: Layout, present: readonly KubeObject[]): KubeObject[] {
  const wanted = new Set(listenerObjectsOf(layout).map(refOf));
  return present.filter(
    (object) =>
      ['Service', 'Ingress'].includes(object.kind) &&
      object.metadata.labels[LABELS.listener] !== undefined &&
      !wanted.has(refOf(object)),
  );
}

/** Surplus objects that lead nowhere now, and would lead to a declared listener from the first restart on. */
export function strayListenerObjects(layout: Layout, present: readonly KubeObject[]): KubeObject[] {
  const brokers = brokersIn(present);
  const coming = layout.declaration.kafka.spec.kafka.listeners.filter(
    ({ name }) => !brokers.some(({ ports }) => ports.has(portNameOf(name))),
  );
  return surplusListenerObjects(layout, present).filter(({ metadata }) =>
    coming.some(({ name }) => name === metadata.labels[LABELS.listener]),
  );
}
