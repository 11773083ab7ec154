// Changes that would lose data.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { growth, isBound, isOfOtherClass, sizeOf } from './difference.ts';
import type { Ledger } from './ledger.ts';
import type { Draft } from './objects.ts';
import { ofKind } from './of-kind.ts';
import type { Declaration } from './schema.ts';
import { highestLevel, levelOf, metadataVersionAt } from './versions.ts';

export interface Objection {
  readonly message: string;
  readonly nextStep: string;
  readonly object?: string;
}

export const START_OVER = 'To start over without the data, run "pawl kafka delete --delete-data" first';

/** `bound` names the claims that have a volume. */
export function structuralObjection(
  cluster: string,
  before: Ledger,
  after: Ledger,
  bound: readonly string[],
): Objection | undefined {
  for (const old of before.pools) {
    const pool = after.pools.find(({ name }) => name === old.name);
    if (!pool?.ids.some((id) => old.ids.includes(id))) continue;
    const harms = old.volumes.map(({ name, type, class: storageClass }) => {
      const volume = pool.volumes.find((each) => each.name === name);
      if (!volume) return `remove the volume ${name}`;
      if (volume.type !== type) return `change the volume ${name} from ${type} to ${volume.type}`;
      const holdsData = old.ids.some((id) => bound.includes(`${name}-${cluster}-${old.name}-${id}`));
      return holdsData && volume.class !== storageClass && `change the class of the volume ${name}`;
    });
    const harm =
      harms.find(Boolean) ??
      (pool.metadataVolume !== old.metadataVolume &&
        `move the metadata log from ${old.metadataVolume} to ${pool.metadataVolume}`);
    if (harm) {
      return {
        message: `spec.storage of the pool ${old.name} would ${harm}, which leaves its data behind`,
        nextStep: `Give the pool with the new storage another name, and an apply moves everything there. ${START_OVER}`,
      };
    }
  }
  return undefined;
}

export function claimObjection(drafts: readonly Draft[], present: readonly KubeObject[]): Objection | undefined {
  for (const draft of drafts.filter((each) => each.kind === 'PersistentVolumeClaim')) {
    const claim = present.find((object) => refOf(object) === refOf(draft));
    if (!claim || !isBound(claim)) continue;
    // It may have been bound after the ledger took the new class.
    if (isOfOtherClass(draft, claim))
      return {
        message: `the volume ${claim.metadata.name} is not of the class ${draft.spec.storageClassName}`,
        nextStep: `Declare its present class. ${START_OVER}`,
        object: refOf(claim),
      };
    if (!(growth(draft, claim) < 0)) continue;
    return {
      message: `the volume ${claim.metadata.name} would shrink from ${sizeOf(claim)} to ${draft.spec.resources.requests.storage}`,
      nextStep: `Declare at least ${sizeOf(claim)}, or give the pool with smaller volumes another name, and an apply moves everything there`,
      object: refOf(claim),
    };
  }
  return undefined;
}

/** Nobody is there to read the plan of the leader's apply, which would start a node on an empty volume. */
export function lostClaimObjection(
  drafts: readonly Draft[],
  present: readonly KubeObject[],
  replaceable: readonly string[] = [],
): Objection | undefined {
  const refs = new Set(present.map(refOf));
  const lost = drafts.filter((draft) => draft.kind === 'PersistentVolumeClaim' && !refs.has(refOf(draft)));
  const pods = ofKind('PodSet', present).flatMap(({ spec }) => spec.pods);
  for (const claim of lost) {
    const mention = JSON.stringify({ claimName: claim.metadata.name });
    const node = pods.find(({ spec }) => JSON.stringify(spec).includes(mention))?.metadata.name;
    if (node && !replaceable.includes(node))
      return {
        message: `the claim ${claim.metadata.name} is gone, and ${node} would start without its data`,
        nextStep: `Restore it. To accept an empty volume, name ${node} in spec.operations.replaceUnresponsive`,
        object: refOf(claim),
      };
  }
  return undefined;
}

/** The level that the declaration asks for. Undefined for a release that pawl does not know, which is left as it is. */
export function wantedLevel({ kafka }: Declaration): number | undefined {
  const { metadataVersion, version } = kafka.spec.kafka;
  return levelOf(metadataVersion ?? version);
}

export function downgradeObjection(declaration: Declaration, level: number | undefined): Objection | undefined {
  const { version, metadataVersion } = declaration.kafka.spec.kafka;
  if (level === undefined) return undefined;
  const present = metadataVersionAt(level);
  if (highestLevel(version) < level) {
    return {
      message: `Kafka ${version} cannot read the cluster's metadata, which is at version ${present}`,
      nextStep: `Declare a release of ${present.replace(/-.*/, '')} or later`,
    };
  }
  if (metadataVersion === undefined || (wantedLevel(declaration) ?? level) >= level) return undefined;
  return {
    message: `metadataVersion ${metadataVersion} is below the cluster's ${present}, and pawl never lowers it`,
    nextStep: `Declare ${present}`,
  };
}
