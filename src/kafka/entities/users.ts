// What a user needs in Kafka so that it is as declared, and why that may be refused.
import type { Acl, ScramCredential } from '../../clients/kafka/answers.ts';
import { formatList } from '../format-list.ts';
import { aclsOf, describeAcl, keyOf, looksLikePrefix, principalIn } from './acls.ts';
import { adopts, type Claim, type Judged, nextOwner, type Problem } from './claims.ts';
import type { UserEntry } from './ledger.ts';
import { ADOPT, type UserDocument } from './schema.ts';
import { describeSetting, planSettings, type SettingChange } from './settings.ts';

/**
 * Kafka tells nothing of a password but its iterations. So pawl takes turns between two counts that no tool has by
 * default: they show that a password is its own, and that a broker has got a new one.
 */
const ITERATIONS = [4099, 4101] as const;

const QUOTAS = {
  producerByteRate: 'producer_byte_rate',
  consumerByteRate: 'consumer_byte_rate',
  requestPercentage: 'request_percentage',
  controllerMutationRate: 'controller_mutation_rate',
} as const;

export interface LiveUsers {
  /** By principal. Undefined without an authorizer. */
  readonly acls?: ReadonlyMap<string, readonly Acl[]>;
  readonly quotas: ReadonlyMap<string, ReadonlyMap<string, number>>;
  readonly credentials: ReadonlyMap<string, readonly ScramCredential[]>;
  /** The principals as which pawl itself connects. */
  readonly own: readonly string[];
}

/** How the user's Secret stands. */
export interface SecretState {
  /** Why it must be written or deleted, if it must. */
  readonly change?: string;
  /** It changes whenever the Secret does. */
  readonly version?: string;
}

export interface UserWork {
  readonly add: readonly Acl[];
  readonly remove: readonly Acl[];
  /** Their names are "QUOTA NAME". */
  readonly quotas: readonly SettingChange[];
  /** The iterations with which to set the password, or "remove". */
  readonly password?: number | 'remove';
}

export type UserClaim = Claim<UserDocument>;

export function principalOf({ metadata: { name }, spec }: UserDocument): string {
  return spec.authentication?.type.startsWith('tls') ? `User:CN=${name}` : `User:${name}`;
}

export function secretKindOf(document: UserDocument | undefined): UserEntry['secret'] {
  const type = document?.spec.authentication?.type;
  return type === 'tls' ? 'certificate' : type === 'scram-sha-512' ? 'password' : undefined;
}

export function judgeUser(
  claim: UserClaim,
  live: LiveUsers,
  recorded: UserEntry | undefined,
  secret: SecretState,
): Judged<UserEntry, UserWork> {
  const { name, document } = claim;
  const principal = document && principalOf(document);
  const wanted = aclsOf(principal ?? '', document?.spec.authorization?.acls ?? []);
  const own = new Set(recorded?.acls);
  const principals = new Set([...(principal ? [principal] : spellingsOf(name)), ...[...own].map(principalIn)]);
  const present = new Map(
    [...principals].flatMap((each) => live.acls?.get(each) ?? []).map((acl) => [keyOf(acl), acl]),
  );
  if (adopts(claim)) for (const key of wanted.keys()) if (present.has(key)) own.add(key);
  const foreign = [...present].flatMap(([key, acl]) =>
    own.has(key) || (principal && acl.principal !== principal) ? [] : [acl],
  );
  const credentials = live.credentials.get(name) ?? [];
  const problem = identityProblem(claim, live, recorded, foreign);
  if (problem) return { name, problem };
  if (wanted.size > 0 && !live.acls)
    return refuse(
      claim,
      'UNSUPPORTED',
      'has ACLs, and the cluster has no authorizer to enforce them',
      'Give the cluster spec.kafka.authorization, or leave the ACLs out',
    );

  const add = [...wanted].flatMap(([key, acl]) => (present.has(key) ? [] : [acl]));
  const remove = [...present].flatMap(([key, acl]) => (own.has(key) && !wanted.has(key) ? [acl] : []));
  // Kafka keeps ACLs while it has no authorizer, and they count again once it has one.
  const acls = live.acls ? [...[...own].filter((key) => present.has(key)), ...add.map(keyOf)].sort() : [...own];
  const quotas = planSettings(
    Object.fromEntries(
      Object.entries(QUOTAS).flatMap(([field, quota]) => {
        const value = document?.spec.quotas?.[field as keyof typeof QUOTAS];
        return value === undefined ? [] : [[`${quota} ${principal?.slice('User:'.length)}`, String(value)]];
      }),
    ),
    (key) => {
      const [quota = '', entity = ''] = key.split(' ');
      return live.quotas.get(entity)?.get(quota)?.toString();
    },
    recorded?.quotas,
  );

  const kind = secretKindOf(document);
  const iterations = credentials.find(({ isSha512 }) => isSha512)?.iterations;
  const hasOwn = recorded?.scram !== undefined && ITERATIONS.some((each) => each === iterations);
  const isCurrent =
    !secret.change && recorded?.scram?.secret === secret.version && recorded?.scram?.iterations === iterations;
  const next = ITERATIONS.find((each) => each !== iterations);
  const password = kind === 'password' ? (hasOwn && isCurrent ? undefined : next) : hasOwn ? 'remove' : undefined;
  const details = [
    ...(secret.change ? [secret.change] : []),
    ...(password ? [password === 'remove' ? 'remove its password' : "give Kafka its Secret's password"] : []),
    ...remove.map((acl) => `no longer ${describeAcl(acl)}`),
    ...add.map(describeAcl),
    ...quotas.changes.map((change) => describeSetting({ ...change, name: change.name.replace(/ .*/, '') })),
  ];
  const left = [
    ...foreign.map((acl) => `the ACL "${describeAcl(acl)}"`),
    ...quotas.left.map((key) => `the quota ${key.replace(/ .*/, '')}`),
    ...((!document || principal === `User:${name}` || recorded?.scram) &&
    credentials.some(({ isSha512 }) => !isSha512 || (!hasOwn && kind !== 'password'))
      ? ['a SCRAM password']
      : []),
  ];
  const isNew = recorded?.digest === undefined;
  return {
    name,
    action: document ? (isNew ? 'create' : 'update') : 'delete',
    work: details.length > 0 ? { add, remove, quotas: quotas.changes, password } : undefined,
    details,
    entry: {
      ...nextOwner(claim, recorded),
      principal: principal ?? (details.length > 0 ? recorded?.principal : undefined),
      acls: acls.length > 0 ? acls : undefined,
      quotas: quotas.values,
      scram: typeof password === 'number' ? {} : kind === 'password' || password ? recorded?.scram : undefined,
      secret: kind ?? (secret.change ? recorded?.secret : undefined),
    },
    warnings: [
      ...(left.length > 0 ? [`the user ${name} keeps ${formatList(left)}, which pawl did not set`] : []),
      ...new Set(
        add
          .filter(looksLikePrefix)
          .map(
            ({ resourceName }) =>
              `in the ACLs of the user ${name}, the * of "${resourceName}" is no wildcard. For a prefix, leave it out and set patternType: prefix`,
          ),
      ),
      ...(!live.acls && own.size > 0
        ? [`without an authorizer Kafka cannot remove the ACLs of the user ${name}. They go once it has one again`]
        : []),
      ...(recorded?.secret === 'certificate' && kind !== 'certificate' && principal !== recorded.principal
        ? [`the certificate of the user ${name} logs in until it expires or "pawl kafka replace-ca --clients" has run`]
        : []),
    ],
  };
}

/** Whoever gets a principal's credentials gets all that it may do. */
function identityProblem(
  claim: UserClaim,
  live: LiveUsers,
  recorded: UserEntry | undefined,
  foreignAcls: readonly Acl[],
): Problem | undefined {
  const { name, document } = claim;
  const principal = document ? principalOf(document) : recorded?.principal;
  if (principal && live.own.includes(principal))
    return refuse(
      claim,
      'CONFLICT',
      'is one as which pawl or a broker connects',
      'Choose another name, or connect as another user',
    ).problem;
  const kind = secretKindOf(document);
  if (!kind || adopts(claim) || recorded?.secret === kind) return undefined;
  const sign =
    kind === 'password' && live.credentials.has(name) && !recorded?.scram
      ? 'a SCRAM password'
      : foreignAcls[0] && `the ACL "${describeAcl(foreignAcls[0])}"`;
  if (!sign) return undefined;
  return refuse(
    claim,
    'CONFLICT',
    `would take over ${principal}, who has ${sign} that pawl did not set`,
    `Choose another name. If it is the same user, annotate the document with ${ADOPT}: "true"`,
  ).problem;
}

function spellingsOf(name: string): string[] {
  return [`User:${name}`, `User:CN=${name}`];
}

function refuse({ name }: Claim, type: Problem['type'], why: string, nextStep: string) {
  return { name, problem: { type, message: `the user ${name} ${why}`, nextStep } };
}
