// NetworkPolicies add up, so pawl's could open what the user's own keep closed.
import type { NetworkPolicy } from '../../clients/kube/apis/networking-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { matchesSelector } from '../../clients/kube/selector.ts';
import { refOf } from '../../clients/kube/status.ts';
import { METRICS_PORT, namesOf } from './names.ts';
import { formerRulesInUse, networkPolicyOf } from './network-policy.ts';
import { ofKind } from './of-kind.ts';
import type { Objection } from './refusals.ts';
import type { Declaration } from './schema.ts';
import { brokersIn } from './served.ts';

/** Whether the cluster runs without pawl's policy, so that only other people's decide who reaches it. */
export function lacksPolicy(cluster: string, present: readonly KubeObject[]): boolean {
  return (
    present.some(({ kind }) => kind === 'Pod' || kind === 'PodSet') &&
    !ofKind('NetworkPolicy', present).some(({ metadata }) => metadata.name === namesOf(cluster).networkPolicy)
  );
}

/** For a cluster that lacks pawl's policy. `policies` are all of its namespace. */
export function isolationObjection(
  declaration: Declaration,
  present: readonly KubeObject[],
  policies: readonly NetworkPolicy[],
): Objection | undefined {
  const draft = networkPolicyOf(declaration);
  const open = [...draft.spec.ingress, ...formerRulesInUse(draft, present)]
    .flatMap(({ ports, from }) => (from ? [] : ports.map(({ port }) => port)))
    .filter((port) => port !== METRICS_PORT);
  for (const { labels } of brokersIn(present)) {
    const selecting = policies.filter(
      ({ spec }) => spec.policyTypes.includes('Ingress') && matchesSelector(spec.podSelector, labels),
    );
    const [first] = selecting;
    const closed = open.find((port) => !selecting.some((policy) => admitsEveryone(policy, port)));
    if (first && closed !== undefined)
      return {
        message: `${refOf(first)} isolates the brokers, and the NetworkPolicy that pawl adds would open their port ${closed} to everyone`,
        nextStep:
          'List its clients in the networkPolicyPeers of every listener, and remove or renumber a listener only in a later apply',
        object: refOf(first),
      };
  }
  return undefined;
}

function admitsEveryone({ spec }: NetworkPolicy, port: number): boolean {
  return spec.ingress.some(
    ({ from, ports }) =>
      from.length === 0 &&
      (ports.length === 0 || ports.some((each) => each.port === port && (each.protocol ?? 'TCP') === 'TCP')),
  );
}
