// Changes that a running listener cannot take. Its Services, Ingresses and NetworkPolicy change at once, and its brokers
// only as each restarts.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { formatList } from '../format-list.ts';
import { overridesOf } from './addresses.ts';
import { hashOf } from './hash.ts';
import { isSameIp } from './hosts.ts';
import type { Layout } from './layout.ts';
import type { Node } from './ledger.ts';
import { isOutside } from './listener-fields.ts';
import { ACCESS, listenerObjectsOf } from './listener-objects.ts';
import { LABELS, namesOf, portNameOf, serviceOf } from './names.ts';
import { ofKind } from './of-kind.ts';
import type { Objection } from './refusals.ts';
import type { Listener } from './schema.ts';
import { AUTHORIZER, EXEMPTING } from './security.ts';
import { authenticationMarkOf, type Broker, brokersIn } from './served.ts';

const ANOTHER_NAME = 'Add a listener under another name and port, and remove this one once its clients have moved';

export function listenerChangeObjection(layout: Layout, present: readonly KubeObject[]): Objection | undefined {
  const brokers = brokersIn(present);
  return layout.declaration.kafka.spec.kafka.listeners
    .map(
      (listener) =>
        typeObjection(listener, brokers) ??
        addressObjection(layout, listener, brokers, present) ??
        openingObjection(layout, listener, brokers, present),
    )
    .find(Boolean);
}

/** A cloud may answer another label, annotation or class with a new balancer, and shows the old address until then. */
export function balancerWarnings(layout: Layout, present: readonly KubeObject[]): string[] {
  const changed = ofKind('Service', withOtherAccess(layout, present)).filter(
    ({ spec }) => spec.type === 'LoadBalancer',
  );
  return changed.length > 0
    ? [`the change may give ${formatList(changed.map(refOf))} another address later. "pawl kafka status" then says so`]
    : [];
}

/** The two types that are inside can take each other's place, as the addresses of both work throughout the roll. */
function typeObjection({ name, type }: Listener, brokers: readonly Broker[]): Objection | undefined {
  const other = brokers
    .flatMap(({ ports }) => ports.get(portNameOf(name)) ?? [])
    .find((served) => served.type !== (isOutside(type) ? type : undefined));
  if (!other) return undefined;
  const harm = !other.type
    ? 'it would be open to the outside with its former settings'
    : isOutside(type)
      ? 'its clients would be cut off'
      : 'its new settings would be open to the outside';
  return {
    message: `the listener ${name} cannot change from ${other.type ?? 'inside the cluster'} to ${type}, as ${harm} until the roll is done`,
    nextStep: ANOTHER_NAME,
  };
}

function addressObjection(
  { declaration, nodes }: Layout,
  listener: Listener,
  brokers: readonly Broker[],
  present: readonly KubeObject[],
): Objection | undefined {
  if (!isOutside(listener.type)) return undefined;
  const own = objectsOf(listener, present);
  const lostBy = (node: Node, { host, port }: { host?: string; port?: number }) => {
    const name = serviceOf(declaration.name, listener.name, node);
    const isNamed = ({ metadata }: KubeObject) => metadata.name === name;
    const [service, ingress] = [ofKind('Service', own).find(isNamed), ofKind('Ingress', own).find(isNamed)];
    const ips = service?.status.loadBalancer.ingress.flatMap(({ ip }) => ip ?? []) ?? [];
    const { nodePort, host: declaredHost, loadBalancerIP } = overridesOf(listener, node);
    if (nodePort && nodePort !== port && service?.spec.ports.some((each) => each.nodePort === port))
      return `node port ${port}`;
    if (declaredHost !== host && ingress?.spec.rules.some((rule) => rule.host === host)) return `host ${host}`;
    if (loadBalancerIP && host && ips.includes(host) && !ips.some((ip) => isSameIp(ip, loadBalancerIP)))
      return `address ${host}`;
    return undefined;
  };
  for (const { id, ports } of brokers) {
    const [node, served] = [nodes.find((each) => each.broker && each.id === id), ports.get(portNameOf(listener.name))];
    const lost = node && served && lostBy(node, served);
    if (lost)
      return {
        message: `the listener ${listener.name} would lose the ${lost}, which the broker ${id} advertises until it restarts`,
        nextStep: ANOTHER_NAME,
      };
  }
  return undefined;
}

/** A restriction of the network must stay until every broker has the authentication and authorization that are declared. */
function openingObjection(
  layout: Layout,
  listener: Listener,
  brokers: readonly Broker[],
  present: readonly KubeObject[],
): Objection | undefined {
  const { name: cluster, kafka } = layout.declaration;
  const mark = authenticationMarkOf(listener);
  const unguarded = brokers.flatMap(({ annotations, ports }) =>
    [...ports].flatMap(([name, { authentication, containerPort }]) => {
      if (mark && mark !== authentication) return [{ name, containerPort, lacks: 'authentication' }];
      const lacksAuthorizer = kafka.spec.kafka.authorization && (annotations[AUTHORIZER] ?? EXEMPTING) === EXEMPTING;
      return lacksAuthorizer ? [{ name, containerPort, lacks: 'authorization' }] : [];
    }),
  );
  // A Service finds a port by its name, and a NetworkPolicy by its number, which another listener may have had.
  const byName = unguarded.find(({ name }) => name === portNameOf(listener.name));
  const byNumber = unguarded.find(({ containerPort }) => containerPort === listener.port);
  const policy = ofKind('NetworkPolicy', present).find(
    ({ metadata }) => metadata.name === namesOf(cluster).networkPolicy,
  );
  const peers = policy?.spec.ingress.find(({ ports }) => ports.some(({ port }) => port === listener.port))?.from;
  const [opened, lacks] =
    byNumber && widens(peers, listener.networkPolicyPeers)
      ? [policy, byNumber.lacks]
      : [byName && openedObject(layout, listener, present), byName?.lacks];
  return (
    opened && {
      message: `${refOf(opened)} could let more clients reach the port of the listener ${listener.name} before every broker has the declared ${lacks}`,
      nextStep: `Apply the ${lacks} first, with the networkPolicyPeers and the configuration that this port has now`,
      object: refOf(opened),
    }
  );
}

function openedObject(layout: Layout, listener: Listener, present: readonly KubeObject[]): KubeObject | undefined {
  if (!isOutside(listener.type)) return undefined;
  const own = objectsOf(listener, present);
  return (
    ofKind('Service', own).find(({ spec }) =>
      widens(spec.loadBalancerSourceRanges, listener.configuration?.loadBalancerSourceRanges),
    ) ?? withOtherAccess(layout, own)[0]
  );
}

function withOtherAccess(layout: Layout, present: readonly KubeObject[]): KubeObject[] {
  const marks = new Map(listenerObjectsOf(layout).map((draft) => [refOf(draft), draft.metadata.annotations[ACCESS]]));
  return present.filter(
    (each) => marks.has(refOf(each)) && marks.get(refOf(each)) !== each.metadata.annotations[ACCESS],
  );
}

/** An empty list admits everyone. Any entry that is new counts as wider, as only the network can tell. */
function widens(before: readonly unknown[] = [], after: readonly unknown[] = []): boolean {
  const known = new Set(before.map(hashOf));
  return known.size > 0 && (after.length === 0 || after.some((each) => !known.has(hashOf(each))));
}

function objectsOf({ name }: Listener, present: readonly KubeObject[]): KubeObject[] {
  return present.filter(({ metadata }) => metadata.labels[LABELS.listener] === name);
}
