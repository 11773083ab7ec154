import type { BlockerReason } from './blocker.ts';

/** Every way to fail, with its gRPC status and exit code. Exit code 2 means that no operation was started. */
export const FAILURES = {
  INVALID_REQUEST: { status: 'INVALID_ARGUMENT', exitCode: 2 },
  REQUEST_ID_IN_USE: { status: 'ALREADY_EXISTS', exitCode: 2 },
  NOT_FOUND: { status: 'NOT_FOUND', exitCode: 1 },
  FORBIDDEN: { status: 'PERMISSION_DENIED', exitCode: 1 },
  UNREACHABLE: { status: 'UNAVAILABLE', exitCode: 1 },
  INVALID_BUNDLE: { status: 'FAILED_PRECONDITION', exitCode: 1 },
  UNSUPPORTED: { status: 'FAILED_PRECONDITION', exitCode: 1 },
  CONFLICT: { status: 'FAILED_PRECONDITION', exitCode: 1 },
  UNSAFE: { status: 'FAILED_PRECONDITION', exitCode: 1 },
  INSTALL_FAILED: { status: 'ABORTED', exitCode: 1 },
  TIMED_OUT: { status: 'DEADLINE_EXCEEDED', exitCode: 1 },
  CANCELLED: { status: 'CANCELLED', exitCode: 1 },
  INTERNAL: { status: 'INTERNAL', exitCode: 1 },
  RESTART_FAILED: { status: 'ABORTED', exitCode: 1 },
  UNAUTHENTICATED: { status: 'UNAUTHENTICATED', exitCode: 1 },
  RATE_LIMITED: { status: 'RESOURCE_EXHAUSTED', exitCode: 1 },
  SUPERSEDED: { status: 'ABORTED', exitCode: 1 },
} as const;

export type FailureType = keyof typeof FAILURES;

export interface Failure {
  readonly type: FailureType;
  /** The root cause, as one sentence without a full stop. */
  readonly message: string;
  readonly object?: string;
  readonly nextStep: string;
  /** The blocker that lasted too long, if one did. */
  readonly reason?: BlockerReason;
}

/** A failure that trying again will not mend. */
export class PawlError extends Error {
  override readonly name: string = 'PawlError';
  readonly failure: Failure;

  constructor(type: FailureType, message: string, advice: Pick<Failure, 'nextStep' | 'object' | 'reason'>) {
    super(message);
    this.failure = { type, message, object: advice.object, nextStep: advice.nextStep, reason: advice.reason };
  }
}

/** Undefined in place of a NOT_FOUND failure. */
export function ifFound<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) =>
    error instanceof PawlError && error.failure.type === 'NOT_FOUND' ? undefined : Promise.reject(error),
  );
}

export function isFailureType(type: unknown): type is FailureType {
  return typeof type === 'string' && Object.hasOwn(FAILURES, type);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Anything but a PawlError was not foreseen. */
export function failureOf(error: unknown): Failure {
  if (error instanceof PawlError) return error.failure;
  return { type: 'INTERNAL', message: messageOf(error), nextStep: "Report this, with the worker's log" };
}

export function describeFailure({ message, nextStep }: Failure): string {
  return `${message}. ${nextStep}.`;
}
