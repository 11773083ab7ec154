import type { Right } from './rights.ts';
import type { Step } from './step.ts';

export interface StepDeclaration {
  /**
   * Whether its writes can disturb those who use the cluster, so that they must wait for the window. A step that only
   * finishes what such a step has begun is not disruptive.
   */
  readonly disruptive: boolean;
  readonly rights: readonly (readonly Right[])[];
  /** It may run because of a pause or a cancel, so neither ends it. */
  readonly ignoresHolds?: boolean;
  /** It gets the documents in its arguments as history holds them. */
  readonly keepsEncrypted?: boolean;
}

export interface StepDefinition<Args = never, Result = unknown> extends StepDeclaration {
  readonly body: (step: Step, args: Args) => Promise<Result>;
}

/** The name under which a step is exported is its activity type in stored histories, so it must never change. */
export function defineStep<Args, Result extends object>(
  declaration: StepDeclaration,
  body: (step: Step, args: Args) => Promise<Result>,
): StepDefinition<Args, Result> {
  return { ...declaration, body };
}

export function stepsIn(module: object): [name: string, step: StepDefinition][] {
  return Object.entries(module).filter((entry): entry is [string, StepDefinition] =>
    Object.hasOwn(entry[1] as object, 'disruptive'),
  );
}
