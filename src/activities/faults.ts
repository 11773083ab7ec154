import { isTurnedAway, KafkaError, type Problem } from '../clients/kafka/error.ts';
import { KubeconfigError } from '../clients/kube/kubeconfig.ts';
import { KubeError } from '../clients/kube/rest.ts';
import { RegistryError } from '../clients/registry/error.ts';
import { Refusal } from '../olm/refusal.ts';
import { type Failure, failureOf, PawlError } from '../operation/failure.ts';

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

const WRONG_PORT = 'Check that the pods run Kafka, and name its port with --port or --controller-port';
const KAFKA_ADVICE: Readonly<Record<Problem, string>> = {
  zookeeper: 'Migrate the cluster to KRaft first',
  denied: 'Check the credentials in the Secrets that the --sasl-* and --tls-* flags name, and their ACLs',
  untrusted: 'Name its CA with --tls-ca-secret, or a name in its certificate with --tls-server-name',
  mismatch:
    "Give the listener's settings with the --tls-* and --sasl-* flags (--controller-* for controllers), or name another with --port",
  rejected: "See the pods' logs",
  silent: WRONG_PORT,
  closed: WRONG_PORT,
  refused: WRONG_PORT,
  'no-route': 'Run pawl where it can reach the pods, or allow it pods/portforward',
};

/** Decides whether an error is retried. An `impatient` operation has written nothing, and its caller is waiting. */
export function classify(error: unknown, impatient: boolean): Fault {
  const passing = impatient ? SOON_MS : Infinity;
  const doubtful = impatient ? 0 : DOUBT_MS;
  const fault = (type: Failure['type'], nextStep: string, patienceMs: number): Fault => ({
    failure: { type, message: (error as Error).message, nextStep },
    patienceMs,
  });

  if (error instanceof PawlError) return { failure: error.failure, patienceMs: 0 };
  if (error instanceof Refusal)
    return { failure: { type: error.type, message: error.message, ...error.advice }, patienceMs: 0 };
  if (error instanceof TemporalUnavailable) return fault('UNREACHABLE', 'Check Temporal', Infinity);
  if (error instanceof KubeconfigError)
    return fault('NOT_FOUND', 'Give every worker a kubeconfig with this context', doubtful);
  if (error instanceof KafkaError) {
    const nextStep = KAFKA_ADVICE[error.problem];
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
          nextStep ?? 'Check the address; a registry without trusted TLS needs --use-http or --skip-tls-verify',
          passing,
        );
      case 'denied':
        return fault(
          'FORBIDDEN',
          nextStep ?? 'Check the image name; pass --pull-secret-name, or run "docker login" where the worker runs',
          doubtful,
        );
      case 'missing':
        return fault('NOT_FOUND', nextStep ?? 'Check the image name and tag', 0);
      case 'malformed':
        return fault('INVALID_BUNDLE', nextStep ?? 'Build and push the bundle again', 0);
    }
  }
  return { failure: failureOf(error), patienceMs: impatient ? SOON_MS : DOUBT_MS };
}
