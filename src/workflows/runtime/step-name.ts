import type { StepDefinition } from '../../activities/define-step.ts';

/** The name of a step, with the types of its arguments and result. */
export type StepName<Args, Result> = string & { readonly signature?: (args: Args) => Result };

type StepNames<Module> = {
  readonly [Name in keyof Module]: Module[Name] extends StepDefinition<infer Args, infer Result>
    ? StepName<Args, Result>
    : never;
};

/** Names the steps that a module exports. A workflow may import that module only as a type. */
export function stepsOf<Module>(): StepNames<Module> {
  return new Proxy({}, { get: (_, name) => name }) as StepNames<Module>;
}
