// The steps of a CA's replacement.
import { type Pod, Secret } from '../clients/kube/apis/core-v1.ts';
import {
  contentOf,
  expectOldCaGone,
  newReplacement,
  PHASES,
  type Phase,
  type Replacement,
  replacementIn,
} from '../kafka/declared/authority.ts';
import { hashOf } from '../kafka/declared/hash.ts';
import { RENEWAL_REASONS } from '../kafka/declared/members.ts';
import { LOADED, namesOf } from '../kafka/declared/names.ts';
import { type Content, contentsOf, stampsOf } from '../kafka/declared/secrets.ts';
import { expiryOf, issueLeaf } from '../kafka/declared/x509.ts';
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
}

const SECRETS = core('create update delete', 'secrets');

export * from './renew-kafka.ts';

export const planReplacement = defineStep({ disruptive: false, rights: [DECLARED] }, forecastReplacement);
/** Clients that lack the new CA fail from the second phase on, whichever pod restarts first. */
export const enterPhase = defineStep({ disruptive: true, rights: [DECLARED, SECRETS] }, advance);
export const endReplacement = defineStep({ disruptive: false, rights: [DECLARED, SECRETS] }, forgetOldCa);

async function forecastReplacement(step: Step, { roll, policy }: { roll: RollKafkaRequest; policy: Policy }) {
  const { target: name } = step.operation;
  const found = await surveyRunning(step, name);
  const begun = await recorded(found);
  const replacement = begun ?? (await orConflict(newReplacement(found.layout, found.contents, Date.now())));
  const { warnings } = await wantedOf(withReplacement(found, replacement));
  const restarts = await planRoll(step, { request: { ...roll, all: true }, policy });
  const plan: ReplaceCaPlan = {
    name,
    phases: PHASES.slice(PHASES.indexOf(replacement.phase)),
    isOwnCa: !replacement.isGenerated,
    roll: restarts.plan,
    warnings: [
      ...(begun ? ['an earlier operation has begun this replacement, and this one finishes it'] : []),
      ...warnings,
      ...restarts.plan.warnings,
    ],
  };
  return {
    plan,
    outline: abridged(outlineReplacement(plan)),
    oldCa: hashOf(replacement.oldCertificate),
    // An approval holds only for the very CA that the user has brought.
    basis: replacement.isGenerated ? undefined : hashOf(replacement.next.certificate),
    onlyFor: RENEWAL_REASONS,
    clusterWindows: found.ledger.upkeep?.maintenanceTimeWindows,
    refusal: restarts.refusal,
    outcome: `${plan.phases.length} ${plan.phases.length === 1 ? 'roll' : 'rolls'} of ${restarts.plan.pods.length} pods`,
  };
}

/** A phase is only ever entered from the one before it, and on the nodes' own word that it is over. */
async function advance(step: Step, { cluster, oldCa, phase }: Progress & { phase: Phase }): Promise<Outcome> {
  const found = await surveyRunning(step, cluster);
  const begun = await recorded(found);
  const replacement =
    begun ??
    (phase === 'trust' ? await orConflict(newReplacement(found.layout, found.contents, Date.now())) : undefined);
  if (!replacement || hashOf(replacement.oldCertificate) !== oldCa) throw finishedByOthers(cluster);
  if (begun && PHASES.indexOf(begun.phase) >= PHASES.indexOf(phase)) return {};
  if (begun) await expectPhaseOver(step, found, begun);
  const secret = { name: namesOf(cluster).caReplacement, content: contentOf({ ...replacement, phase }) };
  await writeSecrets(step, cluster, [secret], found.stored);
  return { outcome: `noted in the Secret ${secret.name}` };
}

async function forgetOldCa(step: Step, { cluster, oldCa }: Progress): Promise<Outcome> {
  const found = await surveyRunning(step, cluster);
  const [replacement, secret] = [await recorded(found), found.stored.get(namesOf(cluster).caReplacement)];
  if (secret && replacement?.phase === 'drop' && hashOf(replacement.oldCertificate) === oldCa) {
    await orConflict(Promise.try(expectOldCaGone, found.layout, found.contents, replacement));
    await expectPhaseOver(step, found, replacement);
    await deleteIfSame(step, step.kube.resource(Secret, step.namespace), secret.metadata);
  }
  return { outcome: 'the old CA is gone' };
}

/** Each node must have loaded its Secret, take a certificate of the new CA's, and after the first phase show one. */
async function expectPhaseOver(
  step: Step,
  found: Running,
  { phase, next, oldCertificate }: Replacement,
): Promise<void> {
  const { cluster } = found.layout;
  if (expiryOf(next.certificate) <= Date.now())
    throw new PawlError('UNSAFE', 'the new CA has expired', {
      nextStep: `Delete the Secret ${namesOf(cluster).caReplacement}, and replace the CA again`,
    });
  const wanted = contentsOf((await wantedOf(found)).secrets);
  const { certificate, key } = await issueLeaf(next, 'pawl', [], 1, Date.now());
  const trusted = phase === 'trust' ? oldCertificate + next.certificate : next.certificate;
  const source = podSetSource(step, cluster, { 'tls.crt': certificate, 'tls.key': key, 'ca.crt': trusted });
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

function recorded({ layout, contents }: Running): Promise<Replacement | undefined> {
  return orConflict(Promise.try(replacementIn, layout.cluster, contents));
}

function withReplacement(found: Running, replacement: Replacement): Running {
  const { caReplacement } = namesOf(found.layout.cluster);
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
