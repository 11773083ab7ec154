// Compares a declaration with the cluster. Planning and writing both start here, so a refusal holds at either time.
import { randomBytes } from 'node:crypto';
import { setImmediate as nextLoop } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Pod, Secret } from '../../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import {
  CertificateProblem,
  type Content,
  type WantedSecret,
  wantedSecrets,
} from '../../kafka/declared/certificates.ts';
import { parseDeclaration } from '../../kafka/declared/declaration.ts';
import { isBound } from '../../kafka/declared/difference.ts';
import { durabilityOf, omissionObjection, policyObjection } from '../../kafka/declared/durability.ts';
import { idsWith, type Ledger, nextLedger, nodesOf } from '../../kafka/declared/ledger.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { migrated } from '../../kafka/declared/migration.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { unworkableObjection } from '../../kafka/declared/option-checks.ts';
import { optionsOf } from '../../kafka/declared/options.ts';
import { KAFKA_USER } from '../../kafka/declared/pod.ts';
import type { Layout } from '../../kafka/declared/properties.ts';
import { type Objection, structuralObjection, wantedLevel } from '../../kafka/declared/refusals.ts';
import type { Declaration } from '../../kafka/declared/schema.ts';
import type { ApplyKafkaRequest } from '../../operations/apply-kafka.ts';
import { type FailureType, PawlError } from '../../operations/failure.ts';
import { findKafka } from '../../services/kafka/strimzi.ts';
import { textsOf } from '../../services/secret.ts';
import type { Step } from '../step.ts';
import { readInventory, readLedger, resourceOf } from './inventory.ts';

export type Declared = Pick<ApplyKafkaRequest, 'documents' | 'image'>;

export interface Survey {
  readonly layout: Layout;
  readonly recorded?: Ledger;
  readonly ledger: Ledger;
  readonly present: readonly KubeObject[];
  readonly pods: readonly Pod[];
  /** What the Secrets hold now, by name. */
  readonly contents: ReadonlyMap<string, Content>;
  readonly secrets: readonly (WantedSecret & { readonly isChanged: boolean })[];
  readonly warnings: readonly string[];
  /** A certificate is renewed that would not last until the next of the cluster's windows. */
  readonly isUrgent: boolean;
}

export async function survey(step: Step, { documents, image }: Declared): Promise<Survey> {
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

  const before = migrated(
    recorded ?? { clusterId: newClusterId(), pools: [], retiring: [], user: KAFKA_USER },
    present,
  );
  const pods = present.filter((object): object is Pod => object.kind === 'Pod');
  const { config } = kafka.spec.kafka;
  const next = { ...nextLedger(declaration, before), durability: durabilityOf(config) };
  const bound = claims.filter(isBound).map(({ metadata }) => metadata.name);
  refuse('UNSAFE', structuralObjection(name, before, next, bound));
  // An apply that was stopped may have written what no node runs with.
  for (const earlier of [before.durability ?? {}, ...pods.filter(isBroker).map(optionsOf)])
    refuse('UNSAFE', omissionObjection(earlier, config) ?? policyObjection(earlier, config));
  refuse('UNSUPPORTED', unworkableObjection(config, idsWith(next, 'broker').length));
  const ledger = before.metadataLevel === undefined ? { ...next, formatLevel: wantedLevel(declaration) } : next;
  const layout = {
    declaration,
    namespace: step.namespace,
    nodes: nodesOf(declaration, ledger),
    user: ledger.user,
  };
  const contents = await readContents(step, declaration, present);
  const { secrets, warnings, isUrgent } = await wantedSecrets(layout, contents, Date.now()).catch((error: unknown) => {
    throw error instanceof CertificateProblem ? new PawlError('CONFLICT', error.message, error) : error;
  });
  // Checking a large cluster's certificates and drafting its objects each take a while, so other work gets in between.
  await nextLoop();
  return {
    layout,
    recorded,
    ledger,
    present,
    pods,
    contents,
    secrets: secrets.map((secret) => ({
      ...secret,
      isChanged: !isDeepStrictEqual(secret.content, contents.get(secret.name)),
    })),
    warnings,
    isUrgent,
  };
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

async function readContents(
  step: Step,
  { name, kafka }: Declaration,
  present: readonly KubeObject[],
): Promise<Map<string, Content>> {
  const { caKey, caCertificate } = namesOf(name);
  const users = [
    ...(kafka.spec.clusterCa.generateCertificateAuthority ? [] : [caKey, caCertificate]),
    ...kafka.spec.kafka.listeners.flatMap(
      ({ configuration }) => configuration?.brokerCertChainAndKey?.secretName ?? [],
    ),
  ];
  const secrets = [
    ...present.filter((object): object is Secret => object.kind === 'Secret'),
    ...(await Promise.all(users.map((each) => step.kube.resource(Secret, step.namespace).get(each)))),
  ];
  return new Map(secrets.flatMap((secret) => (secret ? [[secret.metadata.name, textsOf(secret)]] : [])));
}

/** Kafka's own tools cannot take one that starts with a dash. */
function newClusterId(): string {
  return randomBytes(16).toString('base64url').replace(/^-/, 'A');
}
