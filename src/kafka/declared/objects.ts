// The objects of a declared cluster, Secrets aside, in the order in which they must be written.
import type { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { budgetSelector } from './budget.ts';
import type { Drafted, IngressDraft, Marks, PolicyDraft, ServiceDraft, ServicePort } from './drafted.ts';
import { hashOf } from './hash.ts';
import type { Layout } from './layout.ts';
import { type Ledger, type Node, volumesOf } from './ledger.ts';
import { listenerObjectsOf } from './listener-objects.ts';
import { loggingFiles } from './logging.ts';
import { RULES_FILE, readsRules } from './metrics.ts';
import { APPLIED, DELETE_CLAIM, LABELS, labelsOf, MAX_UNAVAILABLE, namesOf, PORTS, portNameOf } from './names.ts';
import { formerRulesInUse, networkPolicyOf } from './network-policy.ts';
import { ofKind } from './of-kind.ts';
import { formatProperties, optionsFor } from './options.ts';
import { withoutPodOptions } from './pod-options.ts';
import { claimName, podOf } from './pod.ts';
import { ownProperties, withKeystoreFiles } from './properties.ts';
import { formatFiles } from './quorum-options.ts';
import type { Declaration } from './schema.ts';
import { type Stamps, stampsOf } from './secrets.ts';
import { TUNING } from './tuning.ts';

export type ClaimDraft = Drafted<'PersistentVolumeClaim'> & {
  readonly spec: {
    readonly storageClassName?: string;
    readonly resources: { readonly requests: { readonly storage: string } };
  };
};
export type PodSetDraft = Drafted<'PodSet'> & Pick<PodSet, 'spec'>;
export type Draft =
  | ClaimDraft
  | PodSetDraft
  | (Drafted<'ConfigMap'> & { readonly data: Marks })
  | ServiceDraft
  | PolicyDraft
  | IngressDraft
  | (Drafted<'PodDisruptionBudget'> & { readonly spec: { readonly selector: object; readonly minAvailable?: number } });

export function draftsOf(layout: Layout, ledger: Ledger, stampsFor: (node: Node) => Stamps): Draft[] {
  const { declaration, nodes } = layout;
  const { name: cluster, kafka, pools } = declaration;
  const { config, template } = kafka.spec.kafka;
  const names = namesOf(cluster);
  const selector = { [LABELS.cluster]: cluster };
  const metadata = (name: string, nodeId?: number) => ({ name, labels: labelsOf(cluster, nodeId), annotations: {} });
  const handedOn = (field: 'labels' | 'annotations', ...documents: { metadata: Record<typeof field, Marks> }[]) =>
    Object.fromEntries(
      documents
        .flatMap((each) => Object.entries(each.metadata[field]))
        .filter(([key]) => !key.startsWith('strimzi.io/')),
    );
  const rules = layout.files?.metricsConfig;
  const files = { ...loggingFiles(layout), ...(rules !== undefined && { [RULES_FILE]: rules.trim() ? rules : '{}' }) };

  const drafts: Draft[] = [
    ...nodes.map(
      (node): Draft => ({
        kind: 'ConfigMap',
        metadata: metadata(node.name, node.id),
        data: {
          'server.properties': formatProperties({
            ...withKeystoreFiles(layout, withoutPodOptions(ownProperties(layout, node))),
            ...optionsFor({ ...TUNING, ...config }, node),
          }),
          ...formatFiles(layout, node, ledger),
          ...files,
        },
      }),
    ),
    ...nodes.flatMap((node) => claimsOf(cluster, node)),
    {
      kind: 'PodDisruptionBudget',
      metadata: {
        ...metadata(names.budget),
        annotations: {
          [MAX_UNAVAILABLE]: String(template?.podDisruptionBudget?.maxUnavailable ?? 1),
          // A change of size has the budget written, and so closed, before the pods change.
          'pawl.dev/nodes': String(nodes.length),
        },
      },
      // How many pods must stay follows Kafka's state, and so is no part of what is declared.
      spec: { selector: budgetSelector(cluster) },
    },
    ...pools.map(
      (pool): Draft => ({
        kind: 'PodSet',
        metadata: {
          name: `${cluster}-${pool.metadata.name}`,
          labels: { ...handedOn('labels', kafka, pool), ...labelsOf(cluster), [LABELS.pool]: pool.metadata.name },
          annotations: handedOn('annotations', kafka, pool),
        },
        spec: {
          selector: { matchLabels: { ...selector, [LABELS.pool]: pool.metadata.name } },
          pods: nodes.filter((node) => node.pool === pool).map((node) => podOf(layout, node, stampsFor(node))),
        },
      }),
    ),
  ];
  return [...networkOf(layout), ...drafts.map(withHash)];
}

/** What leads clients to the nodes, or keeps them away. */
export function networkOf(layout: Layout): Draft[] {
  const { declaration } = layout;
  return [...servicesOf(declaration), ...exposingObjectsOf(layout), withHash(networkPolicyOf(declaration))];
}

export function exposingObjectsOf(layout: Layout): Draft[] {
  return listenerObjectsOf(layout).map(withHash);
}

function servicesOf({ name: cluster, kafka }: Declaration): Draft[] {
  const [names, selector, { listeners }] = [namesOf(cluster), { [LABELS.cluster]: cluster }, kafka.spec.kafka];
  const metadata = (name: string) => ({ name, labels: labelsOf(cluster), annotations: {} });
  const clientPorts = listeners.map(({ name, port }) => ({ name: `tcp-${name}-${port}`, port }));
  const innerPorts = Object.entries(PORTS).map(([name, port]) => ({ name: `tcp-${name.toLowerCase()}`, port }));
  const services: Draft[] = [
    {
      kind: 'Service',
      metadata: metadata(names.headless),
      spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector, ports: [...innerPorts, ...clientPorts] },
    },
    {
      kind: 'Service',
      metadata: metadata(names.bootstrap),
      spec: { selector: { ...selector, [LABELS.broker]: 'true' }, ports: clientPorts },
    },
  ];
  return services.map(withHash);
}

function portsOfBrokers(present: readonly KubeObject[], listener?: string): number[][] {
  return ofKind('Pod', present)
    .filter(({ metadata }) => metadata.labels[LABELS.broker] === 'true')
    .map(({ spec }) =>
      spec.containers
        .flatMap(({ ports }) => ports)
        .filter(({ name }) => listener === undefined || name === portNameOf(listener))
        .map(({ containerPort }) => containerPort),
    );
}

/** The ports of a Service that are no longer declared, and on which some broker still listens. */
export function formerPortsInUse(draft: Draft, present: readonly KubeObject[]): ServicePort[] {
  // Clients of a node port do not see the listener's number.
  if (draft.kind !== 'Service' || draft.spec.type === 'NodePort') return [];
  const live = ofKind('Service', present).find(({ metadata }) => metadata.name === draft.metadata.name);
  const isServed = (port: number) =>
    portsOfBrokers(present, draft.metadata.labels[LABELS.listener]).flat().includes(port);
  return (live?.spec.ports ?? [])
    .filter(({ port }) => !draft.spec.ports.some((each) => each.port === port) && isServed(port))
    .map(({ name, port }) => ({ name, port }));
}

/** Clients of a listener that is no longer declared must reach the brokers that have not restarted yet. */
export function withPortsInUse(drafts: readonly Draft[], present: readonly KubeObject[]): Draft[] {
  const brokers = portsOfBrokers(present);
  return drafts.map((draft) => {
    if (draft.kind === 'NetworkPolicy') {
      const ingress = [...draft.spec.ingress, ...formerRulesInUse(draft, present)];
      return ingress.length > draft.spec.ingress.length
        ? withHash({ ...draft, spec: { ...draft.spec, ingress } })
        : draft;
    }
    const kept = formerPortsInUse(draft, present);
    if (draft.kind !== 'Service' || kept.length === 0) return draft;
    const ports = [...draft.spec.ports, ...kept].map((each) => {
      // By its name, a port leads to whichever number each broker listens on just now.
      const listener = draft.metadata.labels[LABELS.listener] ?? /^tcp-(.+)-\d+$/.exec(each.name)?.[1];
      const isMoving = kept.includes(each) || brokers.some((ports) => !ports.includes(each.port));
      return listener && isMoving && !draft.spec.clusterIP ? { ...each, targetPort: portNameOf(listener) } : each;
    });
    return withHash({ ...draft, spec: { ...draft.spec, ports } });
  });
}

/**
 * A container that restarts in place needs the exporter's rules for as long as its pod has the exporter. They are no part
 * of the hash, so they are no drift afterwards, and go with the next write.
 */
export function withRulesInUse(drafts: readonly Draft[], present: readonly KubeObject[]): Draft[] {
  const readers = new Set(
    ofKind('Pod', present)
      .filter(readsRules)
      .map(({ metadata }) => metadata.name),
  );
  const maps = new Map(ofKind('ConfigMap', present).map(({ metadata, data }) => [metadata.name, data]));
  return drafts.map((draft) => {
    const { name } = draft.metadata;
    if (draft.kind !== 'ConfigMap' || !readers.has(name)) return draft;
    return { ...draft, data: { [RULES_FILE]: maps.get(name)?.[RULES_FILE] ?? '{}', ...draft.data } };
  });
}

function claimsOf(cluster: string, node: Node): ClaimDraft[] {
  return volumesOf(node.pool).volumes.flatMap((volume) => {
    if (volume.type === 'ephemeral') return [];
    const annotations = { [DELETE_CLAIM]: String(volume.deleteClaim) };
    const spec = {
      accessModes: ['ReadWriteOnce'],
      storageClassName: volume.class,
      selector: volume.selector && { matchLabels: volume.selector },
      resources: { requests: { storage: volume.size } },
    };
    const metadata = { name: claimName(volume.name, node), labels: labelsOf(cluster, node.id), annotations };
    return [{ kind: 'PersistentVolumeClaim', metadata, spec }];
  });
}

export function withHash(draft: Draft): Draft {
  if (draft.kind === 'PersistentVolumeClaim') return draft;
  const annotations = { ...draft.metadata.annotations, [APPLIED]: hashOf(withoutStamps(draft)) };
  return { ...draft, metadata: { ...draft.metadata, annotations } };
}

/** A renewal changes the stamps without the documents, and must not make the PodSet look different from them. */
function withoutStamps(draft: Draft): Draft {
  if (draft.kind !== 'PodSet') return draft;
  return { ...draft, spec: { ...draft.spec, pods: draft.spec.pods.map((pod) => withStamps(pod, stampsOf())) } };
}

export function withStamps<T extends { metadata: { annotations: Marks } }>(pod: T, stamps: Partial<Marks>): T {
  return { ...pod, metadata: { ...pod.metadata, annotations: { ...pod.metadata.annotations, ...stamps } } };
}
