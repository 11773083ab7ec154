// Whether a declared cluster's quorum is dynamic, and what its ledger must say of it.
import { randomBytes } from 'node:crypto';
import { type Ledger, type Node, nodesOf, volumesOf } from './ledger.ts';
import { type Objection, START_OVER, wantedLevel } from './refusals.ts';
import type { Declaration } from './schema.ts';
import { levelOf, metadataVersionAt } from './versions.ts';

const [DYNAMIC_FROM, CONVERTIBLE_FROM] = [levelOf('3.9-IV0') ?? 0, levelOf('4.1-IV0') ?? 0];

/** Kafka's own tools cannot take one that starts with a dash. */
export function newUuid(): string {
  return randomBytes(16).toString('base64url').replace(/^-/, 'A');
}

function controllersIn(cluster: string, { pools }: Pick<Ledger, 'pools'>): string[] {
  return pools.flatMap(({ name, ids, controller }) => (controller ? ids.map((id) => `${cluster}-${name}-${id}`) : []));
}

function metadataVolumeOf({ pool }: Node) {
  const { volumes, metadataVolume } = volumesOf(pool);
  return volumes.find(({ name }) => name === metadataVolume);
}

/** A dynamic quorum knows a voter by its disk, so it would lose one with every restart on ephemeral storage. */
function ephemeralPoolIn(controllers: readonly Node[]): string | undefined {
  return controllers.find((node) => metadataVolumeOf(node)?.type === 'ephemeral')?.pool.metadata.name;
}

/** As a conversion leaves it. */
export function converted(cluster: string, ledger: Ledger): Ledger {
  if (ledger.quorum) return ledger;
  return {
    ...ledger,
    formatLevel: ledger.metadataLevel,
    quorum: { bootstrap: controllersIn(cluster, ledger), isConverted: true, retiring: [] },
  };
}

export interface Found {
  /** The cluster has no ledger yet. */
  readonly isNew: boolean;
  /** The names of its claims, and of those among them that have a volume. */
  readonly claims: readonly string[];
  readonly bound: readonly string[];
}

/** `next` is what `nextLedger` makes of `before`. */
export function nextQuorum(
  declaration: Declaration,
  before: Ledger,
  next: Ledger,
  { isNew, claims, bound }: Found,
): Ledger['quorum'] {
  const controllers = nodesOf(declaration, next).filter(({ controller }) => controller);
  const [names, former] = [controllersIn(declaration.name, next), controllersIn(declaration.name, before)];
  const founding = () => ({
    bootstrap: names,
    retiring: [],
    initial: controllers.map(({ id, name }) => ({ id, name, directoryId: newUuid() })),
  });
  const { quorum } = next;
  if (!quorum)
    return isNew && !ephemeralPoolIn(controllers) && (wantedLevel(declaration) ?? Infinity) >= DYNAMIC_FROM
      ? founding()
      : undefined;

  const hasAny = (given: readonly string[]) => hasControllerClaim(declaration.name, before, given);
  const wasDeleted = controllers.every((node) => {
    const volume = metadataVolumeOf(node);
    return volume?.type === 'persistent-claim' && volume.deleteClaim;
  });
  // Controllers whose claims are only missing may be restored, and must not found a second quorum meanwhile.
  if (quorum.initial ? !hasAny(bound) && names.join() !== former.join() : !hasAny(claims) && wasDeleted)
    return founding();
  // A node looks for the leader only among these, and changing them takes a roll. With half of the controllers
  // among them, every majority has one.
  const isEnough = 2 * names.filter((name) => quorum.bootstrap.includes(name)).length >= names.length;
  const retiring = quorum.retiring.map(({ id, pool }) => `${declaration.name}-${pool}-${id}`);
  return isEnough ? quorum : { ...quorum, bootstrap: [...new Set([...names, ...retiring])] };
}

function hasControllerClaim(cluster: string, ledger: Ledger, claims: readonly string[]): boolean {
  const nodes = [...controllersIn(cluster, ledger), ...(ledger.quorum?.bootstrap ?? [])];
  return claims.some((claim) => nodes.some((name) => claim.endsWith(`-${name}`)));
}

/** Controllers on empty volumes wait for a leader to join, and there would never be one. */
export function lostQuorumObjection(
  cluster: string,
  before: Ledger,
  { quorum }: Ledger,
  claims: readonly string[],
): Objection | undefined {
  if (!quorum || quorum.initial || hasControllerClaim(cluster, before, claims)) return undefined;
  return {
    message: "the claims of all controllers are gone, and with them the cluster's metadata",
    nextStep: `Restore them. ${START_OVER}`,
  };
}

export function quorumObjection(declaration: Declaration, before: Ledger, next: Ledger): Objection | undefined {
  const [from, to] = [before, next].map((ledger) => controllersIn(declaration.name, ledger).join(', '));
  const ephemeral = ephemeralPoolIn(nodesOf(declaration, next).filter(({ controller }) => controller));
  if (next.quorum && ephemeral)
    return {
      message: `the pool ${ephemeral} keeps the metadata log on ephemeral storage, and a dynamic quorum would lose a voter with each restart`,
      nextStep: 'Give its controllers a persistent-claim',
    };
  if (next.quorum && (wantedLevel(declaration) ?? Infinity) < DYNAMIC_FROM)
    return {
      message: 'the quorum is dynamic, which takes Kafka 3.9 and its metadata version',
      nextStep: `Declare those, or later ones. ${START_OVER}`,
    };
  if (next.quorum || !from || from === to) return undefined;
  const isConvertible = !conversionObjection(before);
  return {
    message: `the controllers would change from ${from} to ${to}, and the voters of this static quorum are fixed`,
    nextStep: `${isConvertible ? 'Make it dynamic with --convert-quorum, which cannot be undone. Or keep' : 'Keep'} the pools with the role controller as they were. ${START_OVER}`,
  };
}

export function conversionObjection({ quorum, pools, metadataLevel }: Ledger): Objection | undefined {
  if (quorum || pools.length === 0) return undefined;
  const ephemeral = pools.find(
    ({ controller, volumes, metadataVolume }) =>
      controller && volumes.some(({ name, type }) => name === metadataVolume && type === 'ephemeral'),
  );
  if (ephemeral)
    return {
      message: `the quorum cannot become dynamic, as the pool ${ephemeral.name} keeps the metadata log on ephemeral storage`,
      nextStep: 'Apply without --convert-quorum',
    };
  if ((metadataLevel ?? 0) >= CONVERTIBLE_FROM) return undefined;
  return {
    message: `Kafka makes a quorum dynamic only from the metadata version 4.1 on, and the cluster ${metadataLevel === undefined ? 'has not run yet' : `has ${metadataVersionAt(metadataLevel)}`}`,
    nextStep: 'First apply Kafka 4.1 or later without --convert-quorum',
  };
}
