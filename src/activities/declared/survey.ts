// Compares a declaration with the cluster. Planning and writing both start here, so a refusal holds at either time.
import { setImmediate as nextLoop } from 'node:timers/promises';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { NetworkPolicy } from '../../clients/kube/apis/networking-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import { assignedIn, upkeepAt } from '../../kafka/declared/addresses.ts';
import { parseDeclaration } from '../../kafka/declared/declaration.ts';
import { isBound } from '../../kafka/declared/difference.ts';
import { durabilityOf, omissionObjection, policyObjection } from '../../kafka/declared/durability.ts';
import { isolationObjection, lacksPolicy } from '../../kafka/declared/isolation.ts';
import { idsWith, type Ledger, nextLedger, nodesOf, type Upkeep } from '../../kafka/declared/ledger.ts';
import { listenerChangeObjection } from '../../kafka/declared/listener-changes.ts';
import { listenerObjection } from '../../kafka/declared/listener-checks.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { migrated } from '../../kafka/declared/migration.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import type { Draft } from '../../kafka/declared/objects.ts';
import { ofKind } from '../../kafka/declared/of-kind.ts';
import { unworkableObjection } from '../../kafka/declared/option-checks.ts';
import { optionsOf } from '../../kafka/declared/options.ts';
import { KAFKA_USER } from '../../kafka/declared/pod.ts';
import {
  conversionObjection,
  converted,
  lostQuorumObjection,
  newUuid,
  nextQuorum,
  quorumObjection,
} from '../../kafka/declared/quorum.ts';
import type { Layout } from '../../kafka/declared/layout.ts';
import {
  claimObjection,
  lostClaimObjection,
  type Objection,
  structuralObjection,
  wantedLevel,
} from '../../kafka/declared/refusals.ts';
import { parseManifest } from '../../kafka/entities/manifest.ts';
import type { ApplyKafkaRequest } from '../../operations/apply-kafka.ts';
import { type FailureType, PawlError } from '../../operations/failure.ts';
import { bindingOf } from '../../services/kafka/binding.ts';
import { type Certificates, readCertificates, type Wanted, wantedOf } from '../../services/kafka/certificates.ts';
import { readFiles } from '../../services/kafka/config-maps.ts';
import { readInventory, readLedger, resourceOf } from '../../services/kafka/inventory.ts';
import { findKafka } from '../../services/kafka/strimzi.ts';
import type { Step } from '../step.ts';
import { declaredSuperUsers } from '../../kafka/declared/security.ts';
import { exemptionOf } from './exemption.ts';
import { expectOwner } from './ownership.ts';

export type Declared = Pick<ApplyKafkaRequest, 'documents' | 'image'>;

export interface Survey extends Wanted, Omit<Certificates, 'layout'> {
  readonly layout: Layout;
  readonly certificateLayout: Certificates['layout'];
  readonly recorded?: Ledger;
  readonly ledger: Ledger & { readonly upkeep: Upkeep };
  readonly present: readonly KubeObject[];
  readonly pods: readonly Pod[];
}

/** With `converts`, it takes the quorum for the dynamic one that it is about to become. */
export async function survey(step: Step, { documents, image }: Declared, { converts = false } = {}): Promise<Survey> {
  const declaration = parseDeclaration(documents);
  const { name, kafka } = declaration;
  if (image) kafka.spec.kafka.image = image;
  const [present, recorded, strimzi] = await Promise.all([
    readInventory(step, name),
    readLedger(step, name),
    findKafka(step, name),
  ]);
  if (strimzi) {
    throw new PawlError('CONFLICT', `Strimzi owns a cluster named ${name} in this namespace`, {
      object: refOf(strimzi),
      nextStep: `Change it with kubectl and roll it with "pawl kafka roll ${name}", or choose another name`,
    });
  }
  await expectOwner(
    step,
    name,
    recorded,
    declaration.pools.map(({ metadata }) => metadata.name),
  );
  const stateful = present.find(({ kind }) => kind === 'PodSet' || kind === 'PersistentVolumeClaim');
  if (stateful && !recorded) {
    throw new PawlError(
      'CONFLICT',
      `${refOf(stateful)} exists, but the ConfigMap ${namesOf(name).ledger} with the cluster's ids is gone`,
      {
        nextStep: `Restore it from a backup, or start over with "pawl kafka delete ${name} --delete-data"`,
      },
    );
  }
  const claims = present.filter(({ kind }) => kind === 'PersistentVolumeClaim');
  // An earlier attempt may be replacing a claim that has no volume.
  const leaving = present.find(
    (object) => object.kind !== 'Pod' && isTerminating(object) && (!claims.includes(object) || isBound(object)),
  );
  if (leaving)
    throw new PawlError('CONFLICT', `${refOf(leaving)} is being deleted`, {
      object: refOf(leaving),
      nextStep: 'Apply again once it is gone',
    });

  if (converts && recorded) refuse('UNSUPPORTED', conversionObjection(recorded));
  const stored = converts && recorded ? converted(name, recorded) : recorded;
  const before = migrated(stored ?? { clusterId: newUuid(), pools: [], retiring: [], user: KAFKA_USER }, present);
  const pods = ofKind('Pod', present);
  const { config } = kafka.spec.kafka;
  const { resource: uid } = step.operation;
  const bound = claims.filter(isBound).map(({ metadata }) => metadata.name);
  const claimNames = claims.map(({ metadata }) => metadata.name);
  const resized = nextLedger(declaration, before);
  const next = {
    ...resized,
    quorum: nextQuorum(declaration, before, resized, { isNew: !recorded, claims: claimNames, bound }),
    durability: durabilityOf(config),
    superUsers: kafka.spec.kafka.authorization && declaredSuperUsers(declaration),
    exempt: await exemptionOf(step, declaration, parseManifest(documents).users, before, pods),
    resource: uid === undefined ? undefined : { uid, binding: await bindingOf(step, name, present) },
  };
  refuse('UNSAFE', structuralObjection(name, before, next, bound) ?? quorumObjection(declaration, before, next));
  refuse('UNSAFE', lostQuorumObjection(name, before, next, claimNames));
  // An apply that was stopped may have written what no node runs with.
  for (const earlier of [before.durability ?? {}, ...pods.filter(isBroker).map(optionsOf)])
    refuse('UNSAFE', omissionObjection(earlier, config) ?? policyObjection(earlier, config));
  refuse('UNSUPPORTED', unworkableObjection(config, idsWith(next, 'broker').length));
  const layout = {
    declaration,
    namespace: step.namespace,
    nodes: nodesOf(declaration, next),
    user: next.user,
    exempt: next.exempt,
    quorum: next.quorum,
    assigned: assignedIn(present),
    files: await readFiles(step, declaration),
  };
  refuse('UNSUPPORTED', listenerObjection(layout));
  refuse('UNSAFE', listenerChangeObjection(layout, present));
  if (lacksPolicy(name, present)) {
    const { items } = await step.kube.resource(NetworkPolicy, step.namespace).list();
    refuse('UNSAFE', isolationObjection(declaration, present, items));
  }
  const formatLevel = before.metadataLevel === undefined ? wantedLevel(declaration) : next.formatLevel;
  const ledger = { ...next, formatLevel, upkeep: upkeepAt(layout) };
  const certificates = await readCertificates(
    step,
    { cluster: name, nodes: layout.nodes, upkeep: ledger.upkeep },
    present,
  );
  const wanted = await wantedOf(certificates);
  // Checking a large cluster's certificates and drafting its objects each take a while, so other work gets in between.
  await nextLoop();
  return {
    ...certificates,
    ...wanted,
    certificateLayout: certificates.layout,
    layout,
    recorded,
    ledger,
    present,
    pods,
  };
}

export function expectClaims(step: Step, { layout, ledger, present }: Survey, drafts: readonly Draft[]): void {
  refuse('UNSAFE', claimObjection(drafts, present));
  if (step.operation.resource !== undefined && ledger.metadataLevel !== undefined)
    refuse(
      'UNSAFE',
      lostClaimObjection(drafts, present, layout.declaration.kafka.spec.operations?.replaceUnresponsive),
    );
}

export function refuse(type: FailureType, objection: Objection | undefined): void {
  if (objection) throw new PawlError(type, objection.message, objection);
}

/** Throws if an object that pawl is about to create exists without the cluster's label. */
export async function expectFree(step: Step, wanted: readonly { kind: string; name: string }[]): Promise<void> {
  let taken: KubeObject | undefined;
  // A few at a time, as all other operations on this cluster queue behind what has been asked.
  for (let at = 0; at < wanted.length && !taken; at += 10) {
    const asked = wanted.slice(at, at + 10).map(({ kind, name }) => resourceOf(step, kind).get(name));
    taken = (await Promise.all(asked)).find(Boolean);
  }
  if (!taken) return;
  throw new PawlError('CONFLICT', `${refOf(taken)} exists and does not belong to this cluster`, {
    object: refOf(taken),
    nextStep: 'Give the cluster or its pool another name, or remove that object',
  });
}
