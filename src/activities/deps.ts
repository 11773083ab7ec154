import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Clusters } from '../clients/kube/clientset.ts';
import type { AllowLists } from '../operations/host.ts';
import type { Key } from '../operations/key.ts';
import type { OperationContext } from '../operations/progress.ts';

/** What the worker gives its activities. */
export interface Deps {
  readonly clusters: Clusters;
  /** It signs with `key`. */
  readonly temporal: Client;
  readonly key: Key;
  readonly allowed: AllowLists;
  /** These two need no entry in a list. */
  readonly ownContext?: string;
  readonly ownImages: readonly string[];
  /** Other users of the machine can reach this Temporal. */
  readonly isExposed: boolean;
  /** The Temporal namespace's UUID, which tells this installation's lock holders from another's. */
  readonly installation: string;
  /** False for an embedded command, whose Temporal may list long-abandoned operations as running. */
  readonly lasting: boolean;
  /** Where the leader among these workers runs the PodSet controller. Without a namespace, in all. */
  readonly led?: { readonly context: string; readonly namespace?: string };
  readonly opmImage?: string;
  readonly log: Logger;
  readonly meter: Meter;
}

export interface Meter {
  attemptEnded(
    operation: OperationContext,
    step: string,
    ending: 'done' | 'stopped' | 'retried' | 'failed',
    seconds: number,
  ): void;
  blocked(operation: OperationContext, reason: string, seconds: number): void;
}
