// Moves the open runs of format 1 to this format. No worker has their workflow code, so this answers their next workflow
// task itself, by continuing them as new. Temporal refuses that if a signal has come since the history was read.
import { WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, mapToPayloads, msToTs, optionalTsToMs } from '@temporalio/common';
import type { temporal as proto } from '@temporalio/proto';
import type { Logger } from 'pino';
import { PawlError } from '../../operations/failure.ts';
import { kindNamed, withDefaults } from '../../operations/kinds.ts';
import { type OperationInput, quoted, SEARCH_ATTRIBUTES, taskQueueOf } from '../../operations/protocol.ts';
import { signedInput } from '../../operations/signing-codec.ts';
import { type HistoryEvent, readHistory } from '../history.ts';
import type { Keyed } from '../key-store.ts';
import { recordOf } from './record.ts';

/** Format 1 ignores a signal of this name, and gets a workflow task for it. */
const NUDGE = 'moving to the new release';
/** Temporal ends an empty poll about a second before its deadline, and refuses one of under two. */
const POLL_MS = 4000;
const ANSWER_WITHIN_MS = 3000;
const MAX_TRIES = 10;
const [CONTINUE_AS_NEW, QUERY_FAILED] = [10, 2];

type Task = proto.api.workflowservice.v1.PollWorkflowTaskQueueResponse;
type Mover = Pick<Keyed, 'client' | 'key' | 'namespace' | 'isIsolated'>;

interface Execution {
  readonly workflowId: string;
  readonly runId: string;
}

/** Moves all that is open on a lasting worker's task queue, once no worker of that format is left. */
export async function moveRuns(temporal: Mover, queue: string, log: Logger): Promise<void> {
  const { workflow } = temporal.client;
  const open = (filter: string) =>
    Array.fromAsync(
      workflow.list({ query: `TaskQueue = ${quoted(queue)} AND ExecutionStatus = 'Running' AND ${filter}` }),
    );
  // These have no state, and would start runs that no key has signed. Their Schedules are moved by themselves.
  for (const { workflowId, runId } of await open("WorkflowType = 'FollowSchedule'"))
    await ifOpen(workflow.getHandle(workflowId, runId).terminate(NUDGE));

  const runs = await open(`${SEARCH_ATTRIBUTES.kind} IS NOT NULL`);
  if (runs.length === 0 || (await hasWorker(temporal, runs.slice(0, 3)))) return;
  const complain = (workflowId: unknown) => (error: unknown) =>
    log.warn({ workflowId, err: error }, 'cannot take over a workflow of the previous release yet');
  for (const run of runs) await nudge(temporal, run).catch(complain(run.workflowId));
  for (let task = await nextTask(temporal, queue); task; task = await nextTask(temporal, queue)) {
    const workflowId = task.workflowExecution?.workflowId;
    // Temporal schedules a task again that was not answered.
    await answer(temporal, queue, task).then(
      () => task?.query || log.info({ workflowId }, 'took over a workflow of the previous release'),
      complain(workflowId),
    );
  }
}

/** For an embedded operation, which has a task queue of its own. It returns once the operation needs no move. */
export async function moveRun(
  temporal: Mover,
  queue: string,
  workflowId: string,
  answerWithinMs?: number,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    const { runId, status, taskQueue } = await temporal.client.workflow.getHandle(workflowId).describe();
    if (taskQueue !== queue || status.name !== 'RUNNING') return;
    if (tries === 1 && (await hasWorker(temporal, [{ workflowId, runId }], answerWithinMs)))
      throw new PawlError('CONFLICT', `a command of the previous release of pawl still runs ${workflowId}`, {
        nextStep: 'Let it finish, or stop it and run this command again',
      });
    await nudge(temporal, { workflowId, runId });
    // A signal may come in between.
    const task = await nextTask(temporal, queue);
    if (task) await answer(temporal, queue, task).catch((error: unknown) => tries < MAX_TRIES || Promise.reject(error));
  }
}

/** A step of format 1 takes a run that has moved for one that was terminated, and gives its lock away. */
async function hasWorker(
  { client }: Mover,
  runs: readonly Execution[],
  answerWithinMs = ANSWER_WITHIN_MS,
): Promise<boolean> {
  const asking = runs.map(({ workflowId, runId }) =>
    client.withDeadline(Date.now() + answerWithinMs, () =>
      client.workflow.getHandle(workflowId, runId).query('__stack_trace'),
    ),
  );
  return (await Promise.allSettled(asking)).some(({ status }) => status === 'fulfilled');
}

function ifOpen(call: Promise<unknown>): Promise<unknown> {
  return call.catch((error: unknown) => error instanceof WorkflowNotFoundError || Promise.reject(error));
}

async function nudge({ client, namespace }: Mover, { workflowId, runId }: Execution): Promise<void> {
  // Or else the task would first wait for the worker that had the workflow last.
  await client.workflowService
    .resetStickyTaskQueue({ namespace, execution: { workflowId, runId } })
    .catch(() => undefined);
  await ifOpen(client.workflow.getHandle(workflowId, runId).signal(NUDGE));
}

async function nextTask({ client, namespace }: Mover, name: string): Promise<Task | undefined> {
  const {
    workflowService,
    options: { identity },
  } = client;
  const task = await client
    .withDeadline(Date.now() + POLL_MS, () =>
      workflowService.pollWorkflowTaskQueue({ namespace, identity, taskQueue: { name } }),
    )
    .catch(() => undefined);
  return task?.taskToken.length ? task : undefined;
}

async function answer(
  temporal: Mover,
  queue: string,
  { taskToken, workflowType, workflowExecution, query }: Task,
): Promise<void> {
  const {
    namespace,
    client: {
      workflowService,
      options: { identity },
    },
  } = temporal;
  if (workflowType?.name === 'FollowSchedule') return;
  if (query) {
    const errorMessage = 'a new release of pawl is taking this workflow over';
    await workflowService.respondQueryTaskCompleted({
      namespace,
      taskToken,
      completedType: QUERY_FAILED,
      errorMessage,
    });
    return;
  }
  const execution = { workflowId: workflowExecution?.workflowId ?? '', runId: workflowExecution?.runId ?? '' };
  const command = {
    commandType: CONTINUE_AS_NEW,
    continueAsNewWorkflowExecutionCommandAttributes: await successorOf(temporal, queue, execution),
  };
  await workflowService.respondWorkflowTaskCompleted({ namespace, identity, taskToken, commands: [command] });
}

async function successorOf(temporal: Mover, queue: string, { workflowId, runId }: Execution) {
  const { client, key, namespace } = temporal;
  const handle = client.workflow.getHandle(workflowId, runId);
  const [{ events }, { raw }] = await Promise.all([handle.fetchHistory(), handle.describe()]);
  const { type, memo, searchAttributes } = raw.workflowExecutionInfo ?? {};
  const { input, createTime } = await inputFrom(temporal, { workflowId, runId }, events ?? []);
  const attributes = Object.entries(searchAttributes?.indexedFields ?? {}).filter(([name]) => name.startsWith('Pawl'));
  return {
    workflowType: type,
    taskQueue: { name: taskQueueOf(queue) },
    workflowTaskTimeout: msToTs(5000),
    input: { payloads: await signedInput(key, namespace, workflowId, input) },
    memo: { fields: { ...memo?.fields, ...mapToPayloads(defaultPayloadConverter, { createTime }) } },
    searchAttributes: { indexedFields: Object.fromEntries(attributes) },
  };
}

/** The input of the run that goes on from this history. Only a run that is older than the key is admitted. */
export async function inputFrom(
  { key, namespace, isIsolated }: Omit<Mover, 'client'>,
  { workflowId, runId }: Execution,
  events: readonly HistoryEvent[],
): Promise<{ input: OperationInput<object>; createTime: string }> {
  const past = await readHistory(events, { key, namespace, workflowId });
  const { operation, request } = past.input;
  const { fingerprint = '', schedule } = past.memos[0] ?? {};
  const createTimeMs = optionalTsToMs(events[0]?.eventTime) ?? Date.now();
  const createTime = new Date(createTimeMs).toISOString();
  const isCancelled = events.some((event) => event.workflowExecutionCancelRequestedEventAttributes);
  const input = {
    operation: schedule ? { ...operation, scheduleTime: createTime } : operation,
    request: key.encrypt(withDefaults(kindNamed(operation.kind), request), operation),
    carried: recordOf(past, { createTimeMs, isCancelled }),
    signed: key.inherits(runId) ? { fingerprint, isExposed: isIsolated === false, continues: runId } : undefined,
  };
  return { input, createTime };
}
