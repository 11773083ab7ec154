// Which StatefulSets may belong to one Kafka cluster. This only says whom to ask: the cluster id decides.
import type { StatefulSet } from '../clients/kube/apis/apps-v1.ts';
import { looksLikeKafka } from './container.ts';
import { answersIn, quorumIn, type Snapshot } from './snapshot.ts';

const RELEASE_LABELS = ['app.kubernetes.io/instance', 'release'];
const ROLE_SUFFIX = /-(controllers?|brokers?|ctrl|kraft|quorum)(-.*)?$/;

/** The set of that name or, if there is none, the Kafka sets of the Helm release or name stem. */
export function setsNamed(name: string, sets: readonly StatefulSet[]): StatefulSet[] {
  const exact = sets.filter(({ metadata }) => metadata.name === name);
  return exact.length > 0 ? exact : kafkaSets(sets).filter((set) => familiesOf(set).includes(name));
}

/** Only relatives are asked, so that a password goes to no stranger in the namespace. */
export function relativesOf(chosen: readonly StatefulSet[], sets: readonly StatefulSet[]): StatefulSet[] {
  const families = chosen.flatMap(familiesOf);
  return kafkaSets(sets).filter(
    (set) => !chosen.includes(set) && familiesOf(set).some((family) => families.includes(family)),
  );
}

/** The sets whose pods the cluster itself gives as the addresses of its nodes. */
export function setsAddressed(snapshot: Snapshot, sets: readonly StatefulSet[]): StatefulSet[] {
  const addresses = [
    ...(quorumIn(snapshot)?.addresses ?? []),
    ...(answersIn(snapshot).find(({ brokers }) => brokers)?.brokers ?? []),
  ];
  return sets.filter(({ metadata: { name, namespace } }) =>
    addresses.some(({ host }) => {
      const [first = '', , third = namespace] = host.split('.');
      return first.replace(/-\d+$/, '') === name && first !== name && third === namespace;
    }),
  );
}

function kafkaSets(sets: readonly StatefulSet[]): StatefulSet[] {
  return sets.filter(({ spec }) => spec.replicas > 0 && looksLikeKafka(spec.template.spec));
}

function familiesOf({ metadata }: StatefulSet): string[] {
  return [metadata.name.replace(ROLE_SUFFIX, ''), ...RELEASE_LABELS.flatMap((label) => metadata.labels[label] ?? [])];
}
