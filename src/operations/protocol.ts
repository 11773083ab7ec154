// What the API, workflows and activities say to each other through Temporal. All of it is stored in histories.
// A field named `signed` arrives only if pawl wrote it: see signing-codec.ts.
import type { Right, User } from '../clients/kube/reviews.ts';
import type { Calendar } from '../windows/calendar.ts';
import type { Blocker } from './blocker.ts';
import type { AllowLists } from './host.ts';
import type { OperationContext } from './progress.ts';
import type { OperationRecord } from './record.ts';

export interface OperationInput<Request> {
  readonly operation: OperationContext;
  readonly request: Request;
  /** Part of each plan's digest, so that an approval fits no other operation. A run of format 1 has none. */
  readonly digestScope?: string;
  /** What the run before this one handed over. */
  readonly carried?: OperationRecord;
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
  /** For a run that continues another: the id of that one. It needs no confirmation. */
  readonly continues?: string;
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

/** The key, in a payload's metadata, of its signature. */
export const SIGNATURE = 'pawl-signature';

/** The one field of what stands in for a payload that cannot be decoded. */
export const UNREADABLE = 'pawl.dev/unreadable';

/** The type of a step's failure that ends the operation at once, with nothing undone. */
export const NOT_ADMITTED = 'NotAdmitted';

/** The signals that people send, and the only ones that the Temporal UI offers. */
export const CONTROLS = ['approve', 'pause', 'resume', 'cancel'] as const;
export type Control = (typeof CONTROLS)[number];

/** pawl's own signals. The Timeline shows their names. */
export const SIGNALS = {
  /** An embedded command is leaving. Unlike a pause, running the command again ends it. */
  suspend: 'suspend',
  wake: 'wake',
  /** A step's report. The blocker's message follows this in the name. */
  blocker: 'waits: ',
  /** Steps read it from the history. */
  confirm: 'confirmed by pawl',
} as const;

export interface BlockerReport {
  readonly step: number;
  readonly blocker: Blocker;
  readonly signed?: true;
}

/** How an action's verb begins if the signal had no effect. */
export const ignored = (verb: string) => `${verb} (ignored, as `;

/** The query by which a step, giving its number, asks whether it may go on. */
export const GATE_QUERY = 'gate';
export type Gate = 'open' | 'paused' | 'cancelled' | 'abandoned' | 'superseded' | 'history-full';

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

/** As a Temporal list filter. It leaves out the runs that another has continued. */
export const LATEST_RUNS = "ExecutionStatus != 'ContinuedAsNew'";

/** As a Temporal list filter. A terminated workflow keeps its last state in the index, and counts as cancelled. */
export function filterForState(state: string): string {
  const { state: attribute } = SEARCH_ATTRIBUTES;
  const own = `(${attribute} = '${state}' AND ExecutionStatus != 'Terminated' AND ${LATEST_RUNS})`;
  return state === 'CANCELLED' ? `(${own} OR (${attribute} IS NOT NULL AND ExecutionStatus = 'Terminated'))` : own;
}

/**
 * Each format of histories has task queues of its own, so that no worker runs a workflow that another release began.
 * Those of format 1 have the bare name.
 */
export function taskQueueOf(name: string): string {
  return `${name}#2`;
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
  /** A disruptive step writes only while this is open. */
  readonly calendar?: Calendar;
  /** An earlier run of the workflow has begun this step. */
  readonly isResumed?: boolean;
  readonly signed?: { readonly name: string; readonly runId: string };
}

export type StopReason = Exclude<Gate, 'open'> | 'overtaken' | 'timed-out' | 'window-closed';

/** What every activity returns. Stopping is a result, since Temporal does not retry a cancelled activity. */
export type StepReturn<T> = { readonly spentMs: number; readonly signed?: true } & (
  | { readonly done: T; readonly cluster?: string }
  | { readonly stopped: StopReason; readonly blocker?: Blocker }
);

/** A step's result. `outcome` is its line in the operation's list of steps; a step without one is not listed. */
export interface Outcome {
  readonly outcome?: string;
  /** What holds only just now. The workflow gets it, and its record does not. */
  readonly hint?: unknown;
}

/** A declared cluster's lock goes by name, as it is needed before the cluster has an id. */
export function podSetsLock(cluster: string): string {
  return `pawl-podsets-${cluster}`;
}
