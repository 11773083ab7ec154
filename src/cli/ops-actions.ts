import { toJson } from '@bufbuild/protobuf';
import { ListOperationsResponseSchema } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, stateOf } from '../operations/api.ts';
import type { Host } from '../operations/host.ts';
import { listRequest, parseInput, steerRequest } from '../operations/request.ts';
import type { Steering } from '../operations/steering.ts';
import { flagNames, withBackend, INTERRUPTED } from './backend.ts';
import { type ClientFlags, whoAmI } from './flags.ts';
import { follow, runHere } from './follow.ts';
import type { ListFlags } from './ops.ts';
import { note, print, printJson } from './output.ts';
import { exitCodeOf, printEnding, printOperation, renderList } from './render.ts';

const NAMES = flagNames({ id: 'ID', pageSize: '--limit', states: '--state' });

/** Embedded operations are in another Temporal, and would seem to have gone. */
function sayWhere({ server }: ClientFlags): void {
  const address = process.env.TEMPORAL_ADDRESS;
  if (!server && address) note(`Asking Temporal at ${address}. Unset TEMPORAL_ADDRESS to see embedded operations.`);
}

export function list(host: Host, flags: ListFlags): Promise<number> {
  const request = parseInput(listRequest, { ...flags, pageSize: flags.limit, states: flags.state }, NAMES);
  sayWhere(flags);
  return withBackend(host, flags, async ({ api }) => {
    const page = await api.listOperations(request);
    if (flags.output === 'json')
      printJson({ operations: [], ...(toJson(ListOperationsResponseSchema, page) as object) });
    else print(renderList(page.operations));
    if (page.nextPageToken) note(`There may be more: repeat this with --page-token ${page.nextPageToken}`);
    return 0;
  });
}

export function get(host: Host, id: string, flags: ClientFlags): Promise<number> {
  parseInput(steerRequest, { id }, NAMES);
  sayWhere(flags);
  return withBackend(host, flags, async ({ api }) => {
    printOperation(await api.getOperation({ id }), flags);
    return 0;
  });
}

export function watch(host: Host, id: string, flags: ClientFlags): Promise<number> {
  parseInput(steerRequest, { id }, NAMES);
  sayWhere(flags);
  return withBackend(host, flags, async ({ api, embedded, interrupt }) => {
    const operation = await api.getOperation({ id });
    if (!isFinished(operation) && (await embedded?.isUnattended(id)))
      note(`No command is running ${id}; "pawl ops resume ${id}" would.`);
    const last = await follow(api, operation, interrupt);
    return isFinished(last) ? printEnding(last, flags) : INTERRUPTED;
  });
}

export function steer(
  host: Host,
  verb: 'approve' | 'pause' | 'resume' | 'cancel',
  id: string,
  flags: ClientFlags & Steering,
): Promise<number> {
  const request = parseInput(steerRequest, { ...flags, id, by: flags.by ?? whoAmI() }, NAMES);
  sayWhere(flags);
  return withBackend(host, flags, async (backend) => {
    const { api, embedded } = backend;
    const before = await api.getOperation({ id });
    let operation = await api[`${verb}Operation`](request);
    // With no server, an operation whose command has gone moves only if this one takes it over.
    if (verb !== 'pause' && !isFinished(operation) && embedded && (await embedded.isUnattended(id))) {
      note(`No other command is running ${id}, so this one does.`);
      operation = await runHere(backend, embedded, operation);
      if (!isFinished(operation)) return INTERRUPTED;
      if (verb !== 'cancel') return printEnding(operation, flags);
    }

    if (flags.output === 'json') printOperation(operation, flags);
    else if (isFinished(operation)) {
      print(`${id} ${isFinished(before) ? 'had already' : 'has'} ended as ${stateOf(operation)}`);
      if (operation.failure) note(`${operation.failure.nextStep}.`);
    } else if (verb === 'resume') {
      const wasHeld = stateOf(before) === 'PAUSED' || before.requested === 'pause';
      print(
        wasHeld
          ? `${id} goes on`
          : `${id} was not paused, and is ${stateOf(before)}${before.blocker ? `: ${before.blocker.message}` : ''}`,
      );
    } else if (verb === 'approve')
      print(`Approved the plan ${flags.plan ?? before.planDigest} of ${id}. If it has changed since, ${id} asks again`);
    else if (flags.abandon)
      print(`${id} will end within seconds, without waiting for a deleted pod or for the copy of a replica`);
    else if (verb === 'pause' && stateOf(before) === 'PAUSED') print(`${id} stays paused`);
    else
      print(
        `${id} will ${verb === 'pause' ? 'pause' : 'end'} before its next write, once the last one is seen through`,
      );
    return verb === 'resume' ? exitCodeOf(operation) : 0;
  });
}
