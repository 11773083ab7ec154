// The steps of a renewal.
import { hashOf } from '../kafka/declared/hash.ts';
import { podSetMembers, RENEWAL_REASONS } from '../kafka/declared/members.ts';
import { namesOf } from '../kafka/declared/names.ts';
import { judgeReload } from '../kafka/declared/reload.ts';
import { overdueNodes } from '../kafka/declared/renewal.ts';
import { contentsOf } from '../kafka/declared/secrets.ts';
import { expiryOf } from '../kafka/declared/x509.ts';
import { formatList } from '../kafka/format-list.ts';
import type { Policy } from '../kafka/snapshot.ts';
import { PawlError } from '../operations/failure.ts';
import { abridged } from '../operations/lines.ts';
import type { Outcome } from '../operations/protocol.ts';
import { outlineRenewal, type RenewKafkaPlan } from '../operations/renew-kafka.ts';
import type { RollKafkaRequest } from '../operations/roll-kafka.ts';
import { readShown, wantedOf } from '../services/kafka/certificates.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { podSetSource, readPods } from '../services/kafka/podsets.ts';
import { forecastReloads } from '../services/kafka/reloads.ts';
import { podSetsTarget } from '../services/kafka/target.ts';
import { forecastRestarts } from './declared/restarts.ts';
import { DECLARED } from './declared/rights.ts';
import * as running from './declared/running.ts';
import { VERIFY_PATIENCE_MS } from './declared/verify.ts';
import { defineStep } from './define-step.ts';
import { expectPods } from './kafka/plan.ts';
import { withCluster } from './kafka/with-cluster.ts';
import { core, rightsIn } from './rights.ts';
import type { Look, Step } from './step.ts';

export { awaitNodes, reloadCertificates } from './apply-kafka.ts';
export * from './roll-kafka.ts';

export const planRenewal = defineStep({ disruptive: false, rights: [DECLARED] }, forecastRenewal);
export const writeCertificates = defineStep(
  { disruptive: false, rights: [DECLARED, core('create update', 'secrets'), rightsIn('pawl.dev')('patch', 'podsets')] },
  running.writeCertificates,
);
export const verifyCertificates = defineStep({ disruptive: false, rights: [DECLARED] }, expectShown);

async function forecastRenewal(
  step: Step,
  { roll, policy, ifDue }: { roll: RollKafkaRequest; policy: Policy; ifDue: boolean },
) {
  const { target: name } = step.operation;
  const found = await running.surveyRunning(step, name);
  const { layout, ledger, sets, pods, contents } = found;
  const [nodes, { admin }] = [layout.nodes.map((node) => node.name), namesOf(name)];
  expectPods(roll, nodes);
  const target = { ...podSetsTarget(name), clusterId: ledger.clusterId };
  const identity = (await wantedOf(found)).secrets.find((secret) => secret.name === admin)?.content;
  const look = async (cluster: Cluster) => {
    const situation = await cluster.safetySnapshot(nodes);
    const renewed = ifDue ? overdueNodes(layout, contents, situation, Date.now()) : [admin, ...nodes];
    // By naming the certificates that go, a retry keeps those that it has already issued.
    const reissue = renewed.map((secret) => hashOf(contents.get(secret)?.['tls.crt'] ?? ''));
    const { secrets, warnings } = await wantedOf(found, reissue);
    const wanted = contentsOf(secrets);
    // A reload reaches every broker at once, so a canary takes the restarts instead.
    const after = roll.canary ? { pods, reloads: [] } : await forecastReloads(cluster, pods, wanted, layout.upkeep);
    const members = podSetMembers(
      sets.map((set) => running.stamped(set, wanted)),
      after.pods,
    ).filter(({ pod }) => pod);
    return { situation: { ...situation, members }, reissue, secrets, warnings, reloads: after.reloads };
  };
  const { situation, reissue, secrets, warnings, reloads } = await Cluster.observe(
    step,
    target,
    look,
    podSetSource(step, name, identity),
  );

  const named = sets.map(({ metadata }) => metadata.name);
  const restarts = await forecastRestarts(step, {
    target,
    named,
    request: roll,
    policy,
    situation,
    onlyFor: RENEWAL_REASONS,
  });
  const plan: RenewKafkaPlan = {
    name,
    secrets: secrets.filter(({ isChanged }) => isChanged).map((secret) => secret.name),
    reloads,
    roll: restarts.plan,
    warnings: [...warnings, ...restarts.warnings],
  };
  return {
    plan,
    outline: abridged(outlineRenewal(plan)),
    reissue,
    onlyFor: RENEWAL_REASONS,
    clusterWindows: ledger.upkeep?.maintenanceTimeWindows,
    refusal: restarts.refusal,
    outcome: `${plan.secrets.length} Secrets change; ${restarts.outcome}`,
  };
}

/** Success rests on what each node shows to a new connection. */
async function expectShown(
  step: Step,
  { cluster: name, except }: { cluster: string; except: readonly string[] },
): Promise<Outcome & { endTime?: string; warnings: string[] }> {
  const { layout, contents } = await running.surveyRunning(step, name);
  // The copies of listeners that are not known cannot be compared.
  const contentOf = (pod: string) =>
    layout.upkeep.listeners ? (contents.get(pod) ?? {}) : { 'tls.crt': contents.get(pod)?.['tls.crt'] ?? '' };
  return withCluster(step, podSetsTarget(name), (cluster) =>
    step.waitFor(async (): Promise<Look<Outcome & { endTime?: string; warnings: string[] }>> => {
      const pods = await readPods(step, name);
      const nodes = await Promise.all(
        layout.nodes.map(async ({ name: node }) => {
          const pod = pods.find(({ metadata }) => metadata.name === node);
          const shown = pod && (await readShown(cluster, pod, layout.upkeep));
          return { node, shown, isLoaded: judgeReload(contentOf(node), shown) === 'loaded' };
        }),
      );
      const behind = nodes.filter(({ isLoaded }) => !isLoaded).map(({ node }) => node);
      const lacking = behind.filter((node) => !except.includes(node));
      const messageOf = (each: readonly string[]) =>
        `${formatList(each)} cannot be seen to show the certificates in its Secret`;
      if (lacking.length > 0) {
        const [message, object] = [messageOf(lacking), `pod/${lacking[0]}`];
        if (step.spentMs < VERIFY_PATIENCE_MS) return { blocker: { reason: 'Verifying', message, object } };
        throw new PawlError('RESTART_FAILED', message, { object, nextStep: "See the pod's log, and renew again" });
      }
      const ends = nodes
        .flatMap(({ node, shown }) => [
          ...(shown ? [shown.node, ...shown.listeners.map(({ chain }) => chain)] : []),
          ...Object.entries(contents.get(node) ?? {}).flatMap(([key, pem]) => (key.endsWith('.crt') ? [pem] : [])),
        ])
        .map(expiryOf);
      const endTime = ends.length > 0 ? new Date(Math.min(...ends)).toISOString() : undefined;
      const outcome = `the first to expire does so at ${endTime}`;
      return { done: { endTime, outcome, warnings: behind.length > 0 ? [messageOf(behind)] : [] } };
    }),
  );
}
