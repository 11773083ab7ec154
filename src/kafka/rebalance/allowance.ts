// What an approval of moves is bound to. Their sizes change with every record, so it cannot be the plan itself.
import type { Totals } from './estimate.ts';

const [GROWTH, MORE_REPLICAS, MORE_BYTES] = [1.25, 10, 100_000_000];

/** An allowance stands for as long as the moves fit into it. It is a text, as a plan's basis is. */
export function allowanceFor({ replicas, bytes }: Totals, earlier = ''): string {
  const [maxReplicas = -1, maxBytes = -1] = earlier.split(' ').map(Number);
  if (replicas <= maxReplicas && bytes <= maxBytes) return earlier;
  return `${Math.ceil(GROWTH * replicas) + MORE_REPLICAS} ${Math.ceil(GROWTH * bytes) + MORE_BYTES}`;
}
