import type { Acl, Refusal } from '../../../clients/kafka/answers.ts';
import type { Link } from '../../../clients/kafka/session.ts';
import { principalOfCertificate } from '../../../kafka/declared/x509.ts';
import { denies } from '../../../kafka/entities/acls.ts';
import type { Judged, Problem, Verdict } from '../../../kafka/entities/claims.ts';
import type { EntityLedger, UserEntry } from '../../../kafka/entities/ledger.ts';
import { type ClientsCa, textIn } from '../../../kafka/entities/user-secret.ts';
import {
  judgeUser,
  type LiveUsers,
  secretKindOf,
  type UserClaim,
  type UserWork,
} from '../../../kafka/entities/users.ts';
import { suggestedLogin } from '../../../kafka/login.ts';
import { readSecret } from '../../secret.ts';
import type { Cluster } from '../cluster.ts';
import { readCredentials } from '../credentials.ts';
import { type Done, type Entities, type Guard, refused } from './converge.ts';
import { type Site, stemOf } from './site.ts';
import { type SecretChange, UserSecrets } from './user-secrets.ts';

type Work = UserWork & { readonly secret?: SecretChange };

interface Circumstances {
  readonly clientsCa: () => Promise<ClientsCa | Problem>;
  /** The principals that no user may have. */
  readonly own: readonly string[];
  /** For a plan: whether the cluster will have an authorizer once its own documents are applied. */
  readonly willAuthorize?: boolean;
}

export class Users implements Entities<UserClaim, UserEntry, Work> {
  readonly noun = 'user';
  readonly #secrets: UserSecrets;
  readonly #circumstances: Circumstances;
  #ca?: ClientsCa | Problem;

  constructor(site: Site, circumstances: Circumstances) {
    this.#secrets = new UserSecrets(site, stemOf(site.target));
    this.#circumstances = circumstances;
  }

  entriesIn({ users }: EntityLedger): ReadonlyMap<string, UserEntry> {
    return users;
  }

  async judge(
    broker: Link | undefined,
    claims: readonly UserClaim[],
    entries: ReadonlyMap<string, UserEntry>,
  ): Promise<Judged<UserEntry, Work>[]> {
    if (claims.length === 0) return [];
    const [live] = await Promise.all([this.#readLive(broker), this.#secrets.readFor(claims)]);
    if (claims.some(({ document }) => secretKindOf(document) === 'certificate'))
      this.#ca ??= await this.#circumstances.clientsCa();
    return claims.map((claim) => {
      const { name } = claim;
      const secret = this.#secrets.plan(claim, this.#ca);
      if (typeof secret === 'object' && 'type' in secret) return { name, problem: secret };
      const { change, warning } =
        secret === 'delete' ? { change: 'delete its Secret', warning: undefined } : (secret ?? {});
      const judged = judgeUser(claim, live, entries.get(name), { change, version: this.#versionOf(name) });
      if ('problem' in judged) return judged;
      const work = judged.work && { ...judged.work, secret: change ? secret : undefined };
      return { ...judged, work, warnings: [...judged.warnings, ...(warning ? [warning] : [])] };
    });
  }

  /**
   * At no moment may a user do less than both the old and the new ACLs allow, or more than either. A password is stored
   * before Kafka gets it, and counts only once the ACLs are there.
   */
  async carryOut(
    { client }: Link,
    verdicts: readonly Verdict<UserEntry, Work>[],
    guard: Guard,
  ): Promise<Done<UserEntry>> {
    const [problems, entries, last] = [new Map<string, Problem>(), new Map<string, UserEntry>(), new Set<string>()];
    const itemsOf = <T>(pick: (work: Work, user: string) => readonly T[]) =>
      verdicts.flatMap(({ name, work }) => (work && !problems.has(name) ? pick(work, name) : []));
    const send = async <T extends { user: string }>(
      items: T[],
      call: (items: T[]) => Promise<Map<string, Refusal>>,
    ) => {
      if (items.length === 0) return;
      await guard.confirm();
      for (const [name, refusal] of await call(items)) problems.set(name, refused('user', name, refusal));
      const final = items.findLast(({ user }) => !problems.has(user));
      if (final) last.add(final.user);
    };
    const acls = (field: 'add' | 'remove', isDenial: boolean) =>
      send(
        itemsOf((work, user) =>
          work[field].filter((acl: Acl) => denies(acl) === isDenial).map((acl) => ({ user, acl })),
        ),
        (items) => (field === 'add' ? client.users.addAcls(items) : client.users.removeAcls(items)),
      );
    const secrets = async (deletes: boolean) => {
      const changes = itemsOf(({ secret }, user) =>
        secret && (secret === 'delete') === deletes ? [[user, secret] as const] : [],
      );
      for (const [name, problem] of await this.#secrets.write(changes, guard)) problems.set(name, problem);
    };

    await acls('add', true);
    await acls('add', false);
    await secrets(false);
    const passwords = itemsOf(({ password: iterations }, user) =>
      typeof iterations === 'number'
        ? [{ user, iterations, password: textIn(this.#secrets.get(user), 'password') }]
        : [],
    );
    await send(passwords, (items) => client.users.setPasswords(items));
    const given = new Map(passwords.map(({ user, iterations }) => [user, iterations]));
    for (const { name, entry } of verdicts)
      if (given.has(name) && !problems.has(name))
        entries.set(name, { ...entry, scram: { secret: this.#versionOf(name), iterations: given.get(name) } });
    await send(
      itemsOf(({ password }, user) => (password === 'remove' ? [{ user }] : [])),
      (items) => client.users.removePasswords(items),
    );
    await acls('remove', false);
    await acls('remove', true);
    await send(itemsOf(quotaChangesOf), (items) => client.users.alterQuotas(items));
    await secrets(true);
    return { problems, entries, last: [...last] };
  }

  /** A hash of the password would let it be guessed. */
  #versionOf(name: string): string | undefined {
    const { metadata } = this.#secrets.get(name) ?? {};
    return metadata && `${metadata.uid.slice(0, 8)}/${metadata.resourceVersion}`;
  }

  async #readLive(broker: Link | undefined): Promise<LiveUsers> {
    const { own, willAuthorize } = this.#circumstances;
    const { users } = broker?.client ?? {};
    const [acls, quotas, credentials] = await Promise.all([users?.acls(), users?.quotas(), users?.credentials()]);
    return {
      acls: (willAuthorize ?? acls) ? Map.groupBy(acls ?? [], ({ principal }) => principal) : undefined,
      quotas: quotas ?? new Map(),
      credentials: credentials ?? new Map(),
      own,
    };
  }
}

function quotaChangesOf({ quotas }: UserWork, user: string) {
  return [...Map.groupBy(quotas, ({ name }) => name.replace(/.* /, ''))].map(([entity, own]) => ({
    user,
    entity,
    changes: own.map(({ name, value }) => ({ name: name.replace(/ .*/, ''), value })),
  }));
}

/** Those as which pawl connects, and as which the brokers are known to. A declared cluster's cannot be a user's. */
export async function ownPrincipals(site: Site, cluster: Cluster): Promise<string[]> {
  const { podSets, reach } = site.target;
  if (podSets !== undefined) return [];
  const logins = (await cluster.members()).flatMap(({ pod }) => (pod && suggestedLogin(pod)?.username) ?? []);
  const principals = logins.map((name) => `User:${name}`);
  for (const refs of [reach.brokerCredentials, reach.controllerCredentials]) {
    const { sasl } = refs ? await readCredentials(site, refs) : {};
    if (sasl) principals.push(`User:${sasl.username}`);
    const certificate = refs?.tlsCertSecret && (await readSecret(site, refs.tlsCertSecret)).need('tls.crt', 'user.crt');
    if (certificate) principals.push(principalOfCertificate(certificate.text));
  }
  return principals;
}
