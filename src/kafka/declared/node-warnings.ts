// What a plan must say of listeners and logging.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { advertisedBy } from './addresses.ts';
import { loggingFiles, usesLog4j2 } from './logging.ts';
import { ofKind } from './of-kind.ts';
import type { Layout } from './layout.ts';

export function nodeWarningsOf(layout: Layout, present: readonly KubeObject[]): string[] {
  const { declaration, nodes } = layout;
  const { cruiseControl, kafka } = declaration.kafka.spec;
  const { data = {} } = ofKind('ConfigMap', present).find(({ metadata }) => metadata.name === nodes[0]?.name) ?? {};
  const logging = data['log4j2.properties'];
  const isReread =
    kafka.logging?.type === 'inline' &&
    usesLog4j2(declaration) &&
    logging?.startsWith('monitorInterval') &&
    logging !== loggingFiles(layout)['log4j2.properties'];
  const unnamed = kafka.listeners.filter(
    (listener) =>
      listener.tls &&
      !listener.configuration?.brokerCertChainAndKey &&
      nodes.some((node) => node.broker && advertisedBy(layout, listener, node).host === undefined),
  );
  return [
    ...(cruiseControl
      ? [
          `spec.cruiseControl is left out, as pawl runs no Cruise Control${cruiseControl.autoRebalance ? ', but for the modes of autoRebalance, which pawl carries out by its own rules' : ''}`,
        ]
      : []),
    ...(isReread
      ? ['running nodes take up the new levels of logging by themselves, up to two minutes after the apply']
      : []),
    ...unnamed.map(
      ({ name }) =>
        `no certificate names the machines' addresses, so clients of the listener ${name} cannot verify the host name unless it has an advertisedHostTemplate`,
    ),
  ];
}
