// The API as one caller may use it. Every method is listed, so that a new one does not compile until it has a rule.
import { create } from '@bufbuild/protobuf';
import type { Reviews } from '../clients/kube/reviews.ts';
import { CreateScheduleRequestSchema, type Operation, type Schedule } from '../gen/pawl/v1/operations_pb.ts';
import type { OperationsApi } from '../operation/api.ts';
import { PawlError } from '../operation/failure.ts';
import type { AccessOptions } from '../operation/host.ts';
import { KINDS, type Kind, type KindField } from '../operation/kinds.ts';
import { expectContext, expectRegistries } from './allow-lists.ts';
import { type Bearer, Caller, noToken } from './caller.ts';
import { newOperation, type Placement } from './request.ts';
import { unwrapScheduled } from './schedules.ts';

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
const SCHEDULES = '/schedules';

/** An empty list would read as "nothing is running there". */
async function expectSomeKind(caller: Caller, context: string, namespace: string): Promise<void> {
  const rights = KINDS.map(({ name }) => rightTo('get', { kind: name, context, namespace }));
  if ((await Promise.all(rights.map((right) => caller.may(right)))).includes(true)) return;
  throw new PawlError('FORBIDDEN', `${caller.name} may not get operations of any kind in namespace ${namespace}`, {
    nextStep: 'Ask for a Role that grants it, such as pawl-on-call',
  });
}

export function guard(api: OperationsApi, options: Gatekeeping, bearer: Bearer): OperationsApi {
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

  /** Returns the request with the caller as its requester. */
  const admit = async (kind: Kind, message: { context?: string }, ...parts: string[]) => {
    const caller = await callerIn(message.context);
    const { operation, request } = newOperation(kind, message, placement);
    const reach = kind.reach?.(request) ?? {};
    for (const part of ['', ...parts]) await caller?.expect(rightTo('create', operation, part));
    expectRegistries(options, reach, options.ownImages);
    for (const name of new Set(reach.secrets))
      await caller?.expect({ verb: 'get', group: '', resource: 'secrets', name, namespace: operation.namespace });
    return caller ? { ...message, requester: caller.name } : message;
  };

  /** Returns the `by` to record. A stranger does not learn whether the subject exists. */
  const allow = async (verb: string, find: () => Promise<Subject>, part = '') => {
    if (!auth) return {};
    const subject = await find().catch((error: unknown) => callerIn(own).then(() => Promise.reject(error)));
    const caller = await callerIn(subject.context);
    await caller?.expect(rightTo(verb, subject, part));
    return { by: caller?.name };
  };

  const onOperation =
    <Answer>(verb: string, call: (message: { id?: string }) => Promise<Answer>) =>
    async (message: { id?: string }) =>
      call({ ...message, ...(await allow(verb, () => api.getOperation({ id: message.id }))) });
  const onSchedule =
    <Answer>(verb: string, call: (message: { id?: string }) => Promise<Answer>) =>
    async (message: { id?: string }) =>
      call({ ...message, ...(await allow(verb, () => api.getSchedule({ id: message.id }), SCHEDULES)) });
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
    async (message: object) => api[kind.field](await admit(kind, message)),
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
      await allow('get', () => api.getOperation({ id: message.id }));
      yield* api.watchOperation(message, signal);
    },
    async listOperations(message) {
      const context = message.context || own;
      const caller = auth ? await callerIn(context) : undefined;
      if (!caller) return api.listOperations(message);
      const page = await api.listOperations({ ...message, context });
      const operations = await visible(caller, context, page.operations);
      if (message.namespace && operations.length === 0) await expectSomeKind(caller, context, message.namespace);
      return { ...page, operations };
    },

    async createSchedule(message) {
      const { id, request } = create(CreateScheduleRequestSchema, message);
      const { kind, value: given } = unwrapScheduled(request);
      const value = await admit(kind, given, SCHEDULES);
      return api.createSchedule({ id, request: { kind: { case: kind.field, value } as never } });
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
