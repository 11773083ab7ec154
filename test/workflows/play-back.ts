// Stands in for a worker of the released pawl, by giving Temporal the commands and results that a saved history holds.
import { defaultPayloadConverter } from '@temporalio/common';

const COMMANDS = {
  activityTaskScheduledEventAttributes: ({ activityId, activityType, input }, taskQueue) => ({
    commandType: 1,
    scheduleActivityTaskCommandAttributes: {
      activityId,
      activityType,
      input,
      taskQueue,
      startToCloseTimeout: { seconds: 3600 },
      retryPolicy: { maximumAttempts: 1 },
    },
  }),
  workflowPropertiesModifiedEventAttributes: ({ upsertedMemo }) => ({
    commandType: 16,
    modifyWorkflowPropertiesCommandAttributes: { upsertedMemo },
  }),
};

/** Starts a workflow under a new id that has been through these events, and returns the id of its run. */
export async function playBack(client, { id, queue }, events) {
  const call = (name, fields) =>
    client.withDeadline(Date.now() + 30_000, () =>
      client.workflowService[name]({ namespace: 'default', requestId: crypto.randomUUID(), ...fields }),
    );
  const taskQueue = { name: queue };
  const { workflowType, input, memo, searchAttributes } = events[0].workflowExecutionStartedEventAttributes;
  const original = defaultPayloadConverter.fromPayload(input.payloads[0]);
  const operation = { ...original.operation, id };
  // The saved windows have passed by the real clock.
  const request = { ...original.request, ...(original.request.window?.length && { window: ['00:00-24:00'] }) };
  const { runId } = await call('startWorkflowExecution', {
    workflowId: id,
    workflowType,
    taskQueue,
    searchAttributes,
    input: { payloads: [defaultPayloadConverter.toPayload({ ...original, operation, request })] },
    memo: { fields: { ...memo.fields, operation: defaultPayloadConverter.toPayload(operation) } },
  });
  const signal = (signalName, data) =>
    call('signalWorkflowExecution', { workflowExecution: { workflowId: id }, signalName, input: data });
  const poll = async (name) => {
    // Tasks of runs that were moved earlier may still be in the queue.
    for (;;) {
      const task = await call(name, { taskQueue });
      if (task.workflowExecution?.runId === runId) return task.taskToken;
    }
  };

  let isFirstTask = true;
  for (const [index, event] of events.entries()) {
    const { activityTaskCompletedEventAttributes: completed, activityTaskFailedEventAttributes: failed } = event;
    const signalled = event.workflowExecutionSignaledEventAttributes;
    if (signalled) await signal(signalled.signalName, signalled.input);
    // No timer is started, so something else must bring on the workflow task.
    if (event.timerFiredEventAttributes) await signal('timer');
    if (completed)
      await call('respondActivityTaskCompleted', {
        taskToken: await poll('pollActivityTaskQueue'),
        result: completed.result,
      });
    if (failed)
      await call('respondActivityTaskFailed', {
        taskToken: await poll('pollActivityTaskQueue'),
        failure: failed.failure,
      });
    if (!event.workflowTaskCompletedEventAttributes) continue;

    const commands = events
      .slice(index)
      .flatMap((later) =>
        Object.entries(COMMANDS).flatMap(([name, commandOf]) =>
          String(later[name]?.workflowTaskCompletedEventId) === String(event.eventId)
            ? [commandOf(later[name], taskQueue)]
            : [],
        ),
      );
    // What came while the last task ran has been given to this one already, and would leave none to answer.
    if (!isFirstTask) await signal('task');
    isFirstTask = false;
    await call('respondWorkflowTaskCompleted', { taskToken: await poll('pollWorkflowTaskQueue'), commands });
  }
  return runId;
}
