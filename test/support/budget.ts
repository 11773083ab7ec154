import { later } from './wait.ts';

/** Blocks every restart, through a disruption budget that allows none. Returns what lifts the block. */
export async function forbidRestarts({ namespace, selector = { app: 'kafka' } }, maxUnavailable = 0) {
  const spec = { maxUnavailable, selector: { matchLabels: selector } };
  await namespace.create('poddisruptionbudgets', { metadata: { name: 'none' }, spec });
  const lift = () => namespace.delete('poddisruptionbudgets', 'none');
  later(lift);
  return lift;
}
