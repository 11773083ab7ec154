// Simulated clusters: the real rules on made-up answers, and the real workflow on a real Temporal.
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { signRecord } from '../src/activities/runtime.ts';
import { decodePartitions } from '../src/clients/kafka/partitions.ts';
import { nextBatch, safePart } from '../src/kafka/batch.ts';
import { Key } from '../src/operations/key.ts';
import { launchOperation } from '../src/operations/launch.ts';
import { abridged } from '../src/operations/lines.ts';
import { SIGNALS } from '../src/operations/protocol.ts';
import { rollKafkaRequest, outlineRoll } from '../src/operations/roll-kafka.ts';
import { SigningCodec } from '../src/operations/signing-codec.ts';
import { encodeMetadata } from '../test/support/metadata.ts';
import { installation } from '../test/support/pawl.ts';
import { NOW_MS, POLICY, simulate } from '../test/unit/clusters.ts';
import { compare, interleave, secondsOf, within } from './measure.ts';

export const BROKERS = 300;
const ROLLED_BROKERS = 1000;
const TEMPORAL_LIMITS = { events: 51_200, historyMb: 50, payloadKb: 2048 };

export async function scale({ runs = 15 }) {
  const { quarter, whole } = await interleave(runs, { quarter: judging(50_000), whole: judging(200_000) });
  const { events, historyMb, payloadKb } = await history();
  const share = (what, value, limit, unit) =>
    compare(what, { pawl: [value], baseline: [limit], against: "Temporal's limit", target: 0.25, unit });
  return [
    within('decode and judge, 200,000 partitions', whole.ms, 1000, 'ms'),
    // Linear growth would give 4, and quadratic 16.
    compare('the same, against a quarter of them', {
      pawl: whole.ms,
      baseline: quarter.ms,
      against: 'for 50,000',
      target: 6,
      unit: 'ms',
    }),
    share('longest history in rolling 1,000 brokers', events, TEMPORAL_LIMITS.events, 'events'),
    share('the largest', historyMb, TEMPORAL_LIMITS.historyMb, 'MB'),
    share('the largest payload or memo', payloadKb, TEMPORAL_LIMITS.payloadKb, 'kB'),
  ];
}

export function simulatedPartitions(count) {
  return Array.from({ length: count }, (_, number) => {
    // One replica in each of three racks.
    const replicas = [0, 1, 2].map(
      (rack) => 3 + rack + 3 * ((number * (7 + 6 * rack) + (number >> (7 + rack))) % (BROKERS / 3)),
    );
    return {
      topic: `topic-${Math.floor(number / 100)}`,
      index: number % 100,
      leader: replicas[0],
      replicas,
      isr: replicas,
    };
  });
}

/** From the bytes that two witnesses send to the verdict on a batch of ten. */
export function judging(count) {
  const partitions = simulatedPartitions(count);
  const bytes = encodeMetadata(partitions);
  return async () => {
    const { members, snapshot: answers } = simulate({ controllers: 3, brokers: BROKERS, partitions, witnesses: 0 });
    const planned = members.slice(3).map(({ name, pod }) => ({ name, uid: pod.metadata.uid }));
    const minIsr = new Map(partitions.map(({ topic }) => [topic, 2]));
    let verdict;
    const seconds = await secondsOf(() => {
      const witness = (node) => ({
        ...node,
        answer: { ...node.answer, metadata: decodePartitions(bytes), minIsr, reassigning: [] },
      });
      const snapshot = answers.map((node, index) => (index === 3 || index === 4 ? witness(node) : node));
      const situation = { members, snapshot, budgets: [], nowMs: NOW_MS };
      const batch = nextBatch(planned, situation, POLICY, 10).map(({ name }) =>
        members.find((member) => member.name === name),
      );
      verdict = safePart(batch, situation, POLICY);
    });
    if (verdict.safe?.length !== 10)
      throw new Error(`ten brokers of a rack should be safe: ${JSON.stringify(verdict.blocker)}`);
    return { ms: seconds * 1000 };
  };
}

/** Stand-in activities return results of the real size, and report three waits for each restart where a usual one has two. */
async function history() {
  const filter = makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' });
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter } } });
  const { temporal: address } = await installation().serve();
  const key = new Key({ secret: randomBytes(32).toString('base64'), installation: '', inherited: [] });
  const signing = (signs) => ({ payloadCodecs: [new SigningCodec(key, signs)] });
  const client = new Client({ connection: await Connection.connect({ address }), dataConverter: signing('workflow') });
  const pods = Array.from({ length: ROLLED_BROKERS }, (_, nodeId) => ({
    name: `production-events-brokers-${nodeId}`,
    uid: crypto.randomUUID(),
    nodeId,
    roles: ['broker'],
    rack: 'eu-central-1a',
    reasons: ['old revision', 'certificate changed (secret/production-events-tls)'],
    batch: nodeId + 1,
  }));
  const mounts = Object.fromEntries(
    ['configuration', 'certificate', 'CA'].map((part) => [`${part} secret/production-events-tls`, '0123456789abcdef']),
  );
  const target = {
    sets: ['production-events-brokers'],
    reach: {},
    clusterId: 'cGF3bC1sYWItY2x1c3Rlcg',
    partitions: 200_000,
  };
  const done = (result) => ({ done: result, spentMs: 1, signed: true });
  const chosen = (pod) => ({ ...pod, nodeId: 1, intact: true, mounts });
  const activities = {
    planRoll: async () =>
      done({
        target,
        outline: abridged(outlineRoll({ pods })),
        plan: { clusterId: target.clusterId, owners: [], pods, untouched: [], blockers: [], warnings: [] },
      }),
    acquireLock: async () => done({ waited: false }),
    releaseLock: async () => done({}),
    signRecord: async ({ operation }, input) =>
      done(await signRecord.body({ deps: { key, temporal: client }, operation }, input)),
    chooseBroker: async (_, { candidates: [pod] }) => done({ batch: [chosen(pod)] }),
    async restartBroker({ step }, { batch: [{ name }], later }) {
      const workflow = client.workflow.getHandle(Context.current().info.workflowExecution.workflowId);
      for (const reason of ['PodRestarting', 'Rejoining', 'Settling']) {
        await workflow.signal(`${SIGNALS.blocker}${name}: the old pod is going and a new one starting`, {
          step,
          signed: true,
          blocker: { reason, message: `${name}: the old pod is going and a new one starting`, object: `pod/${name}` },
        });
        // As on a real cluster, each report gets a workflow task of its own.
        await workflow.query('gate', step);
      }
      const hint = later.slice(0, 1).map(chosen);
      return done({ outcome: 'replaced, and back in sync', restarted: [name], warnings: [], byOthers: [], hint });
    },
  };
  const workflowBundle = { codePath: fileURLToPath(new URL('../dist/workflow-bundle.js', import.meta.url)) };
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue: 'scale',
    workflowBundle,
    activities,
    dataConverter: signing('activity'),
  });
  const operation = {
    id: 'scale',
    kind: 'RollKafka',
    context: 'production',
    namespace: 'streaming',
    target: 'production-events',
  };
  const payload = { name: operation.target };
  const request = rollKafkaRequest.parse(payload);
  await launchOperation(client, key, { operation, request, payload, taskQueue: 'scale' });
  const handle = client.workflow.getHandle(operation.id);
  const { restarted } = await worker.runUntil(handle.result());
  if (restarted.length !== ROLLED_BROKERS) throw new Error(`only ${restarted.length} brokers were restarted`);

  const longest = { events: 0, historyMb: 0, payloadKb: 0 };
  for (let runId; runId !== ''; ) {
    const run = client.workflow.getHandle(operation.id, runId);
    const [{ historyLength, historySize }, { events }] = await Promise.all([run.describe(), run.fetchHistory()]);
    longest.events = Math.max(longest.events, historyLength);
    longest.historyMb = Math.max(longest.historyMb, historySize / 2 ** 20);
    longest.payloadKb = Math.max(longest.payloadKb, ...events.flatMap(sizesIn).map((bytes) => bytes / 1024));
    runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  return longest;
}

/** Temporal limits a run's memo apart from its input, though one event holds both. */
function sizesIn(event) {
  const sizeOf = (message) => (message ? message.constructor.encode(message).len : 0);
  const { memo } =
    event.workflowExecutionStartedEventAttributes ?? event.workflowExecutionContinuedAsNewEventAttributes ?? {};
  return [sizeOf(memo), sizeOf(event) - sizeOf(memo)];
}
