import * as z from 'zod';
import { Condition, listOf, part, stringMap } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const apiVersion = 'v1';

export const Namespace = defineKind({ apiVersion, kind: 'Namespace', plural: 'namespaces', scope: 'Cluster' }, {});

export const ConfigMap = defineKind({ apiVersion, kind: 'ConfigMap', plural: 'configmaps' }, { data: stringMap });

export const Service = defineKind({ apiVersion, kind: 'Service', plural: 'services' }, { spec: part({}) });

const Container = z.looseObject({
  name: z.string(),
  ports: listOf(
    z.looseObject({ name: z.string().default(''), containerPort: z.number(), protocol: z.string().default('TCP') }),
  ),
});

const ContainerStatus = z.looseObject({
  name: z.string(),
  ready: z.boolean().default(false),
  restartCount: z.number().default(0),
  state: part({
    waiting: z.looseObject({ reason: z.string().default(''), message: z.string().default('') }).optional(),
  }),
});

export const Pod = defineKind(
  { apiVersion, kind: 'Pod', plural: 'pods' },
  {
    spec: part({ containers: listOf(Container) }),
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
  scheme.add(Namespace, ConfigMap, Service, Pod);
}
