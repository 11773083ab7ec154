import { ClusterServiceVersion } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import type { Step } from '../step.ts';

/** OLM needs this long to act on a CSV that was sent back. */
const RETRY_EVERY_MS = 5000;

/** Sends a CSV back to InstallReady, so that OLM acts now on a change that it might not notice for minutes. */
export class CsvRetry {
  readonly #step: Step;
  #retriedAtMs = -Infinity;

  constructor(step: Step) {
    this.#step = step;
  }

  get wasAsked(): boolean {
    return this.#retriedAtMs >= 0;
  }

  get isDue(): boolean {
    return this.#step.spentMs - this.#retriedAtMs >= RETRY_EVERY_MS;
  }

  /** Without the right to do so, the install waits until OLM looks by itself. */
  async ask({ metadata: { name, resourceVersion } }: ClusterServiceVersion): Promise<void> {
    const step = this.#step;
    await step.confirm();
    try {
      await step.kube
        .resource(ClusterServiceVersion, step.namespace)
        .patchStatus(name, { metadata: { resourceVersion }, status: { phase: 'InstallReady' } });
    } catch (error) {
      if (hasStatus(error, 409)) return;
      if (!hasStatus(error, 403)) throw error;
    }
    this.#retriedAtMs = step.spentMs;
  }
}
