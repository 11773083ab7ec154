import { KafkaError } from '../clients/kafka/error.ts';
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
    return fault(
      'UNREACHABLE',
      'Check that the pods run Kafka in KRaft mode with a plaintext listener, and name its port with --port',
      passing,
    );
  }
  if (error instanceof KubeError) {
    const { status } = error;
    if (status === 401 || status === 403)
      return fault('FORBIDDEN', 'Check the credentials and what they may do in this namespace', doubtful);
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
