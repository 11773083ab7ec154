// The steps of a delete.
import type { KubeObject } from '../clients/kube/meta.ts';
import { refOf } from '../clients/kube/status.ts';
import { lossFlag } from '../kafka/consent.ts';
import type { Ledger } from '../kafka/declared/ledger.ts';
import { migrated } from '../kafka/declared/migration.ts';
import { caNamesOf, DELETE_CLAIM, LABELS, namesOf } from '../kafka/declared/names.ts';
import { ofKind } from '../kafka/declared/of-kind.ts';
import { USERS_OF } from '../kafka/entities/user-secret.ts';
import { formatList } from '../kafka/format-list.ts';
import { ALL_TOPICS, type Consent, type Loss, lossOf } from '../kafka/only-copy.ts';
import type { Blocker } from '../operations/blocker.ts';
import { type DeleteKafkaPlan, type DeleteKafkaRequest, outlineDelete } from '../operations/delete-kafka.ts';
import { type Failure, PawlError } from '../operations/failure.ts';
import type { Outcome } from '../operations/protocol.ts';
import { Cluster } from '../services/kafka/cluster.ts';
import { readInventory, readLedger, resourceOf } from '../services/kafka/inventory.ts';
import { readPodSets, readPods } from '../services/kafka/podsets.ts';
import { findKafka } from '../services/kafka/strimzi.ts';
import { podSetsTarget } from '../services/kafka/target.ts';
import { expectNamespace } from '../services/namespace.ts';
import { writeLedger } from './declared/store.ts';
import { expectOwner } from './declared/ownership.ts';
import { DECLARED, LEDGER, objects, VOLUMES } from './declared/rights.ts';
import { releaseVolumes } from './declared/volumes.ts';
import { defineStep } from './define-step.ts';
import { deleteRemaining, lingering } from './delete.ts';
import type { Look, Step } from './step.ts';

export interface ObjectRef {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
}

export { checkPrecedence } from './apply-kafka.ts';

export const planDelete = defineStep({ disruptive: false, rights: [DECLARED] }, findObjects);
export const stopNodes = defineStep({ disruptive: true, rights: [DECLARED, LEDGER, objects('delete')] }, deleteNodes);
export const deleteObjects = defineStep(
  { disruptive: true, rights: [DECLARED, VOLUMES, objects('get delete')] },
  deleteTheRest,
);

async function findObjects(
  step: Step,
  { name, deleteData, allowDataLoss }: Pick<DeleteKafkaRequest, 'name' | 'deleteData'> & Consent,
): Promise<{
  plan: DeleteKafkaPlan;
  outline: string[];
  doomed: ObjectRef[];
  clusterWindows?: string[];
  refusal?: Failure;
  outcome: string;
}> {
  await expectNamespace(step);
  const present = [...(await readInventory(step, name)), ...(await readUserObjects(step, name))];
  const strimzi = present.length === 0 ? await findKafka(step, name) : undefined;
  if (strimzi)
    throw new PawlError('CONFLICT', `Strimzi owns the cluster ${name}`, {
      object: refOf(strimzi),
      nextStep: 'Delete its Kafka resource with kubectl',
    });

  const recorded = await readLedgerIfAble(step, name);
  await expectOwner(step, name, recorded);

  const { ledger } = namesOf(name);
  const claims = deleteData ? [] : present.filter(isKeptClaim);
  // Data is of use only with the cluster's ids, and clients go on using its CAs and their own Secrets.
  const authorities = [caNamesOf(name), caNamesOf(name, 'clients')].flatMap((names) => Object.values(names));
  const companions = [`configmap/${ledger}`, ...authorities.map((each) => `secret/${each}`)];
  const isCompanion = (object: KubeObject) => companions.includes(refOf(object)) || USERS_OF in object.metadata.labels;
  const kept = claims.length > 0 ? [...claims, ...present.filter(isCompanion)] : [];
  // The ledger goes last, so that a delete that is cut short leaves no claim without it.
  const going = present
    .filter((object) => !kept.includes(object))
    .toSorted((a, b) => Number(a.metadata.name === ledger) - Number(b.metadata.name === ledger));
  const forgetful = ofKind('Pod', going).some(({ spec }) =>
    spec.volumes.some((volume) => volume.emptyDir && volume.name.startsWith('data')),
  );
  const others =
    present.length > 0
      ? []
      : [...new Set((await readPodSets(step)).flatMap(({ metadata }) => metadata.labels[LABELS.cluster] ?? []))];
  const warnings = [
    ...(forgetful && !deleteData ? ['data in ephemeral storage goes with its pods'] : []),
    ...(others.length > 0 ? [`there is no cluster ${name}; this namespace has ${formatList(others, 10)}`] : []),
  ];
  const plan = { name, objects: going.map(refOf), kept: kept.map(refOf), warnings };
  return {
    plan,
    outline: outlineDelete(plan),
    clusterWindows: recorded?.upkeep?.maintenanceTimeWindows,
    doomed: going
      .filter(({ kind }) => kind !== 'Pod')
      .map(({ kind, metadata: { name, uid } }) => ({ kind, name, uid })),
    refusal: deleteData ? undefined : await lossRefusal(step, name, present, forgetful, { allowDataLoss }),
    outcome: `delete ${going.length} objects and keep ${kept.length}`,
  };
}

/** The users' Secrets, and the ledger of topics and users. */
async function readUserObjects(step: Step, cluster: string): Promise<KubeObject[]> {
  const lists = ['Secret', 'ConfigMap'].map((kind) =>
    resourceOf(step, kind).list({ labelSelector: `${USERS_OF}=${cluster}` }),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}

/** A delete without --delete-data says that it keeps the data. */
async function lossRefusal(
  step: Step,
  name: string,
  present: readonly KubeObject[],
  hasEphemeralData: boolean,
  consent: Consent,
): Promise<Failure | undefined> {
  const refusal = (loss: Loss): Failure => ({
    type: 'UNSAFE',
    message: loss.message,
    nextStep: `Accept it with ${lossFlag(loss, consent)}, or delete everything with --delete-data`,
  });
  const kept = present.filter(isKeptClaim).map(({ metadata }) => metadata.name);
  const controllers =
    kept.length > 0 ? ((await readLedger(step, name))?.pools ?? []).filter((pool) => pool.controller) : [];
  const metadataClaims = controllers.flatMap((pool) =>
    pool.ids.map((id) => `${pool.metadataVolume}-${name}-${pool.name}-${id}`),
  );
  if (
    2 * metadataClaims.filter((claim) => kept.includes(claim)).length < metadataClaims.length &&
    !consent.allowDataLoss?.includes(ALL_TOPICS)
  )
    return refusal({
      message: `the controllers' storage is not kept, and without their metadata the records in ${formatList(kept)} are of no use`,
      topics: [ALL_TOPICS],
    });
  if (!hasEphemeralData || !present.some(({ kind }) => kind === 'PodSet')) return undefined;
  const situation = await Cluster.observe(step, podSetsTarget(name), (cluster) => cluster.safetySnapshot([]));
  const loss = lossOf(situation.members, situation, consent);
  return loss && refusal(loss);
}

function isKeptClaim({ kind, metadata }: KubeObject): boolean {
  return kind === 'PersistentVolumeClaim' && metadata.annotations[DELETE_CLAIM] !== 'true';
}

/** Brokers go first, as they shut down cleanly only while the controllers still answer. */
async function deleteNodes(step: Step, { cluster }: { cluster: string }): Promise<Outcome> {
  const ledger = await readLedgerIfAble(step, cluster);
  if (ledger && !ledger.durability)
    await writeLedger(step, cluster, migrated(ledger, await readInventory(step, cluster)));
  for (const controller of ['false', 'true']) {
    const isDue = (labels: Readonly<Record<string, string>> = {}) =>
      (labels[LABELS.controller] ?? 'false') === controller;
    await step.waitFor(async () => {
      const sets = (await readPodSets(step, cluster)).filter(({ spec }) => isDue(spec.pods[0]?.metadata.labels));
      // The garbage collector would find the pods, but not until it has learnt of the CRD.
      const pods =
        sets.length > 0 ? [] : (await readPods(step, cluster)).filter(({ metadata }) => isDue(metadata.labels));
      const remaining = await deleteAll(
        step,
        [...sets, ...pods].map(({ kind, metadata }) => ({ ...metadata, kind })),
      );
      if (remaining.length === 0) return sets.length > 0 ? { blocker: SHUTTING_DOWN } : { done: undefined };
      return {
        blocker:
          remaining.map(lingering).find(({ reason }) => reason === 'Finalizer') ??
          (step.spentMs < 90_000 ? SHUTTING_DOWN : lingering(remaining[0] as KubeObject)),
      };
    });
  }
  return { outcome: 'no pod is left' };
}

/** A ledger that cannot be read must not keep a cluster from being deleted. */
function readLedgerIfAble(step: Step, cluster: string): Promise<Ledger | undefined> {
  return readLedger(step, cluster).catch((error: unknown) =>
    error instanceof PawlError ? undefined : Promise.reject(error),
  );
}

async function deleteTheRest(step: Step, { doomed }: { doomed: ObjectRef[] }): Promise<Outcome> {
  const [revived] = await readPodSets(step, step.operation.target);
  if (revived)
    throw new PawlError('SUPERSEDED', 'someone has brought the cluster back since its nodes were stopped', {
      object: refOf(revived),
      nextStep: 'Nothing more was deleted. If the cluster is still to go, run the command again',
    });
  await releaseVolumes(
    step,
    step.operation.target,
    doomed.map(({ uid }) => uid),
  );
  await step.waitFor(async (): Promise<Look<undefined>> => {
    const remaining = await deleteAll(step, doomed);
    return remaining[0] ? { blocker: lingering(remaining[0]) } : { done: undefined };
  });
  return { outcome: 'they are gone' };
}

const SHUTTING_DOWN: Blocker = { reason: 'Deleting', message: 'the nodes are shutting down' };

async function deleteAll(step: Step, doomed: readonly ObjectRef[]): Promise<KubeObject[]> {
  const remaining = [];
  for (const each of doomed) remaining.push(...(await deleteRemaining(step, resourceOf(step, each.kind), [each])));
  return remaining;
}
