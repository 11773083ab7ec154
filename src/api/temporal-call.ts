import { type Client, ScheduleNotFoundError, WorkflowNotFoundError } from '@temporalio/client';
import { describeGrpcOutage } from '../clients/network-error.ts';
import { messageOf, PawlError } from '../operations/failure.ts';

const DEADLINE_MS = 8000;
const GRPC_INVALID_ARGUMENT = 3;

/** Bounds a call to Temporal, and turns its errors into failures. `id` names what it is about. */
export async function callTemporal<T>(
  client: Client,
  id: string,
  call: () => Promise<T>,
  deadlineMs = DEADLINE_MS,
): Promise<T> {
  try {
    return await client.withDeadline(Date.now() + deadlineMs, call);
  } catch (error) {
    if (error instanceof PawlError) throw error;
    if (error instanceof WorkflowNotFoundError) throw noOperation(id);
    if (error instanceof ScheduleNotFoundError) throw noSchedule(id);
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    if (cause instanceof Error && 'code' in cause && cause.code === GRPC_INVALID_ARGUMENT)
      throw new PawlError('INVALID_REQUEST', `Temporal refuses the call: ${cause.message}`, {
        nextStep: 'Correct the request',
      });
    throw new PawlError('UNREACHABLE', `Temporal does not answer: ${describeGrpcOutage(messageOf(cause))}`, {
      nextStep: 'Check Temporal, then repeat the call',
    });
  }
}

export function noOperation(id: string): PawlError {
  return new PawlError('NOT_FOUND', `there is no operation ${id}`, {
    nextStep: 'See "pawl ops list" for those that Temporal retains',
  });
}

export function noSchedule(id: string): PawlError {
  return new PawlError('NOT_FOUND', `there is no schedule ${id}`, { nextStep: 'See "pawl schedule list"' });
}
