// What the API, workflows and activities say to each other through Temporal. All of it is stored in histories.
// A field named `signed` arrives only if pawl wrote it: see signing-codec.ts.
import type { Right, User } from '../clients/kube/reviews.ts';
import type { Calendar } from '../windows/calendar.ts';
import type { Blocker } from './blocker.ts';
import type { AllowLists } from './host.ts';
import type { OperationContext } from './progress.ts';

export interface OperationInput<Request> {
  readonly operation: OperationContext;
  readonly request: Request;
  /** Part of each plan's digest, so that an approval fits no other operation. A run of format 1 has none. */
  readonly digestScope?: string;
  readonly signed?: Terms;
}

/** What a request was admitted with. */
export interface Terms {
  readonly fingerprint: string;
  /** Those of the server that took the request. */
  readonly allowed?: AllowLists;
  readonly creator?: Creator;
  /** For a run of a schedule: the end of its opening, until which its first plan outlasts an outage. */
  readonly openingEndMs?: number;
  /** Other users of the machine can reach this Temporal, so only pawl's own signals count. */
  readonly isExposed?: boolean;
}

/** Who created a schedule under `--auth`, and the rights that this took. */
export interface Creator {
  readonly user: User;
  readonly rights: readonly Right[];
}

/** Temporal chooses a run's id, so only a signal after the start can keep a request from being started a second time. */
export interface Confirmation {
  readonly signed?: { readonly runId: string; readonly fingerprint: string };
}

/** The blocker's reason while a run lacks its confirmation. */
export const UNCONFIRMED = 'Unconfirmed';

/** The one field of what stands in for a payload that cannot be decoded. */
export const UNREADABLE = 'pawl.dev/unreadable';

/** The type of a step's failure that ends the operation at once, with nothing undone. */
export const NOT_ADMITTED = 'NotAdmitted';

export const SIGNALS = {
  pause: 'pause',
  resume: 'resume',
  cancel: 'cancel',
  approve: 'approve',
  /** An embedded command is leaving. Unlike a pause, running the command again ends it. */
  suspend: 'suspend',
  wake: 'wake',
  blocker: 'blocker',
  /** Steps read it from the history, so the workflow has no handler for it. */
  confirm: 'confirm',
} as const;

export interface Steering {
  readonly reason?: string;
  /** With a cancel: do not wait for a deleted pod to come back. */
  readonly abandon?: boolean;
  readonly by?: string;
  /** With an approval: the digest of the plan that was seen. */
  readonly plan?: string;
  /** `time` is when the API took it, which may be long before a worker reads it. */
  readonly signed?: { readonly verb: string; readonly time: string; readonly nonce: string };
}

export interface BlockerReport {
  readonly step: number;
  readonly blocker: Blocker;
  readonly signed?: true;
}

/** How an action's verb begins if the signal had no effect. */
export const ignored = (verb: string) => `${verb} (ignored, as `;

/** The query by which a step, giving its number, asks whether it may go on. */
export const GATE_QUERY = 'gate';
export type Gate = 'open' | 'paused' | 'cancelled' | 'abandoned' | 'superseded';

/** Keyword search attributes. */
export const SEARCH_ATTRIBUTES = {
  kind: 'PawlKind',
  context: 'PawlCluster',
  namespace: 'PawlNamespace',
  target: 'PawlTarget',
  state: 'PawlState',
  blocker: 'PawlBlocker',
  requester: 'PawlRequester',
  schedule: 'PawlSchedule',
} as const;

/** As a Temporal list filter. */
export function equalTo(field: keyof typeof SEARCH_ATTRIBUTES, value: string): string {
  return `${SEARCH_ATTRIBUTES[field]} = ${quoted(value)}`;
}

export function quoted(value: string): string {
  return `'${value.replace(/['\\]/g, '\\$&')}'`;
}

/** As a Temporal list filter. A terminated workflow keeps its last state in the index, and counts as cancelled. */
export function filterForState(state: string): string {
  const { state: attribute } = SEARCH_ATTRIBUTES;
  const own = `(${attribute} = '${state}' AND ExecutionStatus != 'Terminated')`;
  return state === 'CANCELLED' ? `(${own} OR (${attribute} IS NOT NULL AND ExecutionStatus = 'Terminated'))` : own;
}

/** Each embedded operation has a task queue of its own, so that no other command revives it. */
export const EMBEDDED_QUEUE_PREFIX = 'pawl-embedded/';

/** The first argument of every activity. */
export interface StepCall {
  readonly operation: OperationContext;
  readonly step: number;
  /** The identity of the cluster, once a step has returned it. */
  readonly cluster?: string;
  /** The Lease that the operation holds. */
  readonly lock?: string;
  /** What is left of the timeout, if this step counts against one. */
  readonly budgetMs?: number;
  /** True until the first plan stands. A fault is then likely a mistake in the request, so it is reported soon. */
  readonly failFast: boolean;
  /** The names of the request's fields that are set, nested ones included. */
  readonly given?: readonly string[];
  /** For a disruptive step: it writes only while this is open. */
  readonly calendar?: Calendar;
  readonly signed?: { readonly name: string; readonly runId: string };
}

export type StopReason = Exclude<Gate, 'open'> | 'overtaken' | 'timed-out' | 'window-closed' | 'unapproved';

/** What every activity returns. Stopping is a result, since Temporal does not retry a cancelled activity. */
export type StepReturn<T> = { readonly spentMs: number; readonly signed?: true } & (
  | { readonly done: T; readonly cluster?: string }
  | { readonly stopped: StopReason; readonly blocker?: Blocker }
);

/** A step's result. `outcome` is its line in the operation's list of steps; a step without one is not listed. */
export interface Outcome {
  readonly outcome?: string;
}
