import { ifAnswered } from '../../clients/kafka/error.ts';
import { isTerminating } from '../../clients/kube/status.ts';
import { downReason, failureOf, isFailing, type Member } from '../../kafka/members.ts';
import { recordOf } from '../../kafka/record.ts';
import { isRecovering, leaderlessSoleReplicas, rejoinWait } from '../../kafka/rejoin.ts';
import { leaderTimeMs, type Snapshot } from '../../kafka/snapshot.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import type { Step } from '../step.ts';
import type { Chosen, RestartOptions } from './batch.ts';
import { recordOnReplacement } from './record.ts';

/** Until then a restart is reported as one wait, since each of its usual phases would cost history. */
const USUAL_RESTART_MS = 20_000;
/** A pod that is not ready is looked into only once it has used this much patience. */
const LOOK_INTO_AFTER_MS = 3000;
const LOOK_WHILE_SETTLING_MS = 500;
/** Once the new pod exists, a usual restart is nearly over. */
const LOOK_WHILE_STARTING_MS = 80;

/** The replacements that are still part of the cluster, and the look that found them settled. */
export interface Rejoined {
  readonly back: readonly string[];
  readonly members: readonly Member[];
  readonly snapshot: Snapshot;
}

/** Waits until each replacement has been in sync for `settleMs`. */
export function awaitRejoin(
  step: Step,
  cluster: Cluster,
  pods: readonly Chosen[],
  options: RestartOptions,
): Promise<Rejoined> {
  const returns = pods.map((pod) => new Return(step, cluster, pod, options));
  const startedMs = performance.now();

  return step.waitFor<Rejoined>(async () => {
    const members = await cluster.members();
    const awaited = returns.flatMap((each) =>
      members.filter(({ name }) => name === each.pod.name).map((member) => ({ each, member })),
    );
    const up = awaited
      .filter(({ each, member }) => each.isNew(member) && !downReason(member))
      .map(({ member }) => member.name);
    const snapshot =
      up.length > 0 || awaited.some(({ each }) => each.usedMs > LOOK_INTO_AFTER_MS)
        ? await cluster.quickSnapshot(members, up)
        : [];

    const waits = (await Promise.all(awaited.map(({ each, member }) => each.look(member, snapshot)))).flatMap(
      (wait) => wait ?? [],
    );
    const wait = waits.find(({ reason }) => reason !== 'Settling') ?? waits[0];
    if (!wait) return { done: { back: awaited.map(({ member }) => member.name), members, snapshot } };

    const names = awaited.map(({ member }) => member.name).join(', ');
    const object = `pod/${awaited[0]?.member.name}`;
    if (wait.reason === 'Settling')
      return {
        blocker: {
          ...wait,
          message: `${names}: back in sync, and clients get ${options.settleMs / 1000}s to reconnect`,
          object,
        },
        againInMs: Math.min(Math.max(...awaited.map(({ each }) => each.settlesInMs)), LOOK_WHILE_SETTLING_MS),
      };
    const isUsual =
      performance.now() - startedMs < USUAL_RESTART_MS &&
      awaited.every(({ each, member }) => each.pod.intact && !(member.pod && failureOf(member.pod)));
    return {
      blocker: isUsual
        ? { reason: 'PodRestarting', message: `${names}: the old pod is going and a new one starting`, object }
        : wait,
      againInMs:
        isUsual && awaited.every(({ each, member }) => each.isNew(member)) ? LOOK_WHILE_STARTING_MS : undefined,
    };
  });
}

/** One pod's way back, and how much of its patience that has used. */
class Return {
  readonly pod: Chosen;
  readonly #step: Step;
  readonly #cluster: Cluster;
  readonly #options: RestartOptions;
  #lookedAtMs: number;
  #leaderSinceMs?: number;
  #rejoinedAtMs?: number;
  #fewestBehind = Infinity;

  constructor(step: Step, cluster: Cluster, pod: Chosen, options: RestartOptions) {
    this.pod = pod;
    this.#step = step;
    this.#cluster = cluster;
    this.#options = options;
    this.#lookedAtMs = step.spentMs;
  }

  get usedMs(): number {
    return this.#step.counters[this.pod.name] ?? 0;
  }

  get settlesInMs(): number {
    return (this.#rejoinedAtMs ?? Infinity) + this.#options.settleMs - performance.now();
  }

  isNew({ pod }: Member): boolean {
    return pod !== undefined && pod.metadata.uid !== this.pod.uid;
  }

  /** What the pod is still waited for; undefined once it has settled. Throws when it is given up on. */
  async look(member: Member, snapshot: Snapshot): Promise<Blocker | undefined> {
    const { name, pod } = member;
    const { clusterId = '', reach } = this.#cluster.target;
    const elapsedMs = this.#step.spentMs - this.#lookedAtMs;
    this.#lookedAtMs += elapsedMs;
    if (pod && this.isNew(member) && this.pod.intact && !recordOf(pod))
      await recordOnReplacement(this.#step, pod, this.pod, clusterId);

    const down = pod && !this.isNew(member) ? 'is terminating' : downReason(member);
    this.#leaderSinceMs = down ? undefined : (this.#leaderSinceMs ?? leaderTimeMs(snapshot));
    const held = !pod && member.obstacle ? `: ${member.obstacle.message}` : '';
    const wait = down ? { message: `${name} ${down}${held}` } : rejoinWait(snapshot, name, this.#leaderSinceMs);
    const object = `pod/${name}`;
    if (!wait) {
      this.#rejoinedAtMs ??= performance.now();
      // A timer can fire a millisecond early.
      return this.settlesInMs > 2 ? { reason: 'Settling', message: '', object } : undefined;
    }
    this.#rejoinedAtMs = undefined;
    const leaderless = down ? [] : leaderlessSoleReplicas(snapshot, name);
    if (pod && leaderless.length > 0)
      await ifAnswered(this.#cluster.link(pod).then(({ client }) => client.electPreferred(leaderless)));

    if (
      pod &&
      !isTerminating(pod) &&
      this.isNew(member) &&
      snapshot.length > 0 &&
      isRecovering(snapshot, pod, { ...this.pod, container: reach.container })
    ) {
      return {
        reason: 'LogRecovery',
        message: `${name} runs but does not serve yet, as when it recovers its logs`,
        object,
      };
    }
    // The deletion's time is the end of the grace period.
    const isInGrace = pod && isTerminating(pod) && Date.now() < Date.parse(pod.metadata.deletionTimestamp ?? '');
    const isGaining = wait.behind !== undefined && wait.behind < this.#fewestBehind;
    this.#fewestBehind = Math.min(this.#fewestBehind, wait.behind ?? Infinity);
    this.#step.counters[name] = isGaining ? 0 : this.usedMs + (isInGrace ? 0 : elapsedMs);
    this.#expectHope(member, wait.message);
    return { reason: down ? 'PodRestarting' : 'Rejoining', message: wait.message, object };
  }

  #expectHope(member: Member, trouble: string): void {
    const { name } = member;
    const { patienceMs } = this.#options;
    const fail = (message: string, nextStep: string) =>
      new PawlError('RESTART_FAILED', message, { object: `pod/${name}`, nextStep });
    if (member.oldRevision && isFailing(member, Date.now())) {
      throw fail(
        `${trouble}, and its template has changed again`,
        `This roll replaces no pod twice. A new roll replaces ${name} first`,
      );
    }
    if (patienceMs > 0 && this.usedMs >= patienceMs) {
      const logs = `kubectl logs -n ${this.#step.namespace} ${name} --all-containers`;
      throw fail(
        `${trouble}, and the patience of ${patienceMs / 1000}s has run out`,
        `See why with "${logs}". Once the cause is corrected, a new roll replaces a pod that still fails first`,
      );
    }
  }
}
