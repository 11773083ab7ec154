// Who may connect to a cluster's nodes.
import type { KubeObject } from '../../clients/kube/meta.ts';
import type { PolicyDraft } from './drafted.ts';
import { LABELS, labelsOf, METRICS_PORT, namesOf, PORTS } from './names.ts';
import { ofKind } from './of-kind.ts';
import type { Declaration } from './schema.ts';

/** pawl's servers and workers may run in any namespace. These ports ask for a certificate all the same. */
const PAWL = { namespaceSelector: {}, podSelector: { matchLabels: { 'app.kubernetes.io/name': 'pawl' } } };

/** Without peers, the port is open. */
const ruleOf = (port: number, peers: readonly object[] = []) => ({
  ports: [{ port, protocol: 'TCP' }],
  from: peers.length > 0 ? peers : undefined,
});

export function networkPolicyOf({ name: cluster, kafka }: Declaration): PolicyDraft {
  const { listeners, metricsConfig } = kafka.spec.kafka;
  const podSelector = {
    matchLabels: { [LABELS.cluster]: cluster },
    matchExpressions: [{ key: LABELS.node, operator: 'Exists' }],
  };
  const ingress = [
    ...Object.values(PORTS).map((port) => ruleOf(port, [{ podSelector }, PAWL])),
    ...listeners.map(({ port, networkPolicyPeers }) => ruleOf(port, networkPolicyPeers)),
    ...(metricsConfig ? [ruleOf(METRICS_PORT)] : []),
  ];
  return {
    kind: 'NetworkPolicy',
    metadata: { name: namesOf(cluster).networkPolicy, labels: labelsOf(cluster), annotations: {} },
    spec: { podSelector, policyTypes: ['Ingress'], ingress },
  };
}

/** A port that is no longer declared stays as open as it was, for as long as some node listens on it. */
export function formerRulesInUse(draft: PolicyDraft, present: readonly KubeObject[]): PolicyDraft['spec']['ingress'] {
  const served = ofKind('Pod', present)
    .filter(({ metadata }) => metadata.labels[LABELS.node] !== undefined)
    .flatMap(({ spec }) => spec.containers.filter(({ name }) => name === 'kafka'))
    .flatMap(({ ports }) => ports.map(({ containerPort }) => containerPort));
  const declared = draft.spec.ingress.flatMap(({ ports }) => ports.map(({ port }) => port));
  const live = ofKind('NetworkPolicy', present).find(({ metadata }) => metadata.name === draft.metadata.name);
  return [...new Set(served).difference(new Set(declared))]
    .sort((a, b) => a - b)
    .flatMap((port) => {
      const rule = live?.spec.ingress.find(({ ports }) => ports.some((each) => each.port === port));
      return live && !rule ? [] : [ruleOf(port, rule?.from)];
    });
}
