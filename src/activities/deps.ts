import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Clusters } from '../clients/kube/clientset.ts';
import type { OperationContext } from '../operation/progress.ts';

/** What the worker gives its activities. */
export interface Deps {
  readonly clusters: Clusters;
  readonly temporal: Client;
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
