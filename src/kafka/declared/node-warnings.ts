// What a plan must say of listeners, logging and metrics.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { advertisedBy } from './addresses.ts';
import { loggingFiles, usesLog4j2 } from './logging.ts';
import { RULES_FILE } from './metrics.ts';
import { ofKind } from './of-kind.ts';
import type { Layout } from './layout.ts';

export function nodeWarningsOf(layout: Layout, present: readonly KubeObject[]): string[] {
  const { declaration, nodes, files } = layout;
  const { cruiseControl, kafka } = declaration.kafka.spec;
  const { data = {} } = ofKind('ConfigMap', present).find(({ metadata }) => metadata.name === nodes[0]?.name) ?? {};
  const [logging, rules] = [data['log4j2.properties'], data[RULES_FILE]];
  const reread = [
    kafka.logging &&
      usesLog4j2(declaration) &&
      logging?.startsWith('monitorInterval') &&
      logging !== loggingFiles(layout)['log4j2.properties'] &&
      'logging',
    files?.metricsConfig?.trim() && rules !== undefined && rules !== files.metricsConfig && 'metrics rules',
  ].filter(Boolean);
  const unnamed = kafka.listeners.filter(
    (listener) =>
      listener.tls &&
      !listener.configuration?.brokerCertChainAndKey &&
      nodes.some((node) => node.broker && advertisedBy(layout, listener, node).host === undefined),
  );
  return [
    ...(cruiseControl ? ['spec.cruiseControl is left out, as pawl runs no Cruise Control'] : []),
    ...(reread.length > 0
      ? [`running nodes take up the new ${reread.join(' and ')} by themselves, up to two minutes after the apply`]
      : []),
    ...unnamed.map(
      ({ name }) =>
        `no certificate names the machines' addresses, so clients of the listener ${name} cannot verify the host name unless it has an advertisedHostTemplate`,
    ),
  ];
}
