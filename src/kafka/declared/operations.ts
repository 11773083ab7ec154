// `spec.operations`: when and how pawl may disrupt a cluster. Each field has the name and the meaning of a request's.
import * as z from 'zod';
import { flag, text, whole } from './fields.ts';

const texts = z.array(text);

/** The request's own schema checks the values, and has the defaults. The ledger stores this too. */
export const Operations = z
  .strictObject({
    window: texts,
    freeze: texts,
    timeZone: text,
    requireApproval: flag,
    canary: flag,
    maxParallel: whole(1, 100),
    isrMargin: whole(0, 100),
    settle: text,
    patience: text,
    gracePeriod: text,
    noElection: flag,
    ignorePdb: flag,
    skip: texts,
    replaceUnresponsive: texts,
    allowUnavailable: texts,
    allowDataLoss: texts,
    allowQuorumLoss: flag,
    throttle: text,
    batchSize: whole(1, 200),
    rebalance: flag,
    convertQuorum: flag,
  })
  .partial();

export type Operations = z.output<typeof Operations>;

/** Advice names a consent by its flag, and what the leader does takes it from a field. */
export function withFields(text: string): string {
  return text.replace(/--([a-z-]+)/g, (flag, name: string) => {
    const field = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    return field in Operations.shape ? `spec.operations.${field}` : flag;
  });
}
