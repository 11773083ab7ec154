// The worker inside a command. It serves one operation, and a file lock tells other commands that it does.
import { createHash } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { PawlError } from '../operations/failure.ts';
import { KINDS } from '../operations/kinds.ts';
import type { OperationContext, Origin } from '../operations/progress.ts';
import { EMBEDDED_QUEUE_PREFIX, taskQueueOf } from '../operations/protocol.ts';
import type { Config } from './config.ts';
import { isLocked, lock } from './file-lock.ts';
import type { Keyed } from './key-store.ts';
import type { RunningWorker } from './worker.ts';

export function embeddedQueue(id: string): string {
  return taskQueueOf(EMBEDDED_QUEUE_PREFIX + id);
}

/** Whether some command on this machine is running the operation just now. */
export function isAttended(config: Config, id: string): boolean {
  return isLocked(attendancePath(config, id));
}

export async function attend(
  config: Config,
  temporal: Keyed,
  { operation, origin, verbose }: { operation: OperationContext; origin: Origin; verbose: boolean },
): Promise<RunningWorker> {
  const path = attendancePath(config, operation.id);
  const unlock = await lock(path, 'shared', 5000);
  const [{ createClusters, expectCluster }, { createLogger }, { startWorker }, { moveRun }] = await Promise.all([
    import('./clusters.ts'),
    import('./log.ts'),
    import('./worker.ts'),
    import('./format-1/move.ts'),
  ]);

  const clusters = createClusters(origin.kubeconfigs);
  const { server } = expectCluster(clusters, operation.context);
  if (server !== origin.server) {
    throw new PawlError(
      'CONFLICT',
      `the operation began on ${origin.server}, but context ${operation.context} now leads to ${server}`,
      {
        nextStep: `Point that context at the same cluster again, in ${origin.kubeconfigs.join(', ')}`,
      },
    );
  }
  await moveRun(temporal, EMBEDDED_QUEUE_PREFIX + operation.id, operation.id);
  const kinds = KINDS.filter(({ name }) => name === operation.kind);
  const worker = await startWorker(
    temporal,
    { taskQueue: embeddedQueue(operation.id), kinds },
    {
      clusters,
      lasting: false,
      allowed: {},
      ownImages: [],
      opmImage: config.opmImage,
      log: createLogger(verbose ? 'debug' : 'silent'),
      meter: { attemptEnded() {}, blocked() {} },
    },
  );
  return {
    ended: worker.ended,
    async stop() {
      await worker.stop();
      unlock?.();
      if (!isLocked(path)) rmSync(path, { force: true });
    },
  };
}

function attendancePath({ stateDir }: Config, id: string): string {
  const directory = join(stateDir, 'running');
  mkdirSync(directory, { recursive: true });
  return join(directory, `${createHash('sha256').update(id).digest('hex').slice(0, 32)}.lock`);
}
