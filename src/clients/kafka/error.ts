import { protocolErrorsCodesById } from '@platformatic/kafka';

export const CLUSTER_AUTHORIZATION_FAILED = 31;

/** Ordered by how much each says about the cause, so that the most telling one of several can be shown. */
export const PROBLEMS = [
  'zookeeper',
  /** The node's own certificate is past its end. */
  'expired',
  /** The login or client certificate is wrong, or lacks a right. */
  'denied',
  /** The node's own certificate does not pass. */
  'untrusted',
  /** The listener uses TLS or SASL and we do not, or the other way round. */
  'mismatch',
  /** A controller that cannot tell who it is, as none can under the metadata version 3.7. */
  'anonymous',
  /** It answered with an error. */
  'rejected',
  /** The port accepts but says nothing, as when the process is frozen. */
  'silent',
  'closed',
  'refused',
  'no-route',
] as const;

export type Problem = (typeof PROBLEMS)[number];

export class KafkaError extends Error {
  readonly problem: Problem;

  constructor(problem: Problem, message: string) {
    super(message);
    this.problem = problem;
  }
}

/** Kafka gives one answer for a wrong password, and for a user who has none under this mechanism. */
export class LoginRefused extends KafkaError {
  constructor() {
    super('denied', 'it rejects the user name or password');
  }
}

export class NeedsTls extends KafkaError {
  constructor() {
    super('mismatch', 'it speaks TLS, and no TLS settings were given');
  }
}

/** The process is alive, and will not talk to us. */
export function isTurnedAway(problem: Problem | undefined): boolean {
  return problem === 'denied' || problem === 'expired' || problem === 'untrusted' || problem === 'mismatch';
}

export function mostTelling<T extends { readonly problem: Problem }>(failures: readonly T[]): T | undefined {
  return failures.toSorted((a, b) => PROBLEMS.indexOf(a.problem) - PROBLEMS.indexOf(b.problem))[0];
}

/** Undefined in place of a KafkaError. */
export function ifAnswered<T>(asking: Promise<T>): Promise<T | undefined> {
  return asking.catch((error: unknown) => void expectKafkaError(error));
}

export function expectKafkaError(error: unknown): KafkaError {
  if (error instanceof KafkaError) return error;
  throw error;
}

/** `right` is the ACL operation on the cluster that the request needs. */
export function expectSuccess(code: number, right: string): void {
  if (code === CLUSTER_AUTHORIZATION_FAILED)
    throw new KafkaError('denied', `the credentials lack the ACL ${right} on the cluster`);
  if (code !== 0) throw new KafkaError('rejected', protocolErrorsCodesById[code] ?? `error ${code}`);
}
