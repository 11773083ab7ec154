import type { Kind } from '../operations/kind.ts';
import type { CommonRequest } from '../operations/request.ts';
import type { Place } from './cluster-identity.ts';

/** What an operation's history says of it. */
export interface Course<Request = CommonRequest> {
  readonly state: 'open' | 'succeeded' | 'failed';
  readonly request: Request;
  /** The names of the steps that have begun. */
  readonly begun: ReadonlySet<string>;
  /** Each step's last result, by its name. */
  readonly done: Readonly<Record<string, unknown>>;
}

/** A kind's file in this directory exports its steps, and may export this too. */
export interface KindSteps {
  /** Says why the operation would no longer carry out its request, to a command that is about to join it. */
  readonly whyOutdated?: (place: Place, course: Course) => Promise<string | undefined>;
}

export async function loadSteps({ slug }: Kind): Promise<KindSteps> {
  return (await import(`./${slug}.ts`)) as KindSteps;
}
