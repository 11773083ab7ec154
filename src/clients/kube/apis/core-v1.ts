import * as z from 'zod';
import { Condition, listOf, part, stringMap } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const apiVersion = 'v1';

export const Namespace = defineKind({ apiVersion, kind: 'Namespace', plural: 'namespaces', scope: 'Cluster' }, {});

export const ConfigMap = defineKind({ apiVersion, kind: 'ConfigMap', plural: 'configmaps' }, { data: stringMap });

/** Values are in base64. */
export const Secret = defineKind({ apiVersion, kind: 'Secret', plural: 'secrets' }, { data: stringMap });

export const Service = defineKind({ apiVersion, kind: 'Service', plural: 'services' }, { spec: part({}) });

const Container = z.looseObject({
  name: z.string(),
  image: z.string().default(''),
  ports: listOf(
    z.looseObject({ name: z.string().default(''), containerPort: z.number(), protocol: z.string().default('TCP') }),
  ),
});

const ContainerState = part({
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
    spec: part({ initContainers: listOf(Container), containers: listOf(Container) }),
    status: part({
      podIP: z.string().optional(),
      conditions: listOf(Condition),
      initContainerStatuses: listOf(ContainerStatus),
      containerStatuses: listOf(ContainerStatus),
    }),
  },
);

export type Pod = ObjectOf<typeof Pod>;
export type ConfigMapDraft = DraftOf<typeof ConfigMap>;
export type ServiceDraft = DraftOf<typeof Service>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(Namespace, ConfigMap, Secret, Service, Pod);
}
