import { isTurnedAway, KafkaError, type Problem } from '../clients/kafka/error.ts';
import { KubeconfigError } from '../clients/kube/kubeconfig.ts';
import { KubeError } from '../clients/kube/rest.ts';
import { RegistryError } from '../clients/registry/error.ts';
import { BadDeclaration } from '../kafka/declared/documents.ts';
import { Refusal } from '../olm/refusal.ts';
import { type Failure, failureOf, PawlError } from '../operations/failure.ts';
import type { StepCall } from '../operations/protocol.ts';

export interface Fault {
  readonly failure: Failure;
  /** How long to keep retrying before the operation fails with it. */
  readonly patienceMs: number;
}

/** Temporal could not be asked. It will be back, or else nobody is left to hear of a failure. */
export class TemporalUnavailable extends Error {}

const SOON_MS = 3000;
/** An API server that is starting denies and misses things for a while. */
const DOUBT_MS = 15_000;

/** The operation's context leads to another cluster than at its start. Another worker's may not. */
export class ClusterMoved extends Error {}

/** This worker's allow-lists refuse the operation. Another worker's may not. */
export class NotAllowedHere extends Error {
  readonly nextStep: string;

  constructor({ failure }: PawlError) {
    super(failure.message);
    this.nextStep = failure.nextStep;
  }
}

export class RightWithdrawn extends Error {}

function kafkaAdvice(problem: Problem, given: readonly string[]): string {
  const unless = (field: string, text: string) => (given.includes(field) ? [] : [text]);
  const ports = [...unless('port', '--port'), ...unless('controllerPort', '--controller-port')].join(' or ');
  const wrongPort = `Check that the pods run Kafka, and ${ports ? `name its port with ${ports}` : 'on which ports'}`;
  const advice: Record<Problem, string> = {
    zookeeper: 'Migrate the cluster to KRaft first',
    expired: 'Renew the certificate and restart the node. For a declared cluster, "pawl kafka renew" does both',
    anonymous: 'Name the brokers too, as they can speak for the controllers',
    denied: 'Check the credentials in the Secrets that the --sasl-* and --tls-* flags name, and their ACLs',
    untrusted: [
      given.includes('tlsCaSecret') ? 'Check that the Secret holds its CA' : 'Name its CA with --tls-ca-secret',
      ...unless('tlsServerName', 'give a name in its certificate with --tls-server-name'),
    ].join(', or '),
    mismatch: [
      "Give the listener's settings with the --tls-* and --sasl-* flags (--controller-* for controllers)",
      ...unless('port', 'name another with --port'),
    ].join(', or '),
    rejected: "See the pods' logs",
    silent: wrongPort,
    closed: wrongPort,
    refused: wrongPort,
    'no-route': 'Run pawl where it can reach the pods, or allow it pods/portforward',
  };
  return advice[problem];
}

/** Decides whether an error is retried. A `failFast` operation has written nothing, and its caller is waiting. */
export function classify(error: unknown, { failFast, given = [] }: Pick<StepCall, 'failFast' | 'given'>): Fault {
  const passing = failFast ? SOON_MS : Infinity;
  const doubtful = failFast ? 0 : DOUBT_MS;
  const fault = (type: Failure['type'], nextStep: string, patienceMs: number): Fault => ({
    failure: { type, message: (error as Error).message, nextStep },
    patienceMs,
  });

  if (error instanceof PawlError) return { failure: error.failure, patienceMs: 0 };
  if (error instanceof Refusal)
    return { failure: { type: error.type, message: error.message, ...error.advice }, patienceMs: 0 };
  // Only documents that an earlier release admitted can fail here.
  if (error instanceof BadDeclaration) return fault('UNSUPPORTED', 'Correct the documents, and apply them again', 0);
  if (error instanceof TemporalUnavailable) return fault('UNREACHABLE', 'Check Temporal', Infinity);
  if (error instanceof ClusterMoved)
    return fault('CONFLICT', "Point that context at the same cluster again, in every worker's kubeconfig", passing);
  if (error instanceof NotAllowedHere) return fault('FORBIDDEN', error.nextStep, passing);
  if (error instanceof RightWithdrawn)
    return fault('FORBIDDEN', 'Grant that again, or delete the schedule and have someone else create it', doubtful);
  if (error instanceof KubeconfigError)
    return fault('NOT_FOUND', 'Give every worker a kubeconfig with this context', doubtful);
  if (error instanceof KafkaError) {
    const nextStep = kafkaAdvice(error.problem, given);
    if (error.problem === 'zookeeper') return fault('UNSUPPORTED', nextStep, 0);
    return isTurnedAway(error.problem)
      ? fault('FORBIDDEN', nextStep, doubtful)
      : fault('UNREACHABLE', nextStep, passing);
  }
  if (error instanceof KubeError) {
    const { status } = error;
    if (status === 401 || status === 403) {
      const where = error.message.includes('at the cluster scope') ? 'across the cluster' : 'in this namespace';
      const roles = error.message.includes('"system:serviceaccount:')
        ? '; deploy/operation-roles.yaml has the roles to bind'
        : '';
      return fault('FORBIDDEN', `Check the credentials and what they may do ${where}${roles}`, doubtful);
    }
    if (status === 0 || status === 408 || status === 409 || status === 429 || status >= 500) {
      return fault('UNREACHABLE', 'Check the kubeconfig context, and that the cluster is up', passing);
    }
    return fault(status === 404 ? 'NOT_FOUND' : 'CONFLICT', 'Remove the cause and run the command again', doubtful);
  }
  if (error instanceof RegistryError) {
    const { nextStep } = error;
    switch (error.problem) {
      case 'unreachable':
        return fault(
          'UNREACHABLE',
          nextStep ??
            (given.includes('useHttp') || given.includes('skipTlsVerify')
              ? 'Check the address, and whether the registry speaks HTTP or HTTPS'
              : 'Check the address; a registry without trusted TLS needs --use-http or --skip-tls-verify'),
          passing,
        );
      case 'denied':
        return fault(
          'FORBIDDEN',
          nextStep ??
            (given.includes('pullSecretName')
              ? 'Check the image name, and that the pull secret holds a login that may pull it'
              : 'Check the image name; pass --pull-secret-name, or run "docker login" where the worker runs'),
          doubtful,
        );
      case 'missing':
        return fault('NOT_FOUND', nextStep ?? 'Check the image name and tag', 0);
      case 'malformed':
        return fault('INVALID_BUNDLE', nextStep ?? 'Build and push the bundle again', 0);
    }
  }
  return { failure: failureOf(error), patienceMs: failFast ? SOON_MS : DOUBT_MS };
}
