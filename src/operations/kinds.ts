import { randomBytes } from 'node:crypto';
import type * as z from 'zod';
import { parseDeclaration, secretsNamedIn } from '../kafka/declared/declaration.ts';
import { literalsIn } from '../kafka/declared/literals.ts';
import { literalsInConfig, secretsIn } from '../olm/subscription-config.ts';
import { applyKafkaPlan, applyKafkaRequest, applyKafkaResult } from './apply-kafka.ts';
import { cleanupPlan, cleanupRequest, cleanupResult } from './cleanup.ts';
import { deleteKafkaPlan, deleteKafkaRequest, deleteKafkaResult } from './delete-kafka.ts';
import type { CommonRequest } from './request.ts';
import { rollKafkaPlan, rollKafkaRequest, rollKafkaResult } from './roll-kafka.ts';
import { configOf, isDirectory, isUnverified, runBundlePlan, runBundleRequest, runBundleResult } from './run-bundle.ts';
import { type UpgradeBundleRequest, upgradeBundleRequest } from './upgrade-bundle.ts';

export interface Kind<Request extends CommonRequest = CommonRequest> {
  /** The name of the gRPC method and of the workflow type. */
  readonly name: string;
  /** The name of the client's method, and of the kind's field in Plan and Result. */
  readonly field: KindField;
  readonly request: z.ZodType<Request>;
  readonly plan: z.ZodType;
  readonly result: z.ZodType;
  target(request: Request): string;
  /** Something on the caller's machine that the request names, and that only an embedded worker can read. */
  localInput?(request: Request): string | undefined;
  reach?(request: Request): Reach;
  /** The values in the request's documents that no message may quote. */
  literals?(request: Request): string[];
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

const given = (...texts: (string | undefined)[]) => texts.filter((text) => text !== undefined);

export type KindField = 'runBundle' | 'upgradeBundle' | 'cleanup' | 'rollKafka' | 'applyKafka' | 'deleteKafka';

const defineKind = <Request extends CommonRequest>(kind: Kind<Request>): Kind<Request> => kind;

export const runBundle = defineKind({
  name: 'RunBundle',
  field: 'runBundle',
  request: runBundleRequest,
  plan: runBundlePlan,
  result: runBundleResult,
  target: ({ image }) => image,
  localInput: ({ image }) => (isDirectory(image) ? 'a bundle directory' : undefined),
  reach: (request) => ({
    secrets: [...given(request.pullSecretName, request.caSecretName), ...secretsIn(configOf(request) ?? {})],
    images: given(request.image, request.indexImage),
    podImages: given(request.opmImage),
    unverified: isUnverified(request),
  }),
  literals: (request) => literalsInConfig(configOf(request) ?? {}),
});

export const upgradeBundle = defineKind<UpgradeBundleRequest>({
  ...runBundle,
  name: 'UpgradeBundle',
  field: 'upgradeBundle',
  request: upgradeBundleRequest,
});

export const cleanup = defineKind({
  name: 'Cleanup',
  field: 'cleanup',
  request: cleanupRequest,
  plan: cleanupPlan,
  result: cleanupResult,
  target: (request) => request.package,
});

export const rollKafka = defineKind({
  name: 'RollKafka',
  field: 'rollKafka',
  request: rollKafkaRequest,
  plan: rollKafkaPlan,
  result: rollKafkaResult,
  target: ({ name, selector }) => name ?? selector ?? '',
  reach: ({ brokerCredentials, controllerCredentials }) => ({
    secrets: [brokerCredentials, controllerCredentials]
      .flatMap((each) => given(each?.tlsCaSecret, each?.tlsCertSecret, each?.saslSecret))
      .map((reference) => reference.replace(/:.*/, '')),
  }),
});

export const applyKafka = defineKind({
  name: 'ApplyKafka',
  field: 'applyKafka',
  request: applyKafkaRequest,
  plan: applyKafkaPlan,
  result: applyKafkaResult,
  target: ({ documents }) => parseDeclaration(documents).name,
  reach({ documents, image }) {
    const declaration = parseDeclaration(documents);
    return { secrets: secretsNamedIn(declaration), podImages: given(image ?? declaration.kafka.spec.kafka.image) };
  },
  literals: ({ documents }) => literalsIn(parseDeclaration(documents)),
});

export const deleteKafka = defineKind({
  name: 'DeleteKafka',
  field: 'deleteKafka',
  request: deleteKafkaRequest,
  plan: deleteKafkaPlan,
  result: deleteKafkaResult,
  target: ({ name }) => name,
});

export const KINDS: readonly Kind[] = [runBundle, upgradeBundle, cleanup, rollKafka, applyKafka, deleteKafka];

/** An id that reads well in a list, such as "roll-kafka-orders-20261225-0830-3fa9c1". */
export function newOperationId(kind: Kind, request: CommonRequest): string {
  const prefix = kind.field.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const subject = kind
    .target(request)
    .replace(/^.*\//, '')
    .replace(/[:@].*$/, '')
    .replace(/[^\w.-]/g, '-')
    .slice(0, 40);
  const time = new Date().toISOString().slice(0, 16).replace(/[-:]/g, '').replace('T', '-');
  return `${prefix}-${subject}-${time}-${randomBytes(3).toString('hex')}`;
}
