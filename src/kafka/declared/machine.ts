// What a broker must know of the machine that it runs on: its rack, and its address for node ports. A pod cannot read
// its Node, so it asks in an annotation, the PodSet controller answers in others, and the kubelet makes files of those.
import * as z from 'zod';
import type { Node as Machine } from '../../clients/kube/apis/core-v1.ts';
import { bracketed } from './hosts.ts';
import type { Node } from './ledger.ts';
import { ADDRESS_TYPES } from './listener-fields.ts';
import type { Options } from './options.ts';
import type { PodPart } from './pod-part.ts';
import type { Declaration } from './schema.ts';

type Marked = { readonly metadata: { readonly annotations: Readonly<Record<string, string>> } };

const [QUESTIONS, RACK] = ['pawl.dev/machine', 'pawl.dev/rack'];
/** On a pod whose answers were corrected after its broker may have read them. This is a stored format. */
export const MACHINE_CHANGED = 'pawl.dev/machine-changed';
const RACK_VARIABLE = 'PAWL_RACK';
const DIRECTORY = '/etc/pawl/machine';
const PATIENCE_SECONDS = 120;

/** By the annotation that is to hold the answer. This is a stored format. */
const Questions = z.record(
  z.string().startsWith('pawl.dev/'),
  z.union([z.object({ label: z.string() }), z.object({ address: z.string() })]),
);
export type Questions = z.output<typeof Questions>;

export const addressMarkOf = (listener: string) => `pawl.dev/address-${listener}`;
export const addressVariableOf = (listener: string) => `PAWL_ADDRESS_${listener.toUpperCase()}`;

export function rackOptions({ kafka }: Declaration, { broker }: Node): Options {
  const { rack } = kafka.spec.kafka;
  if (!rack || !broker) return {};
  return { 'broker.rack': `\${env:${'envVarName' in rack ? rack.envVarName : RACK_VARIABLE}}` };
}

/** `properties` are the node's own, and show which answers it needs. */
export function machinePart({ kafka }: Declaration, properties: Options): PodPart {
  const { rack, listeners } = kafka.spec.kafka;
  const topologyKey = rack && 'topologyKey' in rack && properties['broker.rack'] ? rack.topologyKey : undefined;
  const asked = [
    ...(topologyKey ? [{ mark: RACK, variable: RACK_VARIABLE, question: { label: topologyKey } }] : []),
    ...listeners
      .map(({ name, configuration }) => ({
        mark: addressMarkOf(name),
        variable: addressVariableOf(name),
        question: { address: configuration?.preferredNodePortAddressType ?? ADDRESS_TYPES[0] },
      }))
      .filter(({ variable }) => properties['advertised.listeners']?.includes(`{env:${variable}}`)),
  ];
  if (asked.length === 0) return {};
  const questions: Questions = Object.fromEntries(asked.map(({ mark, question }) => [mark, question]));
  const items = asked.map(({ mark, variable }) => ({
    path: variable,
    fieldRef: { fieldPath: `metadata.annotations['${mark}']` },
  }));
  return {
    annotations: { [QUESTIONS]: JSON.stringify(questions) },
    requiredLabel: topologyKey,
    volumes: [{ name: 'machine', downwardAPI: { items } }],
    mounts: [{ name: 'machine', mountPath: DIRECTORY }],
    // A pod that waited for ever would look like one that recovers its logs.
    beforeFormat: `for name in ${asked.map(({ variable }) => variable).join(' ')}; do
  for _ in $(seq ${PATIENCE_SECONDS}); do [ -s ${DIRECTORY}/$name ] || sleep 1; done
  [ -s ${DIRECTORY}/$name ] || { echo "no pawl worker has read $name from this pod's Node: see the status of its PodSet"; exit 1; }
  export "$name=$(cat ${DIRECTORY}/$name)"
done
`,
  };
}

export function questionsOf({ metadata: { annotations } }: Marked): Questions {
  try {
    return Questions.parse(JSON.parse(annotations[QUESTIONS] ?? '{}'));
  } catch {
    return {};
  }
}

export function lacksAnswers(pod: Marked): boolean {
  return Object.keys(questionsOf(pod)).some((mark) => !pod.metadata.annotations[mark]);
}

/** Throws if the machine has no answer to one of them. */
export function answersOf(questions: Questions, machine: Machine): Record<string, string> {
  return Object.fromEntries(
    Object.entries(questions).map(([mark, question]) => {
      const answer = answerTo(question, machine);
      if (answer) return [mark, answer];
      throw new Error(
        `the Node ${machine.metadata.name} has no ${'label' in question ? `label ${question.label}` : 'address'}`,
      );
    }),
  );
}

/** The annotations to give a pod whose machine now answers otherwise. */
export function correctionOf(pod: Marked, machine: Machine): Record<string, string> | undefined {
  const changed = Object.entries(questionsOf(pod)).flatMap(([mark, question]) => {
    const [before, now] = [pod.metadata.annotations[mark], answerTo(question, machine)];
    return before && now && before !== now ? [[mark, now] as const] : [];
  });
  return changed.length > 0 ? { ...Object.fromEntries(changed), [MACHINE_CHANGED]: 'true' } : undefined;
}

function answerTo(question: Questions[string], { metadata, status }: Machine): string | undefined {
  if ('label' in question) return metadata.labels[question.label];
  const [first] = [question.address, ...ADDRESS_TYPES].flatMap((type) =>
    status.addresses.filter((each) => each.type === type).map(({ address }) => address),
  );
  return first && bracketed(first);
}

/** Terms are alternatives, so each of them must demand the label. */
export function requiringLabel(affinity: Readonly<Record<string, unknown>> = {}, key: string): object {
  const required = 'requiredDuringSchedulingIgnoredDuringExecution';
  const Term = z.looseObject({ matchExpressions: z.array(z.unknown()).default([]) });
  const NodeAffinity = z.looseObject({
    [required]: z
      .looseObject({ nodeSelectorTerms: z.array(Term).min(1) })
      .default({ nodeSelectorTerms: [Term.parse({})] }),
  });
  const declared = NodeAffinity.safeParse(affinity.nodeAffinity ?? {}).data;
  // Kubernetes says what is wrong with it, in the dry run.
  if (!declared) return affinity;
  const nodeSelectorTerms = declared[required].nodeSelectorTerms.map((term) => ({
    ...term,
    matchExpressions: [...term.matchExpressions, { key, operator: 'Exists' }],
  }));
  return { ...affinity, nodeAffinity: { ...declared, [required]: { ...declared[required], nodeSelectorTerms } } };
}
