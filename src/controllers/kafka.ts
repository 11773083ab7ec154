// Writes the status of a Kafka resource and of its pools. It waits for neither Temporal nor Kafka, so an edit shows at once.
// An operation is named in the status before it is started, and so a leader that dies in between starts no second one.
import {
  KafkaResource,
  type KafkaStatus,
  type OperationStatus,
  PoolResource,
} from '../clients/kube/apis/pawl-v1alpha1.ts';
import { isTerminating } from '../clients/kube/status.ts';
import { listenerStatusOf } from '../kafka/declared/addresses.ts';
import { CLUSTER_LABEL, parseDeclaration } from '../kafka/declared/declaration.ts';
import { LABELS } from '../kafka/declared/names.ts';
import { type Desired, desiredOf, isPaused, retryOf } from '../kafka/declared/resources.ts';
import type { Declaration } from '../kafka/declared/schema.ts';
import { downReason, isOutdated } from '../kafka/members.ts';
import { applyKafka, type ApplyKafkaResult, problemInOperations } from '../operations/apply-kafka.ts';
import { operationIdOf } from '../operations/kind.ts';
import { isFinal } from '../operations/progress.ts';
import type { Applies } from './applies.ts';
import type { BudgetKeeper } from './budget.ts';
import type { Caches } from './caches.ts';
import { type Notice, publish } from './events.ts';
import {
  conditionsOf,
  type Facts,
  isSameStatus,
  needsApproval,
  nextApply,
  patienceEndMs,
  quietMsOf,
  type Verdict,
  verdictOf,
  withProgress,
} from './kafka-rules.ts';
import type { Upkeep } from './upkeep.ts';

interface Parts {
  readonly caches: Caches;
  readonly applies: Applies;
  readonly budgets: BudgetKeeper;
  readonly upkeep: Upkeep;
}

export class KafkaReconciler {
  readonly #parts: Parts;
  readonly #changes = new Map<string, { readonly digest: string; readonly atMs: number }>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Returns when it should run again, if nothing happens. */
  async reconcile(key: string): Promise<number | undefined> {
    const { caches, upkeep } = this.#parts;
    if (!caches.kafkas.isFilled || !caches.pools.isFilled) return 500;
    const [kafka, pools, nowMs] = [caches.kafkas.get(key), caches.pools.having(key), Date.now()];
    if (!kafka) {
      this.#changes.delete(key);
      await this.#writePools(key, pools, homeless(key));
      return undefined;
    }
    if (isTerminating(kafka)) return undefined;

    const { desired, declaration } = judged(desiredOf(kafka, pools));
    if (this.#changes.get(key)?.digest !== desired.digest)
      this.#changes.set(key, { digest: desired.digest, atMs: nowMs });
    const changedAtMs = this.#changes.get(key)?.atMs ?? nowMs;
    let { operation, superseded } = this.#operationsOf(key, kafka);
    const { drift } = upkeep.findingsOf(key) ?? {};
    const factsOf = (latest: OperationStatus | undefined): Facts => ({
      desired,
      changedAtMs,
      isPaused: isPaused(kafka),
      operation: latest,
      drift: drift?.after === latest?.id ? drift?.message : undefined,
      trouble: this.#troubleOf(key),
      skipped: caches
        .membersOf(key)
        .filter((member) => isOutdated(member) && declaration?.kafka.spec.operations?.skip?.includes(member.name))
        .map(({ name }) => name),
    });
    const next =
      declaration && nextApply(factsOf(operation), quietMsOf(declaration, caches.setsOf(key).length === 0), nowMs);
    if (next && next.atMs <= nowMs) {
      if (operation && !isFinal(operation.state)) superseded = [...superseded, operation.id];
      const failure = operation?.desiredState === desired.digest ? operation.failure : undefined;
      operation = {
        id: operationIdOf(applyKafka, declaration.name),
        state: 'QUEUED',
        failure,
        desiredState: desired.digest,
        attempt: next.attempt,
        retry: retryOf(kafka),
        requireApproval: needsApproval(operation, retryOf(kafka)) || undefined,
      };
    }

    const verdict = verdictOf(factsOf(operation), nowMs) ?? this.#unverified(key, kafka, operation);
    const { generation } = kafka.metadata;
    const isApplied = operation?.state === 'SUCCEEDED' && operation.desiredState === desired.digest;
    const status: KafkaStatus = {
      ...kafka.status,
      ...(isApplied && declaration && this.#appliedFields(key, declaration, operation?.id ?? '')),
      ...this.#observedFields(key, kafka),
      observedGeneration: generation,
      conditions: conditionsOf(verdict, generation, kafka.status.conditions, nowMs),
      operation,
      superseded,
    };
    if (!isSameStatus(status, kafka.status)) {
      const { kube, namespace } = caches.placeOf(key);
      await kube.resource(KafkaResource, namespace).updateStatus({ ...kafka, status });
      for (const notice of noticesOf(kafka.status, status, verdict, caches.lockHolderOf(key) !== undefined))
        void publish(kube, kafka, notice);
    }
    await this.#writePools(key, pools, verdict);
    const againAtMs = verdict.reason === 'WaitingForPools' ? patienceEndMs(changedAtMs) : next?.atMs;
    return againAtMs !== undefined && againAtMs > nowMs ? againAtMs - nowMs : undefined;
  }

  #operationsOf(key: string, { status }: KafkaResource): Pick<KafkaStatus, 'operation' | 'superseded'> {
    const { applies } = this.#parts;
    const superseded = status.superseded.filter((id) => {
      const seen = applies.seen(key, id);
      return seen !== null && seen?.endMs === undefined;
    });
    const { operation } = status;
    if (!operation || isFinal(operation.state)) return { operation, superseded };
    const [seen, problem] = [applies.seen(key, operation.id), applies.problemOf(key)];
    const shown = seen ? withProgress(operation, seen) : operation;
    const blocker = { reason: 'Retrying', message: `Temporal cannot be asked: ${problem}` };
    return { operation: problem === undefined || isFinal(shown.state) ? shown : { ...shown, blocker }, superseded };
  }

  #troubleOf(key: string): Facts['trouble'] {
    const { caches, budgets, upkeep } = this.#parts;
    if (!caches.hasPods) return 'unknown';
    const members = caches.membersOf(key);
    const down = members.find(downReason);
    const holder = caches.lockHolderOf(key);
    if (members.length === 0) return { reason: 'PodMissing', message: 'the cluster has no PodSet' };
    if (down)
      return {
        reason: 'NodeDown',
        message: `${down.name} ${downReason(down)}${holder ? `, while the operation ${holder} runs` : ''}`,
      };
    const observation = budgets.observationOf(key);
    const ailment = observation?.ailments.find(({ reason }) => reason !== 'CertificateExpiring');
    const found = ailment ?? upkeep.findingsOf(key)?.unchecked;
    return found ? { reason: found.reason, message: found.message } : observation ? undefined : 'unknown';
  }

  /** A cluster that was ready stays so until the nodes have been asked, so that a new leader need write nothing. */
  #unverified(key: string, { status }: KafkaResource, operation: OperationStatus | undefined): Verdict {
    const ready = status.conditions.find(({ type, status: truth }) => type === 'Ready' && truth === 'True');
    if (ready && status.operation?.id === operation?.id)
      return { holds: 'Ready', reason: ready.reason, message: ready.message };
    const holder = this.#parts.caches.lockHolderOf(key);
    return {
      holds: 'Reconciling',
      reason: 'Verifying',
      message: holder ? `the operation ${holder} runs` : 'the nodes are being asked',
    };
  }

  #appliedFields(key: string, { kafka, pools }: Declaration, id: string): Partial<KafkaStatus> {
    const result = this.#parts.applies.seen(key, id)?.result as ApplyKafkaResult | undefined;
    const found = this.#parts.upkeep.findingsOf(key)?.listeners;
    const listeners =
      found?.after === id
        ? found.statuses
        : result?.bootstrap.map((servers, at) => listenerStatusOf(kafka.spec.kafka.listeners[at]?.name ?? '', servers));
    return {
      kafkaVersion: kafka.spec.kafka.version,
      ...(result && { kafkaMetadataVersion: result.metadataVersion }),
      ...(listeners && { listeners }),
      kafkaNodePools: pools.map(({ metadata }) => ({ name: metadata.name })),
    };
  }

  /** What a new leader has not looked at yet stays as it is. */
  #observedFields(key: string, { status }: KafkaResource): Partial<KafkaStatus> {
    const [findings, observation] = [this.#parts.upkeep.findingsOf(key), this.#parts.budgets.observationOf(key)];
    if (!findings) return {};
    const { clusterId, certificateEndMs, notices } = findings;
    const refusals = status.warnings.filter((warning) => warning.startsWith('evictions of '));
    return {
      clusterId,
      certificateEndTime: certificateEndMs ? new Date(certificateEndMs).toISOString() : status.certificateEndTime,
      warnings: [
        ...notices.filter(({ type }) => type === 'Warning').map(({ message }) => message),
        ...(observation ? (observation.refusal ? [observation.refusal.message] : []) : refusals),
      ],
    };
  }

  async #writePools(key: string, pools: readonly PoolResource[], verdict: Verdict): Promise<void> {
    const { caches } = this.#parts;
    const { kube, namespace } = caches.placeOf(key);
    for (const pool of pools) {
      const { name, generation } = pool.metadata;
      const set = caches.setsOf(key).find(({ metadata }) => metadata.labels[LABELS.pool] === name);
      const nodeIds = caches.hasPods
        ? (set?.spec.pods ?? []).map(({ metadata }) => Number(metadata.labels[LABELS.node]))
        : pool.status.nodeIds;
      const conditions = conditionsOf(verdict, generation, pool.status.conditions, Date.now());
      const status = { observedGeneration: generation, conditions, replicas: nodeIds.length, nodeIds };
      if (!isSameStatus(status, pool.status))
        await kube.resource(PoolResource, namespace).updateStatus({ ...pool, status });
    }
  }
}

/** The documents' schema cannot check `spec.operations` in full, as the request's schema does that. */
function judged(desired: Desired): { desired: Desired; declaration?: Declaration } {
  if ('problem' in desired) return { desired };
  const declaration = parseDeclaration(desired.documents);
  const problem = problemInOperations(declaration);
  return problem ? { desired: { digest: desired.digest, problem, lacksPools: false } } : { desired, declaration };
}

function homeless(key: string): Verdict {
  const [, cluster] = key.split('/');
  return cluster
    ? { holds: 'Reconciling', reason: 'WaitingForKafka', message: `there is no resource kafka.pawl.dev/${cluster}` }
    : { holds: 'Stalled', reason: 'InvalidSpec', message: `metadata.labels["${CLUSTER_LABEL}"] is required` };
}

function noticesOf(
  before: KafkaStatus,
  after: KafkaStatus,
  { holds, reason, message }: Verdict,
  isLocked: boolean,
): Notice[] {
  const was = before.conditions.find(({ type }) => type === 'Ready');
  const [earlier, latest] = [before.operation, after.operation];
  const notices: (Notice | false | undefined)[] = [
    latest &&
      latest.id !== earlier?.id &&
      !latest.failure && {
        type: 'Normal',
        reason: 'Applying',
        message: `the operation ${latest.id} applies the resources`,
      },
    latest?.planDigest !== undefined &&
      latest.planDigest !== earlier?.planDigest && { type: 'Normal', reason: 'AwaitingApproval', message },
    holds === 'Stalled' && message !== was?.message && { type: 'Warning', reason, message },
    reason === 'Drift' && reason !== was?.reason && { type: 'Warning', reason, message },
    holds === 'Ready' && was?.status !== 'True' && { type: 'Normal', reason: 'Ready', message },
    // A node that an operation restarts is no news.
    !holds &&
      reason !== was?.reason &&
      !isLocked && { type: reason === 'Paused' ? 'Normal' : 'Warning', reason, message },
  ];
  return notices.filter((notice) => typeof notice === 'object');
}
