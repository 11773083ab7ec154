const MAX_WITNESSES = 9;
/** About what can be fetched and decoded in half a second. */
const PARTITION_VIEWS = 100_000;

/** How many brokers are asked for every partition. With one, a stale view would go unnoticed. */
export function witnessCount(partitions: number): number {
  return Math.min(MAX_WITNESSES, Math.max(2, Math.floor(PARTITION_VIEWS / Math.max(partitions, 1))));
}
