// Listeners that cannot work with the cluster's nodes.
import { advertisedBy, formatAddress, overridesOf, UNASSIGNED } from './addresses.ts';
import { serviceOf } from './names.ts';
import { hasPlaceholder } from './options.ts';
import type { Layout } from './layout.ts';
import type { Objection } from './refusals.ts';
import type { Listener } from './schema.ts';

const MAX_NAME_LENGTH = 63;

export function listenerObjection(layout: Layout): Objection | undefined {
  const { listeners } = layout.declaration.kafka.spec.kafka;
  const places = [undefined, ...layout.nodes.filter(({ broker }) => broker)];
  const shared = (['nodePort', 'host'] as const).map((field) => {
    const twice = repeatedIn(listeners.flatMap((each) => places.map((node) => overridesOf(each, node)[field])));
    return twice !== undefined && `the ${field} ${twice} is given to more than one broker or bootstrap`;
  });
  const message = [...listeners.map((listener) => problemOf(layout, listener)), ...shared].find(Boolean);
  return message ? { message, nextStep: 'Correct spec.kafka.listeners' } : undefined;
}

function problemOf(layout: Layout, listener: Listener): string | undefined {
  const { name, type } = listener;
  const brokers = layout.nodes.filter(({ broker }) => broker);
  const long = [undefined, ...brokers]
    .map((node) => serviceOf(layout.declaration.name, name, node))
    .find((service) => service.length > MAX_NAME_LENGTH);
  if (long && type !== 'internal')
    return `the listener ${name} needs the Service ${long}, whose name is over ${MAX_NAME_LENGTH} characters`;
  const mechanism = mechanismWithoutLogin(layout, listener);
  if (mechanism)
    return `the listener ${name} lacks ${mechanism}.sasl.jaas.config, without which no broker starts with that among its sasl.enabled.mechanisms`;
  for (const node of brokers) {
    const { host, advertisedPort = 1 } = overridesOf(listener, node);
    if (type === 'ingress' && !host)
      return `the listener ${name} has no host for the broker ${node.id}, in configuration.brokers or hostTemplate`;
    if (advertisedPort < 1 || advertisedPort > 65_535)
      return `the advertisedPortTemplate of the listener ${name} gives the broker ${node.id} the port ${advertisedPort}`;
  }
  const twice = repeatedIn(
    brokers.map((node) => {
      const { host = UNASSIGNED.host, port } = advertisedBy(layout, listener, node);
      return host === UNASSIGNED.host || port === UNASSIGNED.port ? undefined : formatAddress({ host, port });
    }),
  );
  return twice && `the listener ${name} has two brokers advertise ${twice}, so clients could reach only one`;
}

/** Kafka's default is GSSAPI. A JAAS file in the user's image may have what the options lack. */
function mechanismWithoutLogin({ declaration }: Layout, { authentication }: Listener): string | undefined {
  if (authentication?.type !== 'custom' || !authentication.sasl) return undefined;
  const { 'sasl.enabled.mechanisms': enabled = 'GSSAPI', ...options } = authentication.listenerConfig;
  if (hasPlaceholder(enabled) || JSON.stringify(declaration).includes('java.security.auth.login.config'))
    return undefined;
  return enabled
    .split(',')
    .map((each) => each.trim().toLowerCase())
    .find((each) => !(`${each}.sasl.jaas.config` in options));
}

function repeatedIn<T>(values: readonly (T | undefined)[]): T | undefined {
  const seen = new Set<T>();
  return values.find((value) => value !== undefined && seen.size === seen.add(value).size);
}
