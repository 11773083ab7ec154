// The options that a declared cluster's nodes run with.
import { ifAnswered } from '../../clients/kafka/error.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { isReady } from '../../clients/kube/status.ts';
import type { Configured } from '../../kafka/declared/in-force.ts';
import { LOADED } from '../../kafka/declared/names.ts';
import { type Options, optionsOf } from '../../kafka/declared/options.ts';
import { protocolsMarkIn } from '../../kafka/declared/protocols.ts';
import type { Cluster } from './cluster.ts';

export type ConfiguredPod = Configured & { readonly pod: Pod };

/** Of the pods that are in `wanted` and answer. */
export async function readConfigured(
  cluster: Cluster,
  pods: readonly Pod[],
  wanted: ReadonlyMap<string, Options>,
): Promise<ConfiguredPod[]> {
  const read = async (pod: Pod, options: Options): Promise<ConfiguredPod> => {
    const { client, identity } = await cluster.link(pod);
    const settings = new Map((await client.admin.options(identity.nodeId)).map((each) => [each.name, each]));
    const { name, annotations } = pod.metadata;
    const protocols = protocolsMarkIn(settings);
    return {
      pod,
      name,
      id: identity.nodeId,
      broker: identity.broker,
      loaded: optionsOf(pod),
      wanted: options,
      settings,
      otherProtocols: (annotations[LOADED.protocols] ?? protocols) === protocols ? undefined : protocols,
    };
  };
  const nodes = await Promise.all(
    pods.filter(isReady).map(async (pod) => {
      const options = wanted.get(pod.metadata.name);
      return options && ifAnswered(read(pod, options));
    }),
  );
  return nodes.flatMap((node) => node ?? []);
}
