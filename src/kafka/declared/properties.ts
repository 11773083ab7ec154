// The options that pawl itself gives each node.
import { advertisedOption } from './addresses.ts';
import type { Layout } from './layout.ts';
import { type Node, volumesOf } from './ledger.ts';
import { rackOptions } from './machine.ts';
import { reporterOptions } from './metrics.ts';
import { CONTROL_PLANE, hostOf, listenerName, listenerStem, PATHS, PORTS } from './names.ts';
import type { Options } from './options.ts';
import { controlPlaneOf, quorumOptions } from './quorum-options.ts';
import { authenticationOptions, authorizationOptions, usesSasl } from './security.ts';

const REPLICATION = `REPLICATION-${PORTS.replication}`;

/** Nothing here depends on the other brokers, so adding one changes no file of an old one. */
export function ownProperties(layout: Layout, node: Node): Options {
  const { id, broker, controller, pool } = node;
  const host = ({ name }: Node) => hostOf(layout.declaration.name, layout.namespace, name);
  const listeners = broker ? layout.declaration.kafka.spec.kafka.listeners : [];
  const withSasl = listeners.filter(usesSasl).map(listenerName);
  const clients = listeners.map((listener) => ({
    name: listenerName(listener),
    port: listener.port,
    stem: listener.configuration?.brokerCertChainAndKey ? listenerStem(listener.name) : listener.tls && 'tls',
  }));
  const [controlPlane, replication] = [
    { name: CONTROL_PLANE, port: PORTS.controlPlane, stem: 'tls' },
    { name: REPLICATION, port: PORTS.replication, stem: 'tls' },
  ];
  const ofBroker = broker ? [replication, ...clients] : [];
  const file = (key: string) => `\${dir:${PATHS.tls}:${key}}`;
  const tls = [controlPlane, ...ofBroker].flatMap(({ name, stem }) => {
    const isMutual = name === CONTROL_PLANE || name === REPLICATION;
    const settings = stem && {
      'keystore.type': 'PEM',
      'keystore.certificate.chain': file(`${stem}.crt`),
      'keystore.key': file(`${stem}.key`),
      ...(isMutual && {
        'truststore.type': 'PEM',
        'truststore.certificates': file('ca.crt'),
        'client.auth': 'required',
      }),
    };
    return Object.entries(settings || {}).map(
      ([key, value]) => [`listener.name.${name.toLowerCase()}.ssl.${key}`, value] as const,
    );
  });
  const { volumes, metadataVolume } = volumesOf(pool);
  const directory = (volume: string) => `${PATHS.data}/${volume}/kafka-log${id}`;
  const advertised = [
    ...(broker ? [`${REPLICATION}://${host(node)}:${PORTS.replication}`] : []),
    ...listeners.map((listener) => `${listenerName(listener)}://${advertisedOption(layout, listener, node)}`),
    ...(controller && layout.quorum ? [`${CONTROL_PLANE}://${controlPlaneOf(layout, node.name)}`] : []),
  ];

  return {
    'node.id': String(id),
    'process.roles': [...(broker ? ['broker'] : []), ...(controller ? ['controller'] : [])].join(),
    'controller.listener.names': CONTROL_PLANE,
    ...quorumOptions(layout),
    listeners: [...(controller ? [controlPlane] : []), ...ofBroker]
      .map(({ name, port }) => `${name}://:${port}`)
      .join(),
    'listener.security.protocol.map': [controlPlane, ...ofBroker]
      .map(({ name, stem }) => `${name}:${withSasl.includes(name) ? 'SASL_' : ''}${stem ? 'SSL' : 'PLAINTEXT'}`)
      .join(),
    ...(advertised.length > 0 && { 'advertised.listeners': advertised.join() }),
    ...(broker && { 'inter.broker.listener.name': REPLICATION }),
    ...rackOptions(layout.declaration, node),
    ...reporterOptions(layout.declaration.kafka.spec.kafka),
    'log.dirs': volumes.map(({ name }) => directory(name)).join(),
    'metadata.log.dir': directory(metadataVolume),
    'config.providers': 'dir,env',
    'config.providers.dir.class': 'org.apache.kafka.common.config.provider.DirectoryConfigProvider',
    'config.providers.env.class': 'org.apache.kafka.common.config.provider.EnvVarConfigProvider',
    ...Object.fromEntries([...tls, ...listeners.flatMap(authenticationOptions)]),
    ...authorizationOptions(layout.declaration, layout.exempt),
  };
}

/**
 * Kafka reloads a certificate only from a keystore file. A pod's revision is made from the options without this, as
 * both forms load the same certificate, and so a pod that has the other form needs no restart.
 */
export function withKeystoreFiles({ declaration }: Layout, properties: Options): Options {
  const options = new Map(Object.entries(properties));
  for (const listener of declaration.kafka.spec.kafka.listeners) {
    const prefix = keystoreOptionsOf(listener);
    if (!listener.configuration?.brokerCertChainAndKey || !options.delete(`${prefix}.key`)) continue;
    options.delete(`${prefix}.certificate.chain`);
    options.set(`${prefix}.location`, `${PATHS.tls}/${listenerStem(listener.name)}.pem`);
  }
  return Object.fromEntries(options);
}

/** The prefix of the options that give a listener its certificate. */
export function keystoreOptionsOf(listener: { name: string; port: number }): string {
  return `listener.name.${listenerName(listener).toLowerCase()}.ssl.keystore`;
}
