import { setTimeout as sleep } from 'node:timers/promises';
import { type Operation, Operation_State } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, type OperationsApi } from '../operations/api.ts';
import { PawlError } from '../operations/failure.ts';
import type { Embedded } from '../operations/host.ts';
import type { Backend } from './backend.ts';
import { note } from './output.ts';
import { ProgressPrinter } from './progress.ts';

const RECONNECT_PATIENCE_MS = 120_000;

/** Prints progress until the operation ends, `stop` aborts or `until` holds. Returns the last state seen. */
export async function follow(
  api: OperationsApi,
  first: Operation,
  stop: AbortSignal,
  {
    printer = new ProgressPrinter(),
    until = isFinished,
  }: { printer?: ProgressPrinter; until?: (operation: Operation) => boolean } = {},
): Promise<Operation> {
  let last = first;
  let lostAtMs: number | undefined;
  while (!stop.aborted) {
    try {
      for await (last of api.watchOperation({ id: first.id }, stop)) {
        lostAtMs = undefined;
        printer.show(last);
        if (isFinished(last) || until(last)) return last;
      }
    } catch (error) {
      printer.rest();
      // The operation outlives the server that we watch it through.
      if (!(error instanceof PawlError) || !['UNREACHABLE', 'RATE_LIMITED'].includes(error.failure.type)) throw error;
      if (lostAtMs === undefined) note(`Lost sight of the operation (${error.message}); trying again`);
      lostAtMs ??= performance.now();
      if (performance.now() - lostAtMs > RECONNECT_PATIENCE_MS) {
        throw new PawlError('UNREACHABLE', error.message, {
          nextStep: `The operation is not lost: run the command again, or "pawl ops watch ${first.id}"`,
        });
      }
    } finally {
      printer.rest();
    }
    await sleep(1000, undefined, { signal: stop }).catch(() => undefined);
  }
  return last;
}

/** Runs an embedded operation in this process. After Ctrl-C it returns once the operation holds nothing. */
export async function runHere(
  { api, interrupt }: Backend,
  embedded: Embedded,
  operation: Operation,
): Promise<Operation> {
  const { id } = operation;
  const { ended } = await embedded.attend(id);
  const workerFailure = ended.then(() => new Promise<never>(() => undefined));
  // Until this worker has picked it up, the operation looks stalled for want of the one before.
  const printer = new ProgressPrinter({ mentionStalls: false });
  const last = await Promise.race([follow(api, operation, interrupt, { printer }), workerFailure]);
  if (isFinished(last)) return last;

  note(
    `Interrupted: finishing the present step and releasing the lock. Ctrl-C again exits at once, and leaves that step and any throttles to "pawl ops resume ${id}".`,
  );
  await embedded.suspend(id);
  const until = ({ state }: Operation) => state === Operation_State.PAUSED;
  const held = await Promise.race([follow(api, last, new AbortController().signal, { printer, until }), workerFailure]);
  if (!isFinished(held))
    note(`To go on, run the same command within an hour, or "pawl ops resume ${id}". "pawl ops cancel ${id}" ends it.`);
  return held;
}
