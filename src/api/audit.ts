// The server's record of calls: a count of all, and a log line for each refusal and each change.
import type { Logger } from 'pino';
import type { Failure } from '../operations/failure.ts';

export interface EndedCall {
  readonly name: string;
  readonly peer: string;
  /** Only once a cluster has said who it is. */
  readonly user?: string;
  readonly request: object;
  readonly response?: object;
  readonly failure?: Failure;
}

export type Audit = (call: EndedCall) => void;

export function createAudit(log: Logger, count: (call: string, outcome: string) => void): Audit {
  return ({ name, peer, user, request, response, failure }) => {
    const outcome = failure?.type ?? 'OK';
    count(name, outcome);
    // A line for each call over the rate limit would let a stranger fill the disk.
    if (failure ? outcome === 'RATE_LIMITED' : /^(get|check|list|watch)/.test(name)) return;
    const field = (key: string) => textIn(response, key) ?? textIn(request, key);
    const subject = { id: field('id'), context: field('context'), namespace: field('namespace') };
    const call = { name, peer, user, ...subject, outcome };
    if (failure) log.warn({ call }, `refused a call: ${failure.message.slice(0, 500)}`);
    else log.info({ call }, 'took a call');
  };
}

function textIn(message: object | undefined, key: string): string | undefined {
  const value: unknown = message && Reflect.get(message, key);
  return typeof value === 'string' && value ? value.slice(0, 200) : undefined;
}
