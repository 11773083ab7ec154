/** A daily window that opens and closes so many seconds from now. */
export function windowIn(opensIn, closesIn) {
  const [opensAtMs, closesAtMs] = [opensIn, closesIn].map((seconds) => Math.floor(Date.now() / 1000 + seconds) * 1000);
  const clock = (ms) => new Date(ms).toISOString().slice(11, 19);
  return { opensAtMs, closesAtMs, flags: ['--window', `${clock(opensAtMs)}-${clock(closesAtMs)}`] };
}
