// The steps that found, convert and change a dynamic quorum.
import { ifAnswered, KafkaError } from '../../clients/kafka/error.ts';
import { writesFor } from '../../kafka/declared/difference.ts';
import { leavingIn, withNodesKept } from '../../kafka/declared/leaving.ts';
import { idsWith, type Ledger } from '../../kafka/declared/ledger.ts';
import { CONTROL_PLANE, hostOf, LABELS, PORTS } from '../../kafka/declared/names.ts';
import { draftsOf, withRulesInUse } from '../../kafka/declared/objects.ts';
import { conversionObjection, converted } from '../../kafka/declared/quorum.ts';
import { stampsOf } from '../../kafka/declared/secrets.ts';
import { nextVoterChange, type VoterChange } from '../../kafka/declared/voter-changes.ts';
import { answersIn, quorumIn } from '../../kafka/snapshot.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { currentBroker } from '../../services/kafka/entities/site.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Look, Step } from '../step.ts';
import type { Wait } from './nodes.ts';
import { checkPrecedence, type Turn } from './precedence.ts';
import { writeLedger } from './store.ts';
import { type Declared, refuse, survey } from './survey.ts';
import { carryOut } from './write.ts';

/** The voters tell the leader their disks and addresses a moment after an election. */
const CONVERSION_PATIENCE_MS = 20_000;

/** From here on, a controller with an empty disk starts as an observer. A quorum may need the roll before it has a leader. */
export async function endFounding(
  step: Step,
  { declared, isAfterRoll }: { declared: Declared; isAfterRoll: boolean },
): Promise<Outcome & { isFounded?: true }> {
  const { layout, ledger, present, contents } = await survey(step, declared);
  const cluster = layout.declaration.name;
  const snapshot = await withCluster(step, podSetsTarget(cluster), async (kafka) =>
    kafka.quickSnapshot(await kafka.members()),
  );
  if (!quorumIn(snapshot) && isAfterRoll) throw new KafkaError('silent', 'no leader of the controller quorum answers');
  if (!ledger.quorum || !quorumIn(snapshot)) return {};
  const quorum = { ...ledger.quorum, initial: undefined };
  await writeLedger(step, cluster, { ...ledger, quorum });
  const drafts = draftsOf({ ...layout, quorum }, ledger, (node) => stampsOf(contents.get(node.name)));
  const writes = writesFor(
    withRulesInUse(withNodesKept(drafts, present, leavingIn(ledger, present)), present),
    present,
  );
  for (const write of writes) if (write.draft.kind === 'ConfigMap') await carryOut(step, write);
  return { isFounded: true };
}

export function convertQuorum(step: Step, { cluster: name, turn }: { cluster: string; turn: Turn }): Promise<Outcome> {
  step.mayStopBlind = false;
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const ledger = await expectLedger(step, name);
    if (ledger.quorum) return {};
    refuse('UNSUPPORTED', conversionObjection(ledger));
    await step.waitFor(async (): Promise<Look<undefined>> => {
      const { client } = await currentBroker(cluster);
      if ((await client.quorum())?.voters.every(({ directoryId }) => directoryId)) return { done: undefined };
      await checkPrecedence(step, turn);
      await step.confirm();
      const refusal = await client.admin.raiseFeature('kraft.version', 1);
      // The ledger must follow, or a new node would be given voters that no longer count.
      if (!refusal) step.commit();
      else if (step.spentMs > CONVERSION_PATIENCE_MS) throw refusedConversion(refusal);
      return {
        blocker: { reason: 'Upgrading', message: refusal ?? 'the quorum does not show that it is dynamic yet' },
      };
    });
    await writeLedger(step, name, converted(name, ledger), { confirm: false });
    return { outcome: 'it is dynamic' };
  });
}

export function refusedConversion(reason: string): PawlError {
  return new PawlError('UNSUPPORTED', `Kafka refuses to make the quorum dynamic: ${reason}`, {
    nextStep: 'Check that every node runs, and apply again',
  });
}

/**
 * Adds, removes or replaces one voter. Before the roll it only takes in the controllers that run already, since a
 * node may need the roll to become one, or to learn of the voters that stay.
 */
export function changeVoter(
  step: Step,
  { cluster: name, except, patienceMs, isAfterRoll }: Wait & { isAfterRoll: boolean },
): Promise<Outcome & { change?: string }> {
  step.waitsPastWindow = true;
  let begun: VoterChange | undefined;
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const ledger = await expectLedger(step, name);
    return step.waitFor(async (): Promise<Look<Outcome & { change?: string }>> => {
      const members = await cluster.members();
      const snapshot = await cluster.quickSnapshot(members);
      const quorum = quorumIn(snapshot);
      const waitFor = (message: string) => {
        if (patienceMs === 0 || step.spentMs < patienceMs) return { blocker: { reason: 'Voters', message } as const };
        throw new PawlError('INSTALL_FAILED', `${message}, and the patience of ${patienceMs / 1000}s has run out`, {
          nextStep: "See that node's log. Remove the cause and apply again",
        });
      };
      if (!quorum) return isAfterRoll || begun ? waitFor('no leader of the controller quorum answers') : { done: {} };
      const voter = quorum.voters.find(({ id }) => id === begun?.id);
      if (
        begun &&
        (begun.isReplacing
          ? voter && voter.directoryId !== begun.directoryId
          : (begun.action === 'add') === Boolean(voter))
      ) {
        const change = `${begun.isReplacing ? 'replace' : begun.action} node ${begun.id}`;
        return {
          done: {
            change,
            outcome: `${change}: the voters are ${quorum.voters
              .map(({ id }) => id)
              .sort((a, b) => a - b)
              .join(', ')}`,
          },
        };
      }

      const podOf = (id: number) =>
        members.find(({ pod }) => pod?.metadata.labels[LABELS.node] === String(id))?.name ?? '';
      const running = new Set(
        answersIn(snapshot).flatMap(({ identity }) => (identity.controller ? identity.nodeId : [])),
      );
      const declared = idsWith(ledger, 'controller');
      const skipped = declared.filter((id) => except.includes(podOf(id)));
      // No voter goes while a declared controller has no vote, be that one skipped or not.
      const mayLeaveOut = !quorum.voters.some(({ id }) => ledger.quorum?.retiring.some((each) => each.id === id));
      const isDue = (id: number) => running.has(id) || (isAfterRoll && !(mayLeaveOut && skipped.includes(id)));
      const isIn = ({ id }: { id: number }) => id === (begun?.id ?? id);
      const next = nextVoterChange(quorum, {
        wanted:
          begun && !begun.isReplacing && begun.action === 'remove'
            ? declared
            : declared.filter((id) => isDue(id) && isIn({ id })),
        retiring: isAfterRoll ? (ledger.quorum?.retiring ?? []).filter(isIn).map(({ id }) => id) : [],
        running,
        skipped,
      });
      if (!next) return begun ? waitFor(`node ${begun.id} does not answer`) : { done: {} };
      if ('waitsFor' in next) return waitFor(next.waitsFor);

      const broker = await ifAnswered(currentBroker(cluster));
      if (!broker) return waitFor('no broker answers that could pass the change on to the quorum');
      if (!begun) await step.confirm();
      // Between its two halves, a replacement leaves the quorum one voter short.
      if (next.isReplacing) step.commit();
      begun ??= next;
      const endpoint = {
        listener: CONTROL_PLANE,
        host: hostOf(name, step.namespace, podOf(next.id)),
        port: PORTS.controlPlane,
      };
      const refusal = await ifAnswered(
        broker.client.admin.changeVoter(
          { ...next, clusterId: ledger.clusterId },
          next.action === 'add' ? endpoint : undefined,
        ),
      );
      return waitFor(`Kafka is to ${next.action} the voter ${next.id}${refusal ? `, and answers ${refusal}` : ''}`);
    });
  });
}

async function expectLedger(step: Step, name: string): Promise<Ledger> {
  const ledger = await readLedger(step, name);
  if (ledger) return ledger;
  throw new PawlError('NOT_FOUND', `someone has deleted the cluster ${name}`, { nextStep: 'Apply it again' });
}
