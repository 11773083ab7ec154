// Which brokers can take new certificates while they run, by what they show.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { Upkeep } from '../../kafka/declared/ledger.ts';
import { LOADED } from '../../kafka/declared/names.ts';
import { withStamps } from '../../kafka/declared/objects.ts';
import { judgeReload } from '../../kafka/declared/reload.ts';
import { type Content, stampsOf } from '../../kafka/declared/secrets.ts';
import { readShown } from './certificates.ts';
import type { Cluster } from './cluster.ts';

/** The pods as they will be once the reload is over, and the names of those that need no restart thanks to it. */
export async function forecastReloads(
  cluster: Cluster,
  pods: readonly Pod[],
  wanted: ReadonlyMap<string, Content>,
  upkeep: Upkeep,
): Promise<{ pods: Pod[]; reloads: string[] }> {
  const taking = (await judgeReloads(cluster, pods, wanted, upkeep)).filter(
    ({ verdict }) => verdict === 'reload' || verdict === 'loaded',
  );
  return {
    pods: pods.map((pod) => {
      const stamp = taking.find((each) => each.pod === pod)?.stamp;
      return stamp ? withStamps(pod, { [LOADED.certificate]: stamp }) : pod;
    }),
    reloads: taking.map(({ pod }) => pod.metadata.name),
  };
}

/** Of the pods whose certificates differ from those that are `wanted` for them. */
export function judgeReloads(
  cluster: Cluster,
  pods: readonly Pod[],
  wanted: ReadonlyMap<string, Content>,
  upkeep: Upkeep,
) {
  const differing = pods.flatMap((pod) => {
    const content = wanted.get(pod.metadata.name);
    const stamp = stampsOf(content)[LOADED.certificate];
    return content && stamp !== pod.metadata.annotations[LOADED.certificate] ? [{ pod, content, stamp }] : [];
  });
  return Promise.all(
    differing.map(async ({ pod, content, stamp }) => {
      const shown = await readShown(cluster, pod, upkeep);
      return { pod, stamp, verdict: shown ? judgeReload(content, shown) : ('silent' as const) };
    }),
  );
}
