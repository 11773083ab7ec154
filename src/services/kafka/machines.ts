// What pods ask about their machines: whether pawl could tell new ones, and whether what it told others still holds.
import { Node, Pod } from '../../clients/kube/apis/core-v1.ts';
import type { PodManifest } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { hasStatus, ifAllowed } from '../../clients/kube/rest.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { correctionOf, questionsOf } from '../../kafka/declared/machine.ts';
import type { Failure } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';

/** For more Nodes than this, one list is cheaper than a request for each. */
const MAX_GETS = 10;

export async function machineRefusal(
  place: Namespaced,
  manifests: readonly PodManifest[],
  pods: readonly Pod[],
): Promise<Failure | undefined> {
  const questions = manifests.flatMap((manifest) => Object.values(questionsOf(manifest)));
  if (questions.length === 0) return undefined;
  const [label] = questions.flatMap((question) => ('label' in question ? [question.label] : []));
  const machines = place.kube.resource(Node);
  const found = await ifAllowed(machines.sample(1, { labelSelector: label }));
  const [first] = found?.items ?? [];
  if (!found || (first && !(await ifAllowed(machines.get(first.metadata.name)))))
    return {
      type: 'FORBIDDEN',
      message: 'pawl may not get and list nodes, so no new broker would learn its rack or the address of its node port',
      nextStep: 'Grant both with a ClusterRoleBinding, as deploy/server-rbac.yaml does',
    };
  if (label === undefined) return undefined;
  const asking = manifests.filter((manifest) => Object.values(questionsOf(manifest)).some((each) => 'label' in each));
  const brokers = pods.filter((pod) => asking.some(({ metadata }) => metadata.name === pod.metadata.name));
  if (first) return unlabelledRefusal(await placesOf(place, brokers), label);
  return {
    type: 'UNSUPPORTED',
    message: `no Node has the label ${label}, so no broker could be scheduled`,
    nextStep: 'Label the Nodes, or correct spec.kafka.rack.topologyKey',
  };
}

/** The pods as they are once `correctAnswers` has run. */
export async function withCorrectAnswers(place: Namespaced, pods: readonly Pod[]): Promise<Pod[]> {
  const corrections = await correctionsOf(place, pods);
  return pods.map((pod) => {
    const annotations = { ...pod.metadata.annotations, ...corrections.get(pod) };
    return { ...pod, metadata: { ...pod.metadata, annotations } };
  });
}

/** A broker reads its answers only when it starts, so a pod that is corrected has a reason to restart. */
export async function correctAnswers(place: Namespaced, pods: readonly Pod[]): Promise<void> {
  for (const [{ metadata }, annotations] of await correctionsOf(place, pods))
    await place.kube
      .resource(Pod, place.namespace)
      .patch(metadata.name, { metadata: { uid: metadata.uid, annotations } })
      // A pod that has taken its place gets its own answers.
      .catch((error: unknown) => (hasStatus(error, 404, 409) ? undefined : Promise.reject(error)));
}

async function correctionsOf(place: Namespaced, pods: readonly Pod[]): Promise<Map<Pod, Record<string, string>>> {
  const asking = pods.filter((pod) => !isTerminating(pod) && Object.keys(questionsOf(pod)).length > 0);
  return new Map(
    (await placesOf(place, asking)).flatMap(({ pod, machine }) => {
      const correction = correctionOf(pod, machine);
      return correction ? [[pod, correction] as const] : [];
    }),
  );
}

interface Placed {
  readonly pod: Pod;
  readonly machine: Node;
}

/** A broker's volume may exist only on the Node where it runs. */
function unlabelledRefusal(brokers: readonly Placed[], label: string): Failure | undefined {
  const stranded = brokers.find(({ machine }) => !machine.metadata.labels[label]);
  return (
    stranded && {
      type: 'UNSAFE',
      message: `${stranded.pod.metadata.name} runs on the Node ${stranded.machine.metadata.name}, which lacks the label ${label}, so it could not return there after a restart`,
      nextStep: 'Label that Node, or correct spec.kafka.rack.topologyKey',
      object: refOf(stranded.machine),
    }
  );
}

/** Of the pods whose Node exists and may be read. */
async function placesOf({ kube }: Namespaced, pods: readonly Pod[]): Promise<Placed[]> {
  const names = [...new Set(pods.flatMap(({ spec }) => spec.nodeName || []))];
  const machines = kube.resource(Node);
  const found = await ifAllowed<(Node | undefined)[]>(
    names.length > MAX_GETS
      ? machines.list().then(({ items }) => items)
      : Promise.all(names.map((name) => machines.get(name))),
  );
  return pods.flatMap((pod) => {
    const machine = found?.find((each) => each && each.metadata.name === pod.spec.nodeName);
    return machine ? [{ pod, machine }] : [];
  });
}
