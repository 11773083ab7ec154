// What an apply would move, and how it would change the voters.
import type { Leaving } from '../../kafka/declared/leaving.ts';
import { idsWith, volumesOf } from '../../kafka/declared/ledger.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { claimName } from '../../kafka/declared/pod.ts';
import { lostVotersIn } from '../../kafka/declared/voter-changes.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Goal } from '../../kafka/rebalance/moves.ts';
import { holdersIn, RESERVE } from '../../kafka/rebalance/readiness.ts';
import { quorumIn, type Snapshot } from '../../kafka/snapshot.ts';
import type { ApplyKafkaPlan } from '../../operations/apply-kafka.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import { currentBroker } from '../../services/kafka/entities/site.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { podSetSource } from '../../services/kafka/podsets.ts';
import { surveyReplicas } from '../../services/kafka/rebalance/survey.ts';
import { quantity } from '../../yaml/quantity.ts';
import { declaredSiteOf } from '../entities/target.ts';
import { forecastMoves } from '../moves/plan.ts';
import type { Step } from '../step.ts';
import type { Asked } from './planned.ts';
import { refusedConversion } from './quorum.ts';
import { writeLedger } from './store.ts';
import type { Survey } from './survey.ts';

type Resizing = Pick<ApplyKafkaPlan, 'moves' | 'voters' | 'convertsQuorum' | 'warnings'>;

export async function forecastResizing(
  step: Step,
  found: Survey,
  { moving, policy }: Asked,
  { needed, replicas, snapshot }: { needed: readonly Leaving[]; replicas: Goal['replicas']; snapshot: Snapshot },
): Promise<Resizing> {
  const { layout, ledger, recorded, secrets } = found;
  const { name, kafka } = layout.declaration;
  const grows =
    recorded?.metadataLevel !== undefined &&
    idsWith(ledger, 'broker').some((id) => !idsWith(recorded, 'broker').includes(id));
  const isWanted =
    moving.rebalance || kafka.spec.cruiseControl?.autoRebalance?.some(({ mode }) => mode === 'add-brokers');
  const goal = {
    leaving: needed.flatMap(({ id, broker }) => (broker ? id : [])),
    replicas,
    balances: Boolean(isWanted && (grows || recorded?.isUneven)),
  };
  const convertsQuorum = (recorded && !recorded.quorum && ledger.quorum && true) || undefined;
  const voters = voterChangesOf(found, needed, snapshot);
  const warnings = [
    ...(grows && !goal.balances && goal.leaving.length === 0
      ? ['new brokers get no replicas of the present topics: add --rebalance, or run "pawl kafka rebalance" afterwards']
      : []),
    ...quorumWarnings(found, needed),
  ];
  const plain = { voters: voters.length > 0 ? voters : undefined, convertsQuorum, warnings };
  const moves = goal.balances || goal.leaving.length + replicas.length > 0;
  if (!convertsQuorum && !moves) return plain;

  const site = declaredSiteOf(step, name, ledger);
  const look = async (cluster: Cluster): Promise<Resizing> => {
    const refusal =
      convertsQuorum &&
      (await (await currentBroker(cluster)).client.admin.raiseFeature('kraft.version', 1, { validateOnly: true }));
    if (refusal) throw refusedConversion(refusal);
    if (!moves) return plain;
    const seen = await surveyReplicas(site, cluster);
    const holders = holdersIn(seen);
    const coming = layout.nodes
      .filter(({ id, broker }) => broker && !holders.has(id) && !seen.brokers.some((each) => each.id === id))
      .map(({ id, pool }) => {
        const sizes = volumesOf(pool).volumes.map((volume) =>
          quantity(volume.type === 'ephemeral' ? (volume.sizeLimit ?? '1E') : volume.size),
        );
        return { id, roomBytes: (1 - RESERVE) * Math.min(...sizes) * sizes.length };
      });
    // The ledger in the cluster still says who was to go before this apply.
    const present = seen.brokers
      .filter(({ id }) => goal.leaving.includes(id) || idsWith(ledger, 'broker').includes(id))
      .map((broker) => ({
        ...broker,
        isCordoned: broker.isCordoned && !recorded?.retiring.some(({ id }) => id === broker.id),
      }));
    const forecast = await forecastMoves(
      { ...seen, brokers: present },
      { goal, throttle: moving.throttle, allowUnavailable: policy.allowUnavailable },
      { isFinal: true, coming },
    );
    return {
      ...plain,
      moves: { ...planOf(goal), estimate: forecast.estimate },
      warnings: [...warnings, ...forecast.warnings],
    };
  };
  const identity = secrets.find((secret) => secret.name === namesOf(name).admin)?.content;
  return Cluster.observe(step, site.target, look, podSetSource(step, name, identity));
}

export function planOf({ leaving, replicas, balances }: Goal) {
  return { removeBrokers: [...leaving], replicas: [...replicas], balances };
}

/** The note outlasts this apply, so that the next one finishes the rebalance if this one does not. */
export async function noteUneven(
  step: Step,
  { cluster, isUneven }: { cluster: string; isUneven: boolean },
): Promise<Outcome> {
  const ledger = await readLedger(step, cluster);
  if (ledger) await writeLedger(step, cluster, { ...ledger, isUneven: isUneven || undefined });
  return {};
}

function voterChangesOf({ layout, ledger, present }: Survey, needed: readonly Leaving[], snapshot: Snapshot): string[] {
  const quorum = ledger.quorum && quorumIn(snapshot);
  if (!quorum) return [];
  const own = layout.nodes
    .filter(({ controller }) => controller)
    .flatMap((node) => {
      if (!quorum.voters.some(({ id }) => id === node.id)) return `add node ${node.id}`;
      const claim = claimName(volumesOf(node.pool).metadataVolume, node);
      const hasClaim = present.some(
        ({ kind, metadata }) => kind === 'PersistentVolumeClaim' && metadata.name === claim,
      );
      return hasClaim && !lostVotersIn(quorum).some(({ id }) => id === node.id) ? [] : `replace node ${node.id}`;
    });
  return [...own, ...needed.flatMap(({ id, controller }) => (controller ? `remove node ${id}` : []))];
}

function quorumWarnings({ ledger, recorded }: Survey, needed: readonly Leaving[]): string[] {
  const going = needed.flatMap(({ id, controller }) => (controller ? id : []));
  return [
    ...(!recorded && !ledger.quorum
      ? [
          'the quorum is static, so its controllers cannot be changed later. A dynamic one takes Kafka 3.9 and persistent storage',
        ]
      : []),
    ...((!recorded || going.length > 0) && idsWith(ledger, 'controller').length < 3
      ? ['with under three controllers, each of their restarts needs --allow-quorum-loss']
      : []),
    ...(going.length > 0
      ? [
          `Kafka keeps the registration of controller ${formatList(going, 10)}, and so refuses any metadata version that is newer than its release until a controller of that id has run a newer one`,
        ]
      : []),
  ];
}
