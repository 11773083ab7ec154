import { StatefulSet } from '../../clients/kube/apis/apps-v1.ts';
import { ConfigMap, Pod, Secret } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { formatSelector } from '../../clients/kube/selector.ts';
import type { Member } from '../../kafka/members.ts';
import { hashMount, type MountRef, type Mounts, mountRefs } from '../../kafka/mounts.ts';
import { membersOf } from '../../kafka/statefulset.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { requestedEndpoints } from './credentials.ts';
import { cached, type Source, type Target } from './target.ts';

const MOUNTS_MAX_AGE_MS = 1000;

export function statefulSetSource(place: Namespaced, { sets, reach }: Target): Source {
  const { kube, namespace } = place;
  const readers = new Map<string, () => Promise<Mounts | string>>();

  const mountsOf = async (set: StatefulSet): Promise<Mounts | string> => {
    const parts = await Promise.all(
      mountRefs(set.spec.template.spec).map((ref) => {
        const key = JSON.stringify(ref);
        const read = readers.get(key) ?? cached(MOUNTS_MAX_AGE_MS, () => readMount(place, ref));
        readers.set(key, read);
        return read();
      }),
    );
    return (
      parts.find((part) => typeof part === 'string') ??
      Object.fromEntries(parts.flatMap((part) => Object.entries(part)))
    );
  };

  const read = async (name: string): Promise<Member[]> => {
    const set = await kube.resource(StatefulSet, namespace).get(name);
    if (!set) {
      throw new PawlError('NOT_FOUND', `someone deleted the StatefulSet ${name}`, {
        object: `statefulset/${name}`,
        nextStep: 'Create it again',
      });
    }
    // Mounts first: if a pod is still there afterwards, its replacement cannot load anything older.
    const mounts = await mountsOf(set);
    const { items } = await kube.resource(Pod, namespace).list({ labelSelector: formatSelector(set.spec.selector) });
    return membersOf(set, items, mounts);
  };

  return {
    members: async () => (await Promise.all(sets.map(read))).flat(),
    endpoints: requestedEndpoints(place, reach),
  };
}

async function readMount({ kube, namespace }: Namespaced, ref: MountRef): Promise<Mounts | string> {
  try {
    const map = ref.kind === 'configmap' ? await kube.resource(ConfigMap, namespace).get(ref.name) : undefined;
    const object = ref.kind === 'secret' ? await kube.resource(Secret, namespace).get(ref.name) : map;
    return hashMount(ref, { ...object?.data, ...map?.binaryData }, object?.metadata.uid ?? '');
  } catch (error) {
    if (hasStatus(error, 403)) return `pawl may not read ${ref.kind}/${ref.name}`;
    throw error;
  }
}
