// Waiting for nodes that a roll does not restart: new ones, and at the end all.
import { PersistentVolumeClaim } from '../../clients/kube/apis/core-v1.ts';
import { isReady, refOf, startFailure } from '../../clients/kube/status.ts';
import { stranded } from '../../kafka/declared/members.ts';
import { clusterSelector, LABELS } from '../../kafka/declared/names.ts';
import { formatList } from '../../kafka/format-list.ts';
import { downReason, failureOf, isFailing, isOutdated, type Member } from '../../kafka/members.ts';
import { awaitsRemount } from '../../kafka/reasons.ts';
import { isRecovering } from '../../kafka/rejoin.ts';
import { identityOf, nodeOf, quorumIn, registeredIn, type Snapshot, troubleOf } from '../../kafka/snapshot.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readPodSets } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { quantity } from '../../yaml/quantity.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Look, Step } from '../step.ts';
import { replaceStranded } from './stranded.ts';

export interface Wait {
  readonly cluster: string;
  readonly except: readonly string[];
  /** Zero for no limit. */
  readonly patienceMs: number;
  readonly allowDataLoss?: readonly string[];
}

/** Until then, starting nodes are reported as one wait. */
const USUAL_START_MS = 30_000;
const CRASHES_TO_GIVE_UP = 3;
const RESIZE_PATIENCE_MS = 20_000;

/** Waits until every node that runs what is declared serves. Outdated ones are left to the roll. */
export function awaitNodes(
  step: Step,
  { cluster: name, except, patienceMs, allowDataLoss }: Wait,
): Promise<Outcome & { replaced: string[] }> {
  step.waitsPastWindow = true;
  const replaced = new Set<string>();
  let [lookedAtMs, hasWaited, isFirstLook] = [step.spentMs, false, true];

  return withCluster(step, podSetsTarget(name), (cluster) =>
    step.waitFor(async (): Promise<Look<Outcome & { replaced: string[] }>> => {
      const members = await cluster.members();
      // Only asking a node shows that its certificate has expired, and once is enough for that.
      const suspects = isFirstLook ? members.filter(isOutdated) : stranded(members, []);
      if (suspects.some((member) => !except.includes(member.name)))
        for (const pod of await replaceStranded(step, cluster, except, { allowDataLoss })) replaced.add(pod);
      isFirstLook = false;
      const awaited = members
        .filter((member) => !except.includes(member.name) && (!isOutdated(member) || replaced.has(member.name)))
        .toSorted((a, b) => Number(isController(b)) - Number(isController(a)));
      const down = awaited.filter((member) => downReason(member) ?? isOutdated(member));
      const isUsual =
        step.spentMs < USUAL_START_MS &&
        !down.some(({ pod, obstacle }) =>
          pod ? startFailure(pod)?.kind === 'pull' : obstacle?.reason === 'PodRefused',
        );
      const snapshot = down.length > 0 && isUsual ? [] : await cluster.quickSnapshot(members);
      const first = down[0] ?? awaited.find((member) => troubleWith(member, snapshot));
      const trouble = first ? troubleWith(first, snapshot) : await statusLag(step, name, members);
      if (!trouble)
        return {
          done: {
            replaced: [...replaced],
            outcome: hasWaited
              ? `${replaced.size > 0 ? `replaced ${formatList([...replaced], 10)} together; ` : ''}${awaited.length} of ${members.length} nodes serve${awaited.length < members.length ? ' as declared; the others are outdated, skipped or to go' : ''}`
              : undefined,
          },
        };

      hasWaited ||= first !== undefined;
      const elapsedMs = step.spentMs - lookedAtMs;
      lookedAtMs += elapsedMs;
      const object = first && `pod/${first.name}`;
      if (first?.pod && isRecovering(snapshot, first.pod, { nodeId: Number(first.pod.metadata.labels[LABELS.node]) }))
        return {
          blocker: {
            reason: 'LogRecovery',
            message: `${first.name} runs but does not serve yet, as when it recovers its logs`,
            object,
          },
        };
      const usedMs = (step.counters.usedMs = (step.counters.usedMs ?? 0) + elapsedMs);
      const isOver = patienceMs > 0 && usedMs >= patienceMs;
      if (isOver || (first && isHopeless(first))) {
        const look = first?.pod && startFailure(first.pod)?.kind !== 'crash' ? 'describe pod' : 'logs';
        throw new PawlError(
          'INSTALL_FAILED',
          isOver ? `${trouble}, and the patience of ${patienceMs / 1000}s has run out` : trouble,
          {
            object,
            nextStep: `${first?.pod ? `See why with "kubectl ${look} -n ${step.namespace} ${first.name}". ` : ''}Remove the cause and apply again`,
          },
        );
      }
      return {
        blocker: {
          reason: 'NodesStarting',
          ...(isUsual
            ? {
                message:
                  replaced.size > 0
                    ? `${formatList([...replaced])}: the old pods are going and new ones starting`
                    : 'the nodes are starting',
              }
            : { message: trouble, object }),
        },
      };
    }),
  );
}

/** Gives the storage a moment to say whether a grown volume needs its pod restarted. */
export function awaitVolumes(step: Step, { cluster }: { cluster: string }): Promise<Outcome & { warnings: string[] }> {
  const claims = step.kube.resource(PersistentVolumeClaim, step.namespace);
  return step.waitFor<{ warnings: string[] }>(async () => {
    const growing = (await claims.list({ labelSelector: clusterSelector(cluster) })).items.filter(
      (claim) =>
        quantity(claim.status.capacity.storage ?? '') < quantity(claim.spec.resources.requests.storage ?? '') &&
        !awaitsRemount(claim),
    );
    const [first] = growing;
    if (!first) return { done: { warnings: [] } };
    const message = `the storage has not grown ${formatList(growing.map(({ metadata }) => metadata.name))} yet`;
    return step.spentMs < RESIZE_PATIENCE_MS
      ? { blocker: { reason: 'Resizing', message, object: refOf(first) } }
      : {
          done: {
            warnings: [`${message}. If a pod must then restart to grow its file system, the next apply does that`],
          },
        };
  });
}

function isController({ pod }: Member): boolean {
  return pod?.metadata.labels[LABELS.controller] === 'true';
}

function troubleWith(member: Member, snapshot: Snapshot): string | undefined {
  const { name, pod, obstacle } = member;
  if (!pod && obstacle) return obstacle.message;
  const down = downReason(member) ?? (isOutdated(member) ? 'is being replaced' : undefined);
  const node = nodeOf(snapshot, name);
  // An offline log directory is left to the last check, as this apply may be about to grow its volume.
  const silence = down ? `${name} ${down}` : node.answer ? undefined : troubleOf(node);
  if (silence) return silence;
  if (!quorumIn(snapshot)) return 'the controllers have no leader';
  const { broker, nodeId = -1 } = identityOf(snapshot, name) ?? {};
  return broker && !registeredIn(snapshot).has(nodeId) ? `not every broker knows ${name} yet` : undefined;
}

/** A pod that cannot be scheduled may yet get its volume or its machine. */
function isHopeless(member: Member): boolean {
  const { pod } = member;
  if (!pod || isOutdated(member) || !isFailing(member, Date.now()) || !failureOf(pod)) return false;
  const kind = startFailure(pod)?.kind ?? 'crash';
  return kind === 'crash'
    ? pod.status.containerStatuses.some(({ restartCount }) => restartCount >= CRASHES_TO_GIVE_UP)
    : kind !== 'schedule';
}

/** A controller that ends with this step must have written what it leaves. */
async function statusLag(step: Step, cluster: string, members: readonly Member[]): Promise<string | undefined> {
  const lagging = (await readPodSets(step, cluster)).find(({ metadata, status }) => {
    const ready = members.filter(({ owner, pod }) => owner.name === metadata.name && pod && isReady(pod));
    return status.observedGeneration < metadata.generation || status.readyPods !== ready.length;
  });
  return lagging && `no pawl worker has brought the status of ${refOf(lagging)} up to date`;
}
