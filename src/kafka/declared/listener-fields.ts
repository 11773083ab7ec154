// How a listener is reached, and which of those fields fit which type.
import * as z from 'zod';
import { distinct, flag, objectName, ownMarks, secretKey, text, verbatim, whole } from './fields.ts';
import { isIp } from './hosts.ts';
import { METRICS_PORT } from './names.ts';
import { portFrom, rendered } from './templates.ts';

const TYPES = ['internal', 'cluster-ip', 'nodeport', 'loadbalancer', 'ingress'] as const;
/** In the order in which a machine's addresses are preferred. */
export const ADDRESS_TYPES = ['ExternalDNS', 'ExternalIP', 'InternalDNS', 'InternalIP', 'Hostname'] as const;
/** Strimzi keeps it for JMX. */
const JMX_PORT = 9999;

export type ListenerType = (typeof TYPES)[number];

export const isOutside = (type: ListenerType) => type !== 'internal' && type !== 'cluster-ip';

const isName = (value: string) => value.length <= 253 && /^(?!-)[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/i.test(value);
const isHost = (value: string) => isName(value) || isIp(value);
const oneOf = <const Values extends readonly [string, ...string[]]>(values: Values) =>
  z.enum(values, `must be ${values.slice(0, -1).join(', ')} or ${values.at(-1)}`);

const host = text.refine(isHost, 'must be a host name or an IP address');
const address = text.refine(isIp, 'must be an IP address');
const port = whole(1, 65_535);
const hostTemplate = text.refine(
  (template) => isHost(rendered(template, { id: 0, name: 'pod' })),
  'must be a host name, with no placeholder but {nodeId} and {nodePodName}',
);

const overrides = {
  host: text.refine(isName, 'must be a host name').optional(),
  nodePort: port.optional(),
  loadBalancerIP: address.optional(),
  externalIPs: z.array(address).optional(),
  labels: ownMarks.unwrap().optional(),
  annotations: ownMarks.unwrap().optional(),
};

const alternativeName = text.refine(
  (value) => isHost(value) || isName(value.replace(/^\*\./, '')),
  'must be a host name or an IP address',
);

const configuration = z.strictObject({
  brokerCertChainAndKey: z.strictObject({ secretName: objectName, certificate: secretKey, key: secretKey }).optional(),
  bootstrap: z.strictObject({ ...overrides, alternativeNames: z.array(alternativeName).optional() }).optional(),
  brokers: z
    .array(
      z.strictObject({
        broker: whole(0, 2 ** 31 - 1),
        ...overrides,
        advertisedHost: host.optional(),
        advertisedPort: port.optional(),
      }),
    )
    .superRefine(distinct('broker'))
    .optional(),
  class: text.refine((value) => value !== '', 'must not be empty').optional(),
  externalTrafficPolicy: oneOf(['Local', 'Cluster']).optional(),
  loadBalancerSourceRanges: z.array(text).optional(),
  allocateLoadBalancerNodePorts: flag.optional(),
  createBootstrapService: flag.optional(),
  ipFamilyPolicy: oneOf(['SingleStack', 'PreferDualStack', 'RequireDualStack']).optional(),
  ipFamilies: z.array(oneOf(['IPv4', 'IPv6'])).optional(),
  publishNotReadyAddresses: flag.optional(),
  useServiceDnsDomain: flag.optional(),
  preferredNodePortAddressType: oneOf(ADDRESS_TYPES).optional(),
  maxConnections: whole(0, 2 ** 31 - 1).optional(),
  maxConnectionCreationRate: whole(0, 2 ** 31 - 1).optional(),
  perBrokerLabelsTemplate: ownMarks.unwrap().optional(),
  perBrokerAnnotationsTemplate: ownMarks.unwrap().optional(),
  hostTemplate: hostTemplate.optional(),
  advertisedHostTemplate: hostTemplate.optional(),
  advertisedPortTemplate: text
    .refine(
      (template) => template.length <= 200 && !Number.isNaN(portFrom(template, 0)),
      'must be made of whole numbers, {nodeId}, +, -, * and parentheses',
    )
    .optional(),
});

export const reachFields = {
  port: whole(9092, 65_535).refine(
    (number) => number !== METRICS_PORT && number !== JMX_PORT,
    `must not be ${METRICS_PORT} or ${JMX_PORT}, which are kept for metrics and JMX`,
  ),
  type: z.enum(TYPES, {
    error: ({ input }) =>
      input === 'route' || input === 'tlsroute'
        ? `must not be ${input}, as pawl makes no ${input === 'route' ? 'OpenShift' : 'Gateway API'} routes: use ingress, or cluster-ip behind routes of your own`
        : 'must be internal, cluster-ip, nodeport, loadbalancer or ingress',
  }),
  configuration: configuration.optional(),
  networkPolicyPeers: z.array(verbatim).optional(),
};

const WITH_SERVICES = TYPES.filter((type) => type !== 'internal');

/** A field that is not listed fits every type. */
const FITS: Readonly<Record<string, readonly ListenerType[]>> = {
  class: ['loadbalancer', 'ingress'],
  externalTrafficPolicy: ['nodeport', 'loadbalancer'],
  loadBalancerSourceRanges: ['loadbalancer'],
  allocateLoadBalancerNodePorts: ['loadbalancer'],
  createBootstrapService: ['loadbalancer'],
  loadBalancerIP: ['loadbalancer'],
  useServiceDnsDomain: ['internal', 'cluster-ip'],
  preferredNodePortAddressType: ['nodeport'],
  nodePort: ['nodeport'],
  externalIPs: ['nodeport'],
  host: ['ingress'],
  hostTemplate: ['ingress'],
  ipFamilyPolicy: WITH_SERVICES,
  ipFamilies: WITH_SERVICES,
  publishNotReadyAddresses: WITH_SERVICES,
  labels: WITH_SERVICES,
  annotations: WITH_SERVICES,
  perBrokerLabelsTemplate: WITH_SERVICES,
  perBrokerAnnotationsTemplate: WITH_SERVICES,
};

export function checkReach(
  listener: { type: ListenerType; tls: boolean; configuration?: z.output<typeof configuration> },
  context: z.RefinementCtx,
): void {
  const { type, tls, configuration: given = {} } = listener;
  const refuse = (message: string, ...path: PropertyKey[]) => context.addIssue({ code: 'custom', path, message });
  const checkFit = (fields: object, ...path: PropertyKey[]) => {
    for (const field of Object.keys(fields))
      if (FITS[field]?.includes(type) === false)
        refuse(`is for the type ${FITS[field].join(' or ')}, and not for ${type}`, 'configuration', ...path, field);
  };
  checkFit(given);
  checkFit(given.bootstrap ?? {}, 'bootstrap');
  for (const [index, broker] of (given.brokers ?? []).entries()) checkFit(broker, 'brokers', index);
  if (type !== 'ingress') return;
  if (!tls) refuse('must be true for the type ingress, which finds a broker by the name in the TLS handshake', 'tls');
  if (!given.bootstrap?.host) refuse('is required for the type ingress', 'configuration', 'bootstrap', 'host');
}
