import { hash } from 'node:crypto';

/** `npm test` sets it to the commit, so that each commit gets a sample of its own, and the same one every time. */
export const SEED = process.env.PAWL_SEED ?? '1';

/** Returns what gives numbers from 0 to under 1, which follow from the seed and the names. */
export function randomFrom(...names) {
  let count = 0;
  return () => hash('sha256', [SEED, ...names, count++].join(' '), 'buffer').readUInt32BE() / 2 ** 32;
}
