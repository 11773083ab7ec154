// Where clients reach each listener, and which names its certificates need for that.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hashOf } from './hash.ts';
import { bracketed, isSameIp } from './hosts.ts';
import type { Assigned, Layout } from './layout.ts';
import { type Exposure, type Node, type Upkeep, upkeepOf } from './ledger.ts';
import { addressMarkOf, addressVariableOf } from './machine.ts';
import { bootstrapOf, hostOf, LABELS, serviceOf } from './names.ts';
import { ofKind } from './of-kind.ts';
import type { Listener } from './schema.ts';
import { portFrom, rendered } from './templates.ts';

/** Only a plan may use these, in place of what Kubernetes has yet to assign. */
export const UNASSIGNED = { host: 'unassigned.invalid', port: 0 } as const;
const DNS_DOMAIN = 'cluster.local';

/** Without a host, it is that of the machine on which a broker runs. */
type Address = Exposure['bootstrap'][number];

export function assignedIn(present: readonly KubeObject[]): Assigned {
  return new Map(
    ofKind('Service', present)
      .filter(({ metadata }) => metadata.labels[LABELS.listener] !== undefined)
      .map(({ metadata, spec, status }) => [
        metadata.name,
        {
          hosts: status.loadBalancer.ingress.flatMap(({ hostname, ip }) => hostname || ip || []),
          nodePort: spec.type === 'NodePort' ? spec.ports[0]?.nodePort : undefined,
        },
      ]),
  );
}

/** What is declared for one of a listener's Services: a broker's, or without one the bootstrap's. */
export function overridesOf({ configuration = {} }: Listener, node?: Node) {
  if (!node) return { ...configuration.bootstrap, advertisedHost: undefined, advertisedPort: undefined };
  const { hostTemplate, advertisedHostTemplate, advertisedPortTemplate } = configuration;
  const own = configuration.brokers?.find(({ broker }) => broker === node.id);
  const marks = (templates: Record<string, string> = {}) =>
    Object.fromEntries(Object.entries(templates).map(([key, template]) => [key, rendered(template, node)]));
  return {
    host: hostTemplate && rendered(hostTemplate, node),
    advertisedHost: advertisedHostTemplate && rendered(advertisedHostTemplate, node),
    advertisedPort: advertisedPortTemplate ? portFrom(advertisedPortTemplate, node.id) : undefined,
    ...own,
    labels: { ...marks(configuration.perBrokerLabelsTemplate), ...own?.labels },
    annotations: { ...marks(configuration.perBrokerAnnotationsTemplate), ...own?.annotations },
  };
}

/** Where a Service of the listener is reached. The first of the hosts is the one to use. */
function endpointOf(layout: Layout, listener: Listener, node?: Node): { hosts: readonly string[]; port: number } {
  const { declaration, namespace, assigned } = layout;
  const { port, configuration } = listener;
  const service = serviceOf(declaration.name, listener.name, node);
  const { hosts = [], nodePort = UNASSIGNED.port } = assigned?.get(service) ?? {};
  const inDomain = (host: string) =>
    configuration?.useServiceDnsDomain ? [`${host}.${DNS_DOMAIN}`, host] : [host, `${host}.${DNS_DOMAIN}`];
  switch (listener.type) {
    case 'internal': {
      const host = node ? hostOf(declaration.name, namespace, node.name) : bootstrapOf(declaration.name, namespace);
      return { hosts: inDomain(host), port };
    }
    case 'cluster-ip':
      return { hosts: [...inDomain(`${service}.${namespace}.svc`), `${service}.${namespace}`, service], port };
    case 'nodeport':
      return { hosts: [], port: overridesOf(listener, node).nodePort ?? nodePort };
    case 'loadbalancer': {
      // A balancer may list its former address beside the one that is asked for.
      const { loadBalancerIP = '' } = overridesOf(listener, node);
      const rankOf = (host: string) => Number(!isSameIp(host, loadBalancerIP));
      return { hosts: hosts.length > 0 ? hosts.toSorted((a, b) => rankOf(a) - rankOf(b)) : [UNASSIGNED.host], port };
    }
    case 'ingress':
      return { hosts: [overridesOf(listener, node).host ?? UNASSIGNED.host], port: 443 };
  }
}

export function advertisedBy(layout: Layout, listener: Listener, node: Node): Address {
  const [{ hosts, port }, own] = [endpointOf(layout, listener, node), overridesOf(listener, node)];
  return { host: own.advertisedHost ?? hosts[0], port: own.advertisedPort ?? port };
}

/** As `advertised.listeners` has it. */
export function advertisedOption(layout: Layout, listener: Listener, node: Node): string {
  const { host, port } = advertisedBy(layout, listener, node);
  return host === undefined ? `\${env:${addressVariableOf(listener.name)}}:${port}` : formatAddress({ host, port });
}

/** That of the documents, with the addresses of the listeners. */
export function upkeepAt(layout: Layout): Upkeep {
  const upkeep = upkeepOf(layout.declaration);
  const declared = layout.declaration.kafka.spec.kafka.listeners;
  const listeners = upkeep.listeners?.map((entry, index) => {
    const listener = declared[index];
    return listener && isExposed(listener) ? { ...entry, exposure: exposureOf(layout, listener) } : entry;
  });
  return { ...upkeep, listeners };
}

/** Whether the listeners still have the addresses for which `recorded` was written. */
export function hasAddressesOf(layout: Layout, recorded: Upkeep | undefined): boolean {
  const exposures = (upkeep?: Upkeep) => hashOf(upkeep?.listeners?.flatMap(({ exposure }) => exposure ?? []) ?? []);
  return exposures(upkeepAt(layout)) === exposures(recorded);
}

/** The load balancers that no longer have the address that brokers and clients were given, in words. */
export function lostAddresses({ listeners = [] }: Upkeep, assigned: Assigned): string[] {
  return listeners
    .flatMap(({ exposure }) => Object.entries(exposure?.balancers ?? {}))
    .filter(([service, host]) => !assigned.get(service)?.hosts.includes(host))
    .map(([service, host]) => `service/${service} has lost the address ${host}, so clients fail until the next apply`);
}

/** Whether its addresses can be others than those of the pods and of the shared bootstrap Service. */
export function isExposed({ type, configuration = {} }: Listener): boolean {
  const { bootstrap, brokers, advertisedHostTemplate, useServiceDnsDomain } = configuration;
  return type !== 'internal' || Boolean(bootstrap ?? brokers ?? advertisedHostTemplate ?? useServiceDnsDomain);
}

function exposureOf(layout: Layout, listener: Listener): Exposure {
  const { type, tls, configuration = {} } = listener;
  const brokers = layout.nodes.filter(({ broker }) => broker);
  const advertised = brokers.map((node) => advertisedBy(layout, listener, node));
  const shared = configuration.createBootstrapService === false ? undefined : endpointOf(layout, listener);
  const hosts = new Set(type === 'nodeport' ? advertised.map(({ host }) => host) : shared?.hosts.slice(0, 1));
  const bootstrap = shared ? [...hosts].map((host) => ({ host, port: shared.port })) : advertised;
  const addressOf = (node?: Node): [string, string] => [
    serviceOf(layout.declaration.name, listener.name, node),
    endpointOf(layout, listener, node).hosts[0] ?? UNASSIGNED.host,
  ];
  const balancers =
    type === 'loadbalancer'
      ? Object.fromEntries([...(shared ? [addressOf()] : []), ...brokers.map(addressOf)])
      : undefined;
  if (!tls || configuration.brokerCertChainAndKey) return { type, bootstrap, hosts: [], brokers: [], balancers };

  const hostsOf = (node?: Node) => {
    const { advertisedHost, externalIPs = [] } = overridesOf(listener, node);
    return [...endpointOf(layout, listener, node).hosts, ...(advertisedHost ? [advertisedHost] : []), ...externalIPs];
  };
  return {
    type,
    bootstrap,
    hosts: [...(shared ? hostsOf() : []), ...(configuration.bootstrap?.alternativeNames ?? [])],
    brokers: brokers.map((node) => ({ id: node.id, hosts: hostsOf(node) })),
    balancers,
  };
}

/** A machine's address is never among them, or every broker would restart whenever a machine is added. */
export function exposedHostsOf({ listeners = [] }: Upkeep, nodeId: number): string[] {
  return listeners.flatMap(({ exposure }) => {
    const own = exposure?.brokers.find(({ id }) => id === nodeId);
    return exposure && own ? [...exposure.hosts, ...own.hosts] : [];
  });
}

export interface ListenerStatus {
  name: string;
  addresses: { host: string; port: number }[];
  bootstrapServers: string;
}

/** Where clients begin. A node port is reached at the machines on which `pods` run. */
export function listenerStatuses(
  { cluster, namespace }: { cluster: string; namespace: string },
  { listeners = [] }: Upkeep,
  pods: readonly Pod[],
): ListenerStatus[] {
  return listeners.map(({ name, port: declared, exposure }) => {
    const machines = pods.flatMap(({ metadata }) => metadata.annotations[addressMarkOf(name)] ?? []).sort();
    const servers = (exposure?.bootstrap ?? [{ host: bootstrapOf(cluster, namespace), port: declared }]).flatMap(
      ({ host, port }) =>
        (host ? [host] : machines.length > 0 ? machines : [UNASSIGNED.host]).map((each) =>
          formatAddress({ host: each, port }),
        ),
    );
    return listenerStatusOf(name, [...new Set(servers)].join());
  });
}

export function isAssigned({ addresses }: ListenerStatus): boolean {
  return addresses.every(({ host, port }) => host !== UNASSIGNED.host && port !== UNASSIGNED.port);
}

export function listenerStatusOf(name: string, bootstrapServers: string): ListenerStatus {
  const addresses = [...bootstrapServers.matchAll(/\[?([^,[\]]+)\]?:(\d+)/g)].map(([, host = '', port]) => ({
    host,
    port: Number(port),
  }));
  return { name, addresses, bootstrapServers };
}

export function formatAddress({ host, port }: { host: string; port: number }): string {
  return `${bracketed(host)}:${port}`;
}
