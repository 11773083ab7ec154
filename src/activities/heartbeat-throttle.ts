// Each heartbeat is a write to Temporal's database, and each look at the gate a query. At their usual pace, 200
// waiting steps overload a small Temporal until it misses heartbeats and retries them all.
const ROOMY_STEPS = 40;
/** Must stay well under the heartbeat timeout of 5 s. */
const MAX_HEARTBEAT_TICKS = 3;

/** How many times slower than usual a waiting step asks its workflow, with so many steps open in its process. */
export function gateSlowdown(openSteps: number): number {
  return Math.max(openSteps / ROOMY_STEPS, 1);
}

/** A waiting step heartbeats once in so many ticks. */
export function heartbeatTicks(openSteps: number): number {
  return Math.min(Math.ceil(gateSlowdown(openSteps)), MAX_HEARTBEAT_TICKS);
}
