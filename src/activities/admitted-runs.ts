// Whether pawl admitted the run that a step belongs to. The answer is read from the run's own history.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { type Failure, messageOf } from '../operations/failure.ts';
import type { Key } from '../operations/key.ts';
import type { Reach } from '../operations/kind.ts';
import { kindNamed } from '../operations/kinds.ts';
import { type Confirmation, type OperationInput, SIGNALS, type Terms } from '../operations/protocol.ts';
import type { CommonRequest } from '../operations/request.ts';
import { SigningCodec } from '../operations/signing-codec.ts';
import { TemporalUnavailable } from './faults.ts';

const KEPT = 2000;
/** The confirmation follows the start at once, unless the server stopped in between. */
const CONFIRMATION_LAG_MS = 1000;
const CONFIRM_WITHIN_MS = 600_000;

export interface AdmittedRun {
  /** Absent for a run that is older than the key, whose steps have no signature. */
  readonly terms?: Terms;
  readonly reach: Reach;
  /** The values in the request's documents that no message may quote. */
  readonly literals: readonly string[];
}

interface Execution {
  readonly workflowId: string;
  readonly runId: string;
}

/** The run may do nothing at all, not even undo or hand back. */
export class NotAdmitted extends Error {
  readonly failure: Failure;

  constructor(message: string, nextStep: string) {
    super(message);
    this.failure = { type: 'FORBIDDEN', message, nextStep };
  }
}

export function unsigned(what: string): NotAdmitted {
  return new NotAdmitted(
    `${what} does not bear the signature of a pawl server with this worker's key`,
    'Start operations through pawl. If this one was, give every server and worker the same key and release',
  );
}

export class AdmittedRuns {
  readonly #client: Client;
  readonly #key: Key;
  readonly #known = new Map<string, AdmittedRun>();

  constructor(client: Client, key: Key) {
    this.#client = client;
    this.#key = key;
  }

  /** Undefined while a signed request waits for its confirmation. */
  async find(execution: Execution): Promise<AdmittedRun | undefined> {
    const deadlineMs = performance.now() + CONFIRMATION_LAG_MS;
    let run = this.#known.get(execution.runId) ?? (await this.#read(execution));
    for (; !run && performance.now() < deadlineMs; run = await this.#read(execution)) await sleep(50);
    if (!run) return undefined;
    if (this.#known.size >= KEPT) this.#known.clear();
    this.#known.set(execution.runId, run);
    return run;
  }

  async #read(execution: Execution): Promise<AdmittedRun | undefined> {
    const { workflowId, runId } = execution;
    const events = this.#eventsOf(execution);
    const first = (await events.next()).value;
    const started = first?.workflowExecutionStartedEventAttributes;
    if (started?.originalExecutionRunId && started.originalExecutionRunId !== runId)
      throw new NotAdmitted(
        'the workflow was reset in Temporal, and going on could repeat what its earlier run has done',
        'See the earlier run for what was done, then start a new operation for the rest',
      );
    const input = await this.#decode<OperationInput<CommonRequest>>(workflowId, started?.input?.payloads);
    const kind = kindNamed(started?.workflowType?.name);
    if (!kind || input?.operation?.kind !== kind.name) throw unsigned('the request');
    const admit = (terms?: Terms): AdmittedRun => {
      const request = this.#key.decrypt(input.request, input.operation);
      // Hiding a name that the operation shows anyway would only garble its messages.
      const names = `${input.operation.namespace} ${input.operation.target}`;
      const literals = (kind.literals?.(request) ?? []).filter((literal) => !names.includes(literal));
      return { terms, reach: kind.reach?.(request) ?? {}, literals };
    };
    if (this.#key.inherits(runId)) return admit();
    if (!input.signed) throw unsigned('the request');
    // Only a command of that very run makes Temporal name it here.
    if (input.signed.continues !== undefined) {
      if (input.signed.continues === started?.continuedExecutionRunId) return admit(input.signed);
      throw unsigned('the record that this run was handed');
    }

    for await (const { workflowExecutionSignaledEventAttributes: signal } of events) {
      if (signal?.signalName !== SIGNALS.confirm) continue;
      const confirmed = (await this.#decode<Confirmation>(workflowId, signal.input?.payloads))?.signed;
      if (confirmed?.runId === runId && confirmed.fingerprint === input.signed.fingerprint) return admit(input.signed);
    }
    if (Date.now() - Number(first?.eventTime?.seconds) * 1000 < CONFIRM_WITHIN_MS) return undefined;
    throw new NotAdmitted(
      'no pawl server has confirmed that it started this run, so nothing was written',
      'Send the request again with a new id',
    );
  }

  async #decode<T>(workflowId: string, payloads: Payload[] | null | undefined): Promise<T | undefined> {
    const context = { type: 'workflow', namespace: this.#client.options.namespace, workflowId } as const;
    const [first] = await new SigningCodec(this.#key, 'workflow').decode(payloads ?? [], context);
    return first && defaultPayloadConverter.fromPayload<T>(first);
  }

  async *#eventsOf(execution: Execution) {
    const { workflowService, options } = this.#client;
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: options.namespace, execution, maximumPageSize: 20, nextPageToken };
      const page = await this.#client
        .withDeadline(Date.now() + 10_000, () => workflowService.getWorkflowExecutionHistory(request))
        .catch((error: unknown) => {
          throw new TemporalUnavailable(`cannot ask Temporal who started the operation: ${messageOf(error)}`);
        });
      yield* page.history?.events ?? [];
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  }
}
