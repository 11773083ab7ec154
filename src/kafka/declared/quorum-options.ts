// What a node needs to find the quorum, or to found it.
import type { Layout } from './layout.ts';
import type { Ledger, Node } from './ledger.ts';
import { hostOf, PORTS } from './names.ts';
import type { Options } from './options.ts';
import { metadataVersionAt } from './versions.ts';

/** The key, in a node's ConfigMap, of what its storage is formatted with. */
export const FORMAT_OPTIONS = 'format.options';
const JOINING = '--no-initial-controllers';

export function controlPlaneOf({ declaration, namespace }: Layout, node: string): string {
  return `${hostOf(declaration.name, namespace, node)}:${PORTS.controlPlane}`;
}

export function quorumOptions(layout: Layout): Options {
  const { quorum, nodes } = layout;
  if (quorum)
    return {
      'controller.quorum.bootstrap.servers': quorum.bootstrap.map((name) => controlPlaneOf(layout, name)).join(),
    };
  const voters = nodes
    .filter(({ controller }) => controller)
    .map(({ id, name }) => `${id}@${controlPlaneOf(layout, name)}`);
  return { 'controller.quorum.voters': voters.join() };
}

/** Once the quorum stands, a controller with an empty disk must not pass for the voter that it was. */
export function formatFiles(layout: Layout, node: Node, { clusterId, formatLevel }: Ledger): Record<string, string> {
  const { initial = [], isConverted } = layout.quorum ?? {};
  const version = formatLevel === undefined ? '' : metadataVersionAt(formatLevel);
  const voters = initial.map(({ id, name, directoryId }) => `${id}@${controlPlaneOf(layout, name)}:${directoryId}`);
  const isFounder = node.controller && initial.some(({ id }) => id === node.id);
  return {
    'cluster.id': clusterId,
    // A pod from before a conversion reads no other options, and its container would not start again without this one.
    'metadata.version': isConverted ? `${version} ${JOINING}` : version,
    ...(layout.quorum && { [FORMAT_OPTIONS]: isFounder ? `--initial-controllers=${voters.join()}` : JOINING }),
  };
}
