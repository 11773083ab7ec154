import type { Calendar } from '../windows/calendar.ts';
import type { Failure } from './failure.ts';
import type { Steering } from './steering.ts';

/**
 * All that an operation knows beside its request. A new run of its workflow that is given this record goes on as the
 * earlier one would have, and repeats nothing. This is a stored format.
 */
export interface OperationRecord {
  /** When the first run was started. */
  readonly createTimeMs: number;
  /** The results of the finished steps, in order, by `resultKey`. A step that has only begun has an empty list. */
  results: Record<string, unknown[]>;
  /** The last result of each step that runs whenever it is asked for, by name. */
  readonly latest: Record<string, unknown>;
  /** A plan has stood, so faults are no longer taken for mistakes in the request. */
  hasPlanned?: boolean;
  /** A step that writes has begun, so the plan is not made again. */
  hasWritten?: boolean;
  /** The active time that is left. Absent for no limit. */
  budgetMs?: number;
  /** The identity of the cluster, once a step has returned it. */
  cluster?: string;
  /** The Lease that the operation holds. */
  lock?: string;
  /** A Lease that it no longer uses, and has not been able to delete yet. */
  unreleased?: string;

  /** That of the last plan, which outlasts the plan's being made again. */
  basis?: string;
  /** What has changed since the plan was made. */
  revision?: Revision;
  /** The digest that waits for approval. */
  asking?: string;
  /** The digest that was approved last. */
  approved?: string;
  paused?: Steering;
  cancelled?: Steering;
  isAbandoned?: boolean;
  isSuspended?: boolean;
  /** The last signed signals, by which a copy of one is known. */
  seen?: NonNullable<Steering['signed']>[];

  /** The failure whose rollback is under way. */
  undoing?: Failure;
  /** A step that the earlier run left half done. It is seen through before anything else. */
  pending?: { readonly name: string; readonly summary: string; readonly args: unknown; readonly calendar?: Calendar };
  /** The signals that the earlier run did not get to read. */
  unread?: { readonly name: string; readonly steering: Steering }[];
}

/** What an approval is bound to. */
export interface Approvable {
  readonly plan: object;
  /** What counts beside the plan, as a hash. */
  readonly basis?: string;
  /** The plan in words, for the Temporal UI. */
  readonly outline?: readonly string[];
}

export type Revision = Partial<Approvable>;

/** The scope of the steps that undo a failure. */
export const ROLLBACK = 'roll back';

export function resultKey(name: string, scope?: string): string {
  return scope === undefined ? name : `${scope}/${name}`;
}

/** An approval that was given and used counts as a finished step of this name. */
export function approvalName(label: string): string {
  return `approval of the ${label}`;
}
