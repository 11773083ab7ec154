import { fromJson, type JsonValue, toJson } from '@bufbuild/protobuf';
import { type Operation, Operations } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished, stateOf } from '../operations/api.ts';
import { FAILURES, messageOf, PawlError, ifFound } from '../operations/failure.ts';
import { type Kind, newOperationId } from '../operations/kind.ts';
import { kindNamed } from '../operations/kinds.ts';
import { type CommonRequest, parseInput } from '../operations/request.ts';
import { type Backend, flagNames, withBackend, INTERRUPTED } from './backend.ts';
import { type Cli, type OperationFlags, whoAmI } from './flags.ts';
import { follow, runHere } from './follow.ts';
import { JournalEntry } from './journal.ts';
import { note, print } from './output.ts';
import { exitCodeOf, printEnding, printOperation } from './render.ts';

const RESUME_WITHIN_MS = 3_600_000;

/** Starts an operation, or finds the one that the same command started, and sees it through. Returns the exit code. */
export async function submit(
  { host, scheduleAs }: Cli,
  kindName: string,
  args: readonly string[],
  flags: OperationFlags & Record<string, unknown>,
): Promise<number> {
  const kind = kindNamed(kindName);
  if (!kind) throw new Error(`the build has a command for ${kindName}, which is no kind of operation`);
  const { fields, names } = await kind.fieldsOf({ args, flags, note });
  refuseWrongMode(flags);
  const {
    requestId,
    context,
    dryRun,
    timeout,
    window,
    timeZone,
    freeze,
    requireApproval,
    requester = whoAmI(),
  } = flags;
  const common = { requestId, context, dryRun, timeout, window, timeZone, freeze, requireApproval, requester };
  // As for kubectl and operator-sdk, an empty namespace is the context's.
  const namespace = flags.namespace || undefined;
  const given = Object.entries({ ...common, namespace, ...fields }).filter(([, value]) => value !== undefined);
  const request = parseInput(kind.request, Object.fromEntries(given), flagNames(names));
  // Only what was given is sent: defaults are the server's to apply.
  const normalised = Object.entries(request).filter(([name]) => given.some(([field]) => field === name));
  const { input } = Operations.method[kind.field];
  const message = fromJson(input, Object.fromEntries(normalised) as JsonValue);
  if (scheduleAs !== undefined)
    return (await import('./schedule-actions.ts')).createSchedule(host, scheduleAs, kind, message, flags);

  return withBackend(host, { ...flags, startsOperations: true }, async (backend) => {
    const { api, embedded, interrupt } = backend;
    const place = embedded?.locate(context);
    const where = place
      ? { ...place, namespace: namespace ?? place.namespace }
      : { server: flags.server, context, namespace };
    const payload = {
      ...(toJson(input, message) as object),
      context: undefined,
      namespace: undefined,
      requester: undefined,
    };
    const journal =
      requestId === undefined && !dryRun
        ? new JournalEntry(await host.stateDir(), [kind.name, where, payload])
        : undefined;
    const start = async () => {
      const { id, isNew } = journal
        ? await chooseId(backend, journal, kind, request)
        : { id: requestId ?? newOperationId(kind, request), isNew: !requestId };
      if (interrupt.aborted) return undefined;
      const operation = await api[kind.field]({ ...message, requestId: id } as never).catch((error: unknown) => {
        // After any other error the operation may have started all the same.
        if (error instanceof PawlError && FAILURES[error.failure.type].exitCode === 2) journal?.forget(id);
        throw error;
      });
      return { operation, isNew };
    };
    let started = await start();
    if (started && !started.isNew && (await endIfOutdated(backend, started.operation, journal, requester)))
      started = await start();
    if (!started) return INTERRUPTED;
    let { operation } = started;
    const { id } = operation;
    journal?.keepFresh();
    if (!(flags.detach && started.isNew)) announce(operation, started.isNew, journal !== undefined);

    if (flags.detach) {
      if (flags.output === 'json') printOperation(operation, flags);
      else print(id);
      journal?.forget(id);
      return exitCodeOf(operation);
    }
    if (!isFinished(operation))
      operation = embedded ? await runHere(backend, embedded, operation) : await follow(api, operation, interrupt);
    if (!isFinished(operation)) {
      if (!embedded)
        note(
          `${id} goes on at the server. Follow it with the same command or "pawl ops watch ${id}"; "pawl ops cancel ${id}" ends it.`,
        );
      return INTERRUPTED;
    }
    // As late as can be: until the process has ended, its caller may yet see it killed and run it again.
    process.once('exit', () => journal?.forget(id));
    return printEnding(operation, flags);
  });
}

export function refuseWrongMode({ server, kubeconfig, detach }: OperationFlags): void {
  if (server && kubeconfig !== undefined) {
    throw new PawlError('INVALID_REQUEST', '--kubeconfig is for embedded use, as a server has its own credentials', {
      nextStep: 'Name the cluster with --context, or unset --server and PAWL_SERVER',
    });
  }
  if (!server && detach) {
    throw new PawlError(
      'INVALID_REQUEST',
      '--detach needs a server, as an embedded operation runs only while its command does',
      {
        nextStep: 'Start "pawl server --dev" and pass --server',
      },
    );
  }
}

async function chooseId(
  { api, embedded }: Backend,
  journal: JournalEntry,
  kind: Kind,
  request: CommonRequest,
): Promise<{ id: string; isNew: boolean }> {
  const earlier = orWithout(() => journal.read());
  if (earlier) {
    if (earlier.idleMs < RESUME_WITHIN_MS) return { id: earlier.id, isNew: false };
    // A server has kept it active. An embedded one has lain still, and its plan may no longer be wanted.
    if (!embedded && (await isRunning(api, earlier.id))) return { id: earlier.id, isNew: false };
    if (!embedded)
      note(
        `This command last ran over an hour ago, as ${earlier.id}, and did not report its end. This is a new operation.`,
      );
    journal.forget(earlier.id);
  }

  if (embedded) {
    const { context, namespace } = embedded.locate(request.context);
    const target = kind.target(request);
    const abandoned = await embedded.findAbandoned({
      kind: kind.name,
      context,
      namespace: request.namespace ?? namespace,
      target,
    });
    if (abandoned) {
      const { id } = abandoned;
      throw new PawlError(
        'INVALID_REQUEST',
        `the operation ${id} on ${target} is unfinished, and a new one would repeat what it has done`,
        {
          nextStep: `Go on with it by repeating its command with --request-id ${id}, or with "pawl ops resume ${id}"; or end it with "pawl ops cancel ${id}"`,
        },
      );
    }
  }
  const fresh = newOperationId(kind, request);
  const id = orWithout(() => journal.record(fresh)) ?? fresh;
  return { id, isNew: id === fresh };
}

/** Returns true if the operation would not carry out this command, and has made way for a new one. */
async function endIfOutdated(
  backend: Backend,
  operation: Operation,
  journal: JournalEntry | undefined,
  by: string | undefined,
): Promise<boolean> {
  const { api, embedded, interrupt } = backend;
  const { id } = operation;
  // A request id asks for the report of that very operation, however old, and may have started it just now.
  if (!journal && (isFinished(operation) || (operation.steps.length === 0 && !operation.plan))) return false;
  const { outdated } = await api.checkOperation({ id });
  if (!outdated) return false;
  if (!journal) {
    throw new PawlError('SUPERSEDED', `the operation ${id} is outdated: ${outdated}`, {
      nextStep: `End it with "pawl ops cancel ${id}" and choose a new id, or go on with it as it is with "pawl ops resume ${id}"`,
    });
  }
  note(`The operation ${id} is outdated: ${outdated}. A new one takes its place.`);
  let last = isFinished(operation) ? operation : await api.cancelOperation({ id, by, reason: outdated.slice(0, 500) });
  if (!isFinished(last))
    last =
      embedded && (await embedded.isUnattended(id))
        ? await runHere(backend, embedded, last)
        : await follow(api, last, interrupt);
  if (isFinished(last)) journal.forget(id);
  return true;
}

async function isRunning(api: Backend['api'], id: string): Promise<boolean> {
  const operation = await ifFound(api.getOperation({ id }));
  return operation !== undefined && !isFinished(operation);
}

/** A client of a server may have no directory to write to. */
function orWithout<T>(useJournal: () => T): T | undefined {
  try {
    return useJournal();
  } catch (error) {
    note(`Warning: running this command again will not find its operation without --request-id (${messageOf(error)})`);
    return undefined;
  }
}

function announce(operation: Operation, isNew: boolean, fromJournal: boolean): void {
  const { id } = operation;
  if (!isNew && isFinished(operation)) {
    const again = fromJournal ? 'the same command would now start a new one' : 'a new one needs another --request-id';
    note(`Operation ${id} has already ended as ${stateOf(operation)}. This is its report; ${again}.`);
  } else note(`${!isNew && operation.steps.length > 0 ? 'Resuming operation' : 'Operation'} ${id}`);
}
