// The API as one caller may use it. Every method is listed, so that a new one does not compile until it has a rule.
import { create } from '@bufbuild/protobuf';
import type { Reviews } from '../clients/kube/reviews.ts';
import {
  CreateScheduleRequestSchema,
  type Operation,
  Operations,
  type Schedule,
} from '../gen/pawl/v1/operations_pb.ts';
import { expectContext, expectRegistries } from '../operations/allow-lists.ts';
import type { OperationsApi } from '../operations/api.ts';
import { ifFound, PawlError } from '../operations/failure.ts';
import type { AccessOptions } from '../operations/host.ts';
import { secretsNamedBy } from '../operations/kafka-credentials.ts';
import { kafkaStatusRequest } from '../operations/kafka-status.ts';
import type { Kind, KindField } from '../operations/kind.ts';
import { KINDS } from '../operations/kinds.ts';
import { type Bearer, Caller, noToken } from './caller.ts';
import { newOperation, type Placement, read } from './request.ts';
import { unwrapScheduled } from './schedules.ts';
import type { Service } from './service.ts';
import { noOperation, noSchedule } from './temporal-call.ts';

export interface Gatekeeping extends AccessOptions {
  readonly placement: Placement;
  /** What the server would use by itself, and so needs no entry in a list. */
  readonly ownImages: readonly string[];
  readonly reviews: (context: string) => Reviews;
}

type Subject = Pick<Operation, 'kind' | 'context' | 'namespace'>;

const rightTo = (verb: string, { kind, namespace }: Subject, part = '') => ({
  verb,
  namespace,
  group: 'pawl.dev',
  resource: kind.toLowerCase() + part,
});
const rightsToRead = (secrets: readonly string[] | undefined, namespace: string) =>
  [...new Set(secrets)].map((name) => ({ verb: 'get', group: '', resource: 'secrets', name, namespace }));
const SCHEDULES = '/schedules';

/** An empty list would read as "nothing is running there". */
async function expectSomeKind(caller: Caller, context: string, namespace: string): Promise<void> {
  const rights = KINDS.map(({ name }) => rightTo('get', { kind: name, context, namespace }));
  if ((await Promise.all(rights.map((right) => caller.may(right)))).includes(true)) return;
  throw new PawlError('FORBIDDEN', `${caller.name} may not get operations of any kind in namespace ${namespace}`, {
    nextStep: 'Ask for a Role that grants it, such as pawl-on-call',
  });
}

function ifRefused(error: unknown): undefined {
  if (error instanceof PawlError && error.failure.type !== 'UNREACHABLE') return undefined;
  throw error;
}

export function guard(api: Service, options: Gatekeeping, bearer: Bearer): OperationsApi {
  const { auth, placement } = options;
  if (auth && !bearer.token) throw noToken();
  const own = placement.locate(undefined).context;

  /** Undefined without authentication. */
  const callerIn = async (named: string | undefined) => {
    const context = named || own;
    expectContext(options, context, own);
    if (!auth) return undefined;
    const caller = await Caller.identify(options.reviews(context), bearer.token ?? '', options.tokenAudience);
    bearer.user = caller.name;
    return caller;
  };

  /** Returns the request with the caller as its requester, and the rights that it took. */
  const admit = async (kind: Kind, message: { context?: string }, ...parts: string[]) => {
    const caller = await callerIn(message.context);
    const { operation, request } = newOperation(kind, message, placement);
    const reach = kind.reach?.(request) ?? {};
    const toCreate = ['', ...parts].map((part) => rightTo('create', operation, part));
    const toRead = rightsToRead(reach.secrets, operation.namespace);
    for (const right of toCreate) await caller?.expect(right);
    expectRegistries(options, reach, options.ownImages);
    for (const right of toRead) await caller?.expect(right);
    return caller
      ? {
          message: { ...message, requester: caller.name },
          creator: { user: caller.user, rights: [...toCreate, ...toRead] },
        }
      : { message };
  };

  /** Returns the `by` to record. What the caller may not get is answered as if it did not exist. */
  const allow = async (verb: string, id = '', part = '') => {
    if (!auth) return {};
    const subject = await ifFound<Subject>(part ? api.getSchedule({ id }) : api.getOperation({ id })).catch(
      (error: unknown) => callerIn(own).then(() => Promise.reject(error)),
    );
    const caller = subject && (await callerIn(subject.context).catch(ifRefused));
    if (subject && caller) {
      const right = rightTo(verb, subject, part);
      if (await caller.may(right)) return { by: caller.name };
      if (await caller.may(rightTo('get', subject, part))) await caller.expect(right);
    }
    await callerIn(own);
    const { message, nextStep } = (part ? noSchedule(id) : noOperation(id)).failure;
    throw new PawlError('NOT_FOUND', `${message} that you may get`, { nextStep });
  };

  const onOperation =
    <Answer>(verb: string, call: (message: { id?: string }) => Promise<Answer>) =>
    async (message: { id?: string }) =>
      call({ ...message, ...(await allow(verb, message.id)) });
  const onSchedule =
    <Answer>(verb: string, call: (message: { id?: string }) => Promise<Answer>) =>
    async (message: { id?: string }) =>
      call({ ...message, ...(await allow(verb, message.id, SCHEDULES)) });
  const visible = async <Item extends Operation | Schedule>(
    caller: Caller,
    context: string,
    items: Item[],
    part = '',
  ) => {
    const allowed = await Promise.all(
      items.map(async (item) => item.context === context && caller.may(rightTo('get', item, part))),
    );
    return items.filter((_, index) => allowed[index]);
  };

  const starts = KINDS.map((kind) => [
    kind.field,
    async (message: object) => api[kind.field]((await admit(kind, message)).message),
  ]);
  return {
    ...(Object.fromEntries(starts) as Pick<OperationsApi, KindField>),
    getOperation: onOperation('get', api.getOperation),
    checkOperation: onOperation('get', api.checkOperation),
    pauseOperation: onOperation('pause', api.pauseOperation),
    resumeOperation: onOperation('resume', api.resumeOperation),
    cancelOperation: onOperation('cancel', api.cancelOperation),
    approveOperation: onOperation('approve', api.approveOperation),
    async *watchOperation(message, signal) {
      await allow('get', message.id);
      yield* api.watchOperation(message, signal);
    },
    async getKafkaStatus(message) {
      const caller = await callerIn(message.context);
      if (!caller) return api.getKafkaStatus(message);
      const request = read(kafkaStatusRequest, Operations.method.getKafkaStatus.input, message);
      const { context, namespace: fallback } = placement.locate(request.context);
      const { namespace = fallback, brokerCredentials, controllerCredentials } = request;
      const rightOf = (kind: string) => rightTo('get', { kind, context, namespace });
      const secrets = [brokerCredentials, controllerCredentials].flatMap(secretsNamedBy);
      for (const right of [rightOf('KafkaStatus'), ...rightsToRead(secrets, namespace)]) await caller.expect(right);
      return api.getKafkaStatus(message, (kind) => caller.may(rightOf(kind)));
    },

    async listOperations(message) {
      const context = message.context || own;
      const caller = auth ? await callerIn(context) : undefined;
      if (!caller) return api.listOperations(message);
      const page = await api.listOperations({ ...message, context }, (kind, namespace) =>
        caller.may(rightTo('get', { kind, context, namespace })),
      );
      const operations = await visible(caller, context, page.operations);
      if (message.namespace && operations.length === 0) await expectSomeKind(caller, context, message.namespace);
      return { ...page, operations };
    },

    async createSchedule(message) {
      const { id, request } = create(CreateScheduleRequestSchema, message);
      const { kind, value: given } = unwrapScheduled(request);
      const { message: value, creator } = await admit(kind, given, SCHEDULES);
      return api.createSchedule({ id, request: { kind: { case: kind.field, value } as never } }, creator);
    },
    getSchedule: onSchedule('get', api.getSchedule),
    pauseSchedule: onSchedule('pause', api.pauseSchedule),
    resumeSchedule: onSchedule('resume', api.resumeSchedule),
    triggerSchedule: onSchedule('trigger', api.triggerSchedule),
    deleteSchedule: onSchedule('delete', api.deleteSchedule),
    async listSchedules(message) {
      const caller = auth ? await callerIn(message.context) : undefined;
      const list = await api.listSchedules(message);
      return caller
        ? { ...list, schedules: await visible(caller, message.context || own, list.schedules, SCHEDULES) }
        : list;
    },
  };
}
