import { randomBytes } from 'node:crypto';
import type * as z from 'zod';
import type { Plan } from '../gen/pawl/v1/operations_pb.ts';
import type { CommandLine, Invocation, RequestFields } from './command.ts';
import { type CommonRequest, type Naming, parseInput } from './request.ts';

export type KindField = NonNullable<Plan['kind']['case']>;

/** The ClusterRoles in deploy/, each with the name that the doctor gives its use. */
export const ROLES = { 'pawl-olm': 'OLM', 'pawl-kafka-roll': 'kafka roll', 'pawl-kafka-apply': 'kafka apply' } as const;

/** All that the command line and the API know of a kind of operation. */
export interface Spec<Request extends CommonRequest, KindPlan, Result> {
  /** The name of the gRPC method and of the workflow type. */
  readonly name: Capitalize<KindField>;
  readonly request: z.ZodType<Request>;
  readonly plan: z.ZodType<KindPlan>;
  readonly result: z.ZodType<Result>;
  /** The role that holds the rights of its steps. */
  readonly role: keyof typeof ROLES;
  /** The fields that a request's own content gives where the request does not. */
  defaultsOf?(request: Request): object | undefined;
  target(request: Request): string;
  /** Something on the caller's machine that the request names, and that only an embedded worker can read. */
  localInput?(request: Request): string | undefined;
  reach?(request: Request): Reach;
  /** The values in the request's documents that no message may quote. */
  literals?(request: Request): string[];

  readonly command: CommandLine;
  fieldsOf(invocation: Invocation): RequestFields | Promise<RequestFields>;
  /** The command's last line begins with this after a failure. */
  readonly failurePrefix: string;
  describePlan(plan: KindPlan): string[];
  describeResult(result: Result): string[];
}

export interface Kind<Request extends CommonRequest = CommonRequest, KindPlan = object, Result = object>
  extends Spec<Request, KindPlan, Result> {
  /** The name of the client's method, and of the kind's field in Plan and Result. */
  readonly field: KindField;
  /** The name of its files in operations/, workflows/ and activities/, such as "roll-kafka". */
  readonly slug: string;
}

/** What a request would have pawl use on the caller's behalf. */
export interface Reach {
  /** By name, in the operation's namespace. */
  readonly secrets?: readonly string[];
  /** Those that pawl pulls. */
  readonly images?: readonly string[];
  /** Those that only the cluster pulls, by its own rules. */
  readonly podImages?: readonly string[];
  /** pawl would pull `images` without verified TLS. */
  readonly unverified?: boolean;
}

export function defineKind<Request extends CommonRequest, KindPlan, Result>(
  spec: Spec<Request, KindPlan, Result>,
): Kind<Request, KindPlan, Result> {
  const field = spec.name.replace(/^./, (letter) => letter.toLowerCase()) as KindField;
  return { ...spec, field, slug: field.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`) };
}

export function given(...texts: (string | undefined)[]): string[] {
  return texts.filter((text) => text !== undefined);
}

export function requestOf(kind: Kind, payload: object, naming: Naming): CommonRequest {
  const request = parseInput(kind.request, payload, naming);
  const defaults = kind.defaultsOf?.(request);
  return defaults ? parseInput(kind.request, { ...defaults, ...payload }, naming) : request;
}

export function newOperationId(kind: Kind, request: CommonRequest): string {
  return operationIdOf(kind, kind.target(request));
}

/** An id that reads well in a list, such as "roll-kafka-orders-20261225-0830-3fa9c1". */
export function operationIdOf(kind: Kind, target: string): string {
  const subject = target
    .replace(/^.*\//, '')
    .replace(/[:@].*$/, '')
    .replace(/[^\w.-]/g, '-')
    .slice(0, 40);
  const time = new Date().toISOString().slice(0, 16).replace(/[-:]/g, '').replace('T', '-');
  return `${kind.slug}-${subject}-${time}-${randomBytes(3).toString('hex')}`;
}
