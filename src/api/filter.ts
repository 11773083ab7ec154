import type * as z from 'zod';
import { PawlError } from '../operations/failure.ts';
import { KINDS } from '../operations/kinds.ts';
import { equalTo, filterForState } from '../operations/protocol.ts';
import type { listRequest } from '../operations/request.ts';

/** As a Temporal list filter. Undefined for all operations. */
export function filterOf({ states, ...request }: z.output<typeof listRequest>): string | undefined {
  const fields = { ...request, kind: request.kind && kindSpelt(request.kind), target: request.target?.slice(0, 255) };
  const clauses = (['kind', 'context', 'namespace', 'target', 'requester', 'schedule'] as const).flatMap((field) => {
    const value = fields[field];
    return value === undefined ? [] : [equalTo(field, value)];
  });
  return (
    [...clauses, ...(states.length > 0 ? [`(${states.map(filterForState).join(' OR ')})`] : [])].join(' AND ') ||
    undefined
  );
}

function kindSpelt(text: string): string {
  const names = KINDS.map(({ name }) => name);
  const known = names.find((name) => name.toLowerCase() === text.replaceAll('-', '').toLowerCase());
  if (known) return known;
  throw new PawlError('INVALID_REQUEST', `there is no kind of operation "${text}"`, {
    nextStep: `Choose from ${names.join(', ')}`,
  });
}
