// The listeners as the brokers have them. The ledger cannot tell, as it is written before any broker restarts.
import * as z from 'zod';
import { type KubeObject, listOf } from '../../clients/kube/meta.ts';
import { advertisedBy } from './addresses.ts';
import type { Marks } from './drafted.ts';
import { hashOf } from './hash.ts';
import type { Layout } from './layout.ts';
import type { Node } from './ledger.ts';
import { isOutside } from './listener-fields.ts';
import { LABELS, portNameOf } from './names.ts';
import { ofKind } from './of-kind.ts';
import type { PodPart } from './pod-part.ts';
import type { Listener } from './schema.ts';
import { authenticates } from './security-fields.ts';

const SERVED = 'pawl.dev/listeners';

/** Only a listener to the outside has a type and an address here. This is a stored format. */
const Served = z.object({
  type: z.string().optional(),
  host: z.string().optional(),
  port: z.int().optional(),
  authentication: z.string().optional(),
});
type Served = z.output<typeof Served>;

/** A PodSet keeps the specs of its pods as they were written. */
const Ports = z.object({
  containers: listOf(z.object({ ports: listOf(z.object({ name: z.string(), containerPort: z.number() })) })),
});

export interface Broker {
  readonly id: number;
  readonly labels: Readonly<Marks>;
  readonly annotations: Readonly<Marks>;
  /** By their names. */
  readonly ports: ReadonlyMap<string, Served & { readonly containerPort: number }>;
}

export function authenticationMarkOf(listener: Listener): string | undefined {
  return authenticates(listener) ? hashOf(listener.authentication) : undefined;
}

/** A listener that is inside and asks nobody who they are leaves no mark, so that such a pod keeps its revision. */
export function servedPart(layout: Layout, node: Node): PodPart {
  const entries = (node.broker ? layout.declaration.kafka.spec.kafka.listeners : [])
    .filter(({ type, authentication }) => isOutside(type) || authentication)
    .map((listener): [string, Served] => [
      portNameOf(listener.name),
      {
        ...(isOutside(listener.type) && { type: listener.type, ...advertisedBy(layout, listener, node) }),
        authentication: authenticationMarkOf(listener),
      },
    ]);
  return entries.length > 0 ? { annotations: { [SERVED]: JSON.stringify(Object.fromEntries(entries)) } } : {};
}

/** A manifest counts beside its pod, as a pod can be made from it at any moment. */
export function brokersIn(present: readonly KubeObject[]): Broker[] {
  return [...ofKind('Pod', present), ...ofKind('PodSet', present).flatMap(({ spec }) => spec.pods)]
    .filter(({ metadata }) => metadata.labels[LABELS.broker] === 'true')
    .map(({ metadata: { labels, annotations }, spec }) => {
      const served = servedIn(annotations);
      const ports = Ports.parse(spec)
        .containers.flatMap((container) => container.ports)
        .map(({ name, containerPort }) => [name, { ...served[name], containerPort }] as const);
      return { id: Number(labels[LABELS.node]), labels, annotations, ports: new Map(ports) };
    });
}

function servedIn(annotations: Readonly<Marks>): Record<string, Served> {
  try {
    return z.record(z.string(), Served).parse(JSON.parse(annotations[SERVED] ?? '{}'));
  } catch {
    return {};
  }
}
