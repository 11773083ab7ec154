import * as z from 'zod';
import { Condition, listOf, part, stringMap } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const apiVersion = 'v1';

export const Namespace = defineKind({ apiVersion, kind: 'Namespace', plural: 'namespaces', scope: 'Cluster' }, {});

export const ConfigMap = defineKind(
  { apiVersion, kind: 'ConfigMap', plural: 'configmaps' },
  { data: stringMap, binaryData: stringMap },
);

/** Values are in base64. */
export const Secret = defineKind({ apiVersion, kind: 'Secret', plural: 'secrets' }, { data: stringMap });

/** The status of a Service or of an Ingress. */
export const BalancerStatus = part({
  loadBalancer: part({
    ingress: listOf(z.looseObject({ hostname: z.string().optional(), ip: z.string().optional() })),
  }),
});

const ServicePort = z.looseObject({ name: z.string().default(''), port: z.number(), nodePort: z.number().optional() });

export const Service = defineKind(
  { apiVersion, kind: 'Service', plural: 'services' },
  {
    spec: part({
      type: z.string().optional(),
      ports: listOf(ServicePort),
      loadBalancerSourceRanges: z.array(z.string()).optional(),
    }),
    status: BalancerStatus,
  },
);

export const Node = defineKind(
  { apiVersion, kind: 'Node', plural: 'nodes', scope: 'Cluster' },
  { status: part({ addresses: listOf(z.looseObject({ type: z.string(), address: z.string() })) }) },
);

export const PersistentVolumeClaim = defineKind(
  { apiVersion, kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' },
  {
    spec: part({
      resources: part({ requests: stringMap }),
      storageClassName: z.string().optional(),
      volumeName: z.string().optional(),
    }),
    status: part({ phase: z.string().default(''), capacity: stringMap, conditions: listOf(Condition) }),
  },
);

export const PersistentVolume = defineKind(
  { apiVersion, kind: 'PersistentVolume', plural: 'persistentvolumes', scope: 'Cluster' },
  {
    spec: part({
      persistentVolumeReclaimPolicy: z.string().default('Retain'),
      claimRef: part({ uid: z.string().optional() }),
    }),
  },
);

/** A ConfigMap or Secret that a pod reads: whole, or the keys in `key` or `items`. */
const Source = z
  .looseObject({
    name: z.string().optional(),
    secretName: z.string().optional(),
    key: z.string().optional(),
    items: listOf(z.looseObject({ key: z.string() })),
  })
  .optional();

const Container = z.looseObject({
  name: z.string(),
  image: z.string().default(''),
  ports: listOf(
    z.looseObject({ name: z.string().default(''), containerPort: z.number(), protocol: z.string().default('TCP') }),
  ),
  env: listOf(
    z.looseObject({
      name: z.string().default(''),
      value: z.string().optional(),
      valueFrom: z.looseObject({ configMapKeyRef: Source, secretKeyRef: Source }).optional(),
    }),
  ),
  envFrom: listOf(z.looseObject({ configMapRef: Source, secretRef: Source })),
  volumeMounts: listOf(z.looseObject({ name: z.string(), mountPath: z.string() })),
});

const Volume = z.looseObject({
  name: z.string(),
  configMap: Source,
  secret: Source,
  projected: z.looseObject({ sources: listOf(z.looseObject({ configMap: Source, secret: Source })) }).optional(),
  persistentVolumeClaim: z.looseObject({ claimName: z.string() }).optional(),
});

export const PodSpec = part({
  nodeName: z.string().optional(),
  hostname: z.string().optional(),
  subdomain: z.string().optional(),
  initContainers: listOf(Container),
  containers: listOf(Container),
  volumes: listOf(Volume),
});

const ContainerState = part({
  running: z.looseObject({}).optional(),
  waiting: z.looseObject({ reason: z.string().default(''), message: z.string().default('') }).optional(),
  terminated: z.looseObject({ reason: z.string().default(''), exitCode: z.number() }).optional(),
});

const ContainerStatus = z.looseObject({
  name: z.string(),
  image: z.string().default(''),
  ready: z.boolean().default(false),
  restartCount: z.number().default(0),
  state: ContainerState,
  lastState: ContainerState,
});

export const Pod = defineKind(
  { apiVersion, kind: 'Pod', plural: 'pods' },
  {
    spec: PodSpec,
    status: part({
      phase: z.string().default(''),
      podIP: z.string().optional(),
      conditions: listOf(Condition),
      initContainerStatuses: listOf(ContainerStatus),
      containerStatuses: listOf(ContainerStatus),
    }),
  },
);

/** The view and admin roles of Kubernetes may list Events in this API group, and in older releases not in the newer one. */
export const CoreEvent = defineKind(
  { apiVersion, kind: 'Event', plural: 'events' },
  {
    involvedObject: part({ name: z.string().default(''), uid: z.string().default('') }),
    reason: z.string().default(''),
    message: z.string().default(''),
    lastTimestamp: z.string().nullish(),
  },
);

export type ConfigMap = ObjectOf<typeof ConfigMap>;
export type CoreEvent = ObjectOf<typeof CoreEvent>;
export type Node = ObjectOf<typeof Node>;
export type Service = ObjectOf<typeof Service>;
export type Pod = ObjectOf<typeof Pod>;
export type PodSpec = z.output<typeof PodSpec>;
export type PersistentVolumeClaim = ObjectOf<typeof PersistentVolumeClaim>;
export type Secret = ObjectOf<typeof Secret>;
export type ConfigMapDraft = DraftOf<typeof ConfigMap>;
export type ServiceDraft = DraftOf<typeof Service>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(Namespace, Node, ConfigMap, Secret, Service, PersistentVolume, PersistentVolumeClaim, Pod, CoreEvent);
}
