// Names and marks of a declared cluster's objects. They are stored formats, and follow Strimzi's where clients see them.

export const LABELS = {
  cluster: 'pawl.dev/cluster',
  pool: 'pawl.dev/pool',
  broker: 'pawl.dev/broker',
  controller: 'pawl.dev/controller',
  /** On what belongs to one node: its id. */
  node: 'pawl.dev/node',
  /** On the Services and Ingresses of a listener: its name. */
  listener: 'pawl.dev/listener',
  /** On a pod that must not be evicted just now, although others may be. */
  unevictable: 'pawl.dev/unevictable',
} as const;

/** On a pod, what its process has loaded. In a PodSet, what a new one would. */
export const LOADED = {
  options: 'pawl.dev/options',
  certificate: 'pawl.dev/certificate',
  ca: 'pawl.dev/ca',
  /** Format 1 lacks it. */
  protocols: 'pawl.dev/protocols',
} as const;

/** The hash of what pawl last wrote, by which it notices a field that is no longer wanted. */
export const APPLIED = 'pawl.dev/applied';
/** On a PodSet's manifest of a node that runs on unchanged until it has handed over its replicas and its vote. */
export const LEAVING = 'pawl.dev/leaving';
export const DELETE_CLAIM = 'pawl.dev/delete-claim';

/** On the disruption budget: how many pods the documents allow to be unavailable. */
export const MAX_UNAVAILABLE = 'pawl.dev/max-unavailable';

export const PORTS = { controlPlane: 9090, replication: 9091 } as const;
export const CONTROL_PLANE = `CONTROLPLANE-${PORTS.controlPlane}`;
export const METRICS_PORT = 9404;

export const PATHS = { config: '/etc/pawl/config', tls: '/etc/pawl/tls', data: '/var/lib/kafka' } as const;

export function namesOf(cluster: string) {
  return {
    bootstrap: `${cluster}-kafka-bootstrap`,
    headless: `${cluster}-kafka-brokers`,
    budget: `${cluster}-kafka`,
    unevictableBudget: `${cluster}-kafka-unevictable`,
    networkPolicy: `${cluster}-network-policy-kafka`,
    ledger: `${cluster}-kafka-ledger`,
    requests: `pawl-requests-${cluster}`,
    ...caNamesOf(cluster),
    admin: `${cluster}-admin-certs`,
  };
}

/** The cluster CA signs the nodes and pawl, and the clients CA signs users. */
export type CaRole = 'cluster' | 'clients';

/** The key, in a broker's Secret, of the CAs that its listeners with mutual TLS trust. */
export const CLIENTS_CA = 'clients-ca.crt';

export function caNamesOf(cluster: string, role: CaRole = 'cluster') {
  const stem = `${cluster}-${role}-ca`;
  return { caKey: stem, caCertificate: `${stem}-cert`, caReplacement: `${stem}-replacement` };
}

export function hostOf(cluster: string, namespace: string, node: string): string {
  return `${node}.${namesOf(cluster).headless}.${namespace}.svc`;
}

/** The host at which clients begin. */
export function bootstrapOf(cluster: string, namespace: string): string {
  return `${namesOf(cluster).bootstrap}.${namespace}.svc`;
}

/** A listener's own Service, and its Ingress: a broker's, or without one the bootstrap's. */
export function serviceOf(cluster: string, listener: string, node?: { id: number; name: string }): string {
  return node ? node.name.replace(/\d+$/, `${listener}-${node.id}`) : `${cluster}-kafka-${listener}-bootstrap`;
}

/** Of a listener's port in a pod. */
export function portNameOf(listener: string): string {
  return `tcp-${listener}`.replace(/-(replication|ctrlplane)$/, '$1');
}

/** The stem of the keys, in a broker's Secret, of a listener's own certificate. */
export function listenerStem(listener: string): string {
  return `listener-${listener}`;
}

/** What Kafka calls a declared listener. */
export function listenerName({ name, port }: { name: string; port: number }): string {
  return `${name.toUpperCase()}-${port}`;
}

export function clusterSelector(cluster: string): string {
  return `${LABELS.cluster}=${cluster}`;
}

export function labelsOf(cluster: string, nodeId?: number): Record<string, string> {
  return {
    'app.kubernetes.io/name': 'kafka',
    'app.kubernetes.io/instance': cluster,
    'app.kubernetes.io/managed-by': 'pawl',
    [LABELS.cluster]: cluster,
    ...(nodeId !== undefined && { [LABELS.node]: String(nodeId) }),
  };
}
