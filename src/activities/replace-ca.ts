// The steps of a CA's replacement.
import { type Pod, Secret } from '../clients/kube/apis/core-v1.ts';
import {
  type AuthorityLayout,
  contentOf,
  expectOldCaGone,
  newReplacement,
  PHASES,
  type Phase,
  type Replacement,
  replacementIn,
} from '../kafka/declared/authority.ts';
import { clientsLayoutOf } from '../kafka/declared/clients-ca.ts';
import { hashOf } from '../kafka/declared/hash.ts';
import { RENEWAL_REASONS } from '../kafka/declared/members.ts';
import { type CaRole, CLIENTS_CA, caNamesOf, LOADED, namesOf } from '../kafka/declared/names.ts';
import { type Content, contentsOf, stampsOf } from '../kafka/declared/secrets.ts';
import { expiryOf, issueLeaf, shareKey } from '../kafka/declared/x509.ts';
import { formatList } from '../kafka/format-list.ts';
import type { Policy } from '../kafka/snapshot.ts';
import { PawlError } from '../operations/failure.ts';
import { abridged } from '../operations/lines.ts';
import type { Outcome } from '../operations/protocol.ts';
import { outlineReplacement, type ReplaceCaPlan } from '../operations/replace-ca.ts';
import type { RollKafkaRequest } from '../operations/roll-kafka.ts';
import { orConflict, wantedOf } from '../services/kafka/certificates.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { podSetSource } from '../services/kafka/podsets.ts';
import { podSetsTarget } from '../services/kafka/target.ts';
import { DECLARED } from './declared/rights.ts';
import { type Running, surveyRunning } from './declared/running.ts';
import { writeSecrets } from './declared/store.ts';
import * as users from './declared/users.ts';
import { VERIFY_PATIENCE_MS } from './declared/verify.ts';
import { defineStep } from './define-step.ts';
import { deleteIfSame } from './delete.ts';
import { planRoll } from './kafka/plan.ts';
import { core } from './rights.ts';
import type { Look, Step } from './step.ts';

export interface Progress {
  readonly cluster: string;
  /** A hash of the certificate of the CA that is being replaced. */
  readonly oldCa: string;
  readonly role?: CaRole;
}

const SECRETS = core('create update delete', 'secrets');

export * from './renew-kafka.ts';

export const planReplacement = defineStep({ disruptive: false, rights: [DECLARED] }, forecastReplacement);
/** Clients that lack the new CA fail from the second phase on, whichever pod restarts first. */
export const enterPhase = defineStep({ disruptive: true, rights: [DECLARED, SECRETS] }, advance);
export const reissueUsers = defineStep({ disruptive: false, rights: [DECLARED, SECRETS] }, users.reissueUsers);
export const endReplacement = defineStep({ disruptive: false, rights: [DECLARED, SECRETS] }, forgetOldCa);

async function forecastReplacement(
  step: Step,
  { roll, policy, role }: { roll: RollKafkaRequest; policy: Policy; role?: CaRole },
) {
  const { target: name } = step.operation;
  const found = await surveyRunning(step, name);
  const begun = await recorded(found, role);
  const replacement = begun ?? (await orConflict(newReplacement(layoutOf(found, role), found.contents, Date.now())));
  const coming = withReplacement(found, replacement, role);
  if (role === 'clients') expectApart(found, replacement);
  const { warnings, secrets } = await wantedOf(coming);
  const brokers = secrets.filter(({ content }) => CLIENTS_CA in content).map((secret) => secret.name);
  const chosen = role === 'clients' ? { pods: brokers } : { all: true };
  const restarts = await planRoll(step, {
    request: { ...roll, ...chosen },
    policy,
    onlyFor: role && brokers.length === 0 ? RENEWAL_REASONS : undefined,
  });
  const plan: ReplaceCaPlan = {
    name,
    phases: PHASES.slice(PHASES.indexOf(replacement.phase)),
    isOwnCa: !replacement.isGenerated,
    clients: role === 'clients' || undefined,
    roll: restarts.plan,
    warnings: [
      ...(begun ? ['an earlier operation has begun this replacement, and this one finishes it'] : []),
      ...warnings,
      ...restarts.plan.warnings,
    ],
  };
  const rolls = plan.phases.filter((phase) => phase !== 'sign' || role !== 'clients').length;
  return {
    plan,
    outline: abridged(outlineReplacement(plan)),
    oldCa: hashOf(replacement.oldCertificate),
    // An approval holds only for the very CA that the user has brought.
    basis: replacement.isGenerated ? undefined : hashOf(replacement.next.certificate),
    onlyFor: RENEWAL_REASONS,
    clusterWindows: found.ledger.upkeep?.maintenanceTimeWindows,
    refusal: restarts.refusal,
    outcome: `${rolls} ${rolls === 1 ? 'roll' : 'rolls'} of ${restarts.plan.pods.length} pods`,
  };
}

/** A phase is only ever entered from the one before it, and on the nodes' own word that it is over. */
async function advance(step: Step, { cluster, oldCa, role, phase }: Progress & { phase: Phase }): Promise<Outcome> {
  const found = await surveyRunning(step, cluster);
  const begun = await recorded(found, role);
  const replacement =
    begun ??
    (phase === 'trust'
      ? await orConflict(newReplacement(layoutOf(found, role), found.contents, Date.now()))
      : undefined);
  if (!replacement || hashOf(replacement.oldCertificate) !== oldCa) throw finishedByOthers(cluster);
  if (begun && PHASES.indexOf(begun.phase) >= PHASES.indexOf(phase)) return {};
  if (begun) await expectPhaseOver(step, found, begun, role);
  if (role === 'clients') expectApart(found, replacement);
  if (role === 'clients' && phase === 'drop') await users.expectUsersOf(step, cluster, replacement.next.certificate);
  const secret = { name: caNamesOf(cluster, role).caReplacement, content: contentOf({ ...replacement, phase }) };
  await writeSecrets(step, cluster, [secret], found.stored);
  return { outcome: `noted in the Secret ${secret.name}` };
}

async function forgetOldCa(step: Step, { cluster, oldCa, role }: Progress): Promise<Outcome> {
  const found = await surveyRunning(step, cluster);
  const [replacement, secret] = [await recorded(found, role), found.stored.get(caNamesOf(cluster, role).caReplacement)];
  if (secret && replacement?.phase === 'drop' && hashOf(replacement.oldCertificate) === oldCa) {
    await orConflict(Promise.try(expectOldCaGone, layoutOf(found, role), found.contents, replacement));
    await expectPhaseOver(step, found, replacement, role);
    await deleteIfSame(step, step.kube.resource(Secret, step.namespace), secret.metadata);
  }
  return { outcome: 'the old CA is gone' };
}

/** Each node must have loaded its Secret. Of a new cluster CA it must take a certificate, and after the first phase show one. */
async function expectPhaseOver(
  step: Step,
  found: Running,
  { phase, next, oldCertificate }: Replacement,
  role: CaRole | undefined,
): Promise<void> {
  const { cluster } = found.layout;
  if (expiryOf(next.certificate) <= Date.now())
    throw new PawlError('UNSAFE', 'the new CA has expired', {
      nextStep: `Delete the Secret ${caNamesOf(cluster, role).caReplacement}, and replace the CA again`,
    });
  const wanted = contentsOf((await wantedOf(found)).secrets);
  const { certificate, key } = await issueLeaf(next, 'pawl', [], 1, Date.now());
  const trusted = phase === 'trust' ? oldCertificate + next.certificate : next.certificate;
  const identity = role === 'clients' ? undefined : { 'tls.crt': certificate, 'tls.key': key, 'ca.crt': trusted };
  const source = podSetSource(step, cluster, identity);
  const look = async (kafka: Cluster): Promise<Look<undefined>> => {
    const members = await kafka.members();
    const snapshot = await kafka.quickSnapshot(members);
    const behind = members
      .filter(
        ({ name, pod }) =>
          !pod || !hasCa(pod, wanted.get(name)) || !snapshot.some((node) => node.pod === name && node.answer),
      )
      .map(({ name }) => name);
    if (behind.length === 0) return { done: undefined };
    const [message, object] = [
      `${formatList(behind)} cannot be seen to have finished the phase "${phase}"`,
      `pod/${behind[0]}`,
    ];
    if (step.spentMs < VERIFY_PATIENCE_MS) return { blocker: { reason: 'Verifying', message, object } };
    throw new PawlError('UNSAFE', message, { object, nextStep: 'Bring that node back' });
  };
  await Cluster.observe(step, podSetsTarget(cluster), (kafka) => step.waitFor(() => look(kafka)), source);
}

function hasCa(pod: Pod, content: Content | undefined): boolean {
  return pod.metadata.annotations[LOADED.ca] === stampsOf(content)[LOADED.ca];
}

function layoutOf({ layout }: Running, role: CaRole | undefined): AuthorityLayout {
  if (role !== 'clients') return layout;
  if (layout.upkeep.clientsCa) return clientsLayoutOf(layout);
  throw new PawlError('NOT_FOUND', `the cluster ${layout.cluster} has no clients CA`, {
    nextStep: 'It gets one with spec.clientsCa, or with a listener whose authentication is tls',
  });
}

/** An operation without documents keeps the brokers' copy in place of such a CA, so its phases would pass and do nothing. */
function expectApart({ layout, contents }: Running, { next }: Replacement): void {
  if (!shareKey(next.certificate, contents.get(namesOf(layout.cluster).admin)?.['ca.crt'] ?? '')) return;
  throw new PawlError(
    'CONFLICT',
    'the new clients CA shares a key with the cluster CA, so any user could connect as a node does',
    {
      nextStep: 'Give clients a CA of their own, and leave a common root out of both ca.crt',
    },
  );
}

function recorded({ layout, contents }: Running, role: CaRole | undefined): Promise<Replacement | undefined> {
  return orConflict(Promise.try(replacementIn, layout.cluster, contents, role));
}

function withReplacement(found: Running, replacement: Replacement, role: CaRole | undefined): Running {
  const { caReplacement } = caNamesOf(found.layout.cluster, role);
  return { ...found, contents: new Map([...found.contents, [caReplacement, contentOf(replacement)]]) };
}

function finishedByOthers(cluster: string): PawlError {
  return new PawlError(
    'SUPERSEDED',
    `someone else has since finished or ended the replacement of the CA of ${cluster}`,
    {
      nextStep: 'See "pawl ops list" for who did',
    },
  );
}
