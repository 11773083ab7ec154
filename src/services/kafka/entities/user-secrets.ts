// The Secrets of a cluster's users. pawl writes only those that have its label for this very cluster.
import { Secret } from '../../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../../clients/kube/rest.ts';
import { isTerminating } from '../../../clients/kube/status.ts';
import type { Problem } from '../../../kafka/entities/claims.ts';
import { passwordSecretsOf } from '../../../kafka/entities/manifest.ts';
import {
  type ClientsCa,
  planCertificate,
  planPassword,
  type SecretPlan,
  USERS_OF,
} from '../../../kafka/entities/user-secret.ts';
import { secretKindOf, type UserClaim } from '../../../kafka/entities/users.ts';
import { messageOf } from '../../../operations/failure.ts';
import type { Namespaced } from '../../namespace.ts';
import { textsOf } from '../../secret.ts';
import type { Guard } from './converge.ts';
import { readEntities, type Site, stemOf } from './site.ts';

/** From so many on, one list of the namespace costs less than asking for each. */
const LIST_FROM = 20;
/** This bounds the writes, in place of the client's rate limit. */
const AT_ONCE = 50;
const KEY_SECRET = 'pawl-key';
const RESERVED = /-(cluster|clients)-ca(-cert|-replacement)?$|-admin-certs$/;

export type SecretChange = SecretPlan | 'delete';

export class UserSecrets {
  readonly #place: Namespaced;
  readonly #stem: string;
  readonly #known = new Map<string, Secret | undefined>();

  constructor(place: Namespaced, stem: string) {
    this.#place = place;
    this.#stem = stem;
  }

  /** As it was read or last written. */
  get(name: string): Secret | undefined {
    return this.#known.get(name);
  }

  async readFor(claims: readonly UserClaim[]): Promise<void> {
    const secrets = this.#resource();
    const named = [
      ...claims.map(({ name }) => name),
      ...passwordSecretsOf(claims.flatMap(({ document }) => document ?? [])),
    ];
    const names = new Set(named.filter((name) => !this.#known.has(name)));
    for (const name of names) this.#known.set(name, undefined);
    if (names.size < LIST_FROM)
      await Promise.all([...names].map(async (name) => this.#known.set(name, await secrets.get(name))));
    else
      for await (const { items } of secrets.pages())
        for (const secret of items) if (names.has(secret.metadata.name)) this.#known.set(secret.metadata.name, secret);
  }

  async readAll(): Promise<Secret[]> {
    const { items } = await this.#resource().list({ labelSelector: `${USERS_OF}=${this.#stem}` });
    for (const secret of items) this.#known.set(secret.metadata.name, secret);
    return items;
  }

  /** Undefined for a user who neither has nor needs one. `ca` is needed only for a certificate. */
  plan({ name, document }: UserClaim, ca: ClientsCa | Problem | undefined): SecretChange | Problem | undefined {
    const present = this.get(name);
    const isOwn = present?.metadata.labels[USERS_OF] === this.#stem;
    const conflict = (message: string, nextStep: string, secret = name): Problem => ({
      type: 'CONFLICT',
      message: `the user ${name} ${message}`,
      nextStep,
      object: `secret/${secret}`,
    });
    if (!document || !secretKindOf(document)) return isOwn && !isTerminating(present) ? 'delete' : undefined;
    if (name === KEY_SECRET || RESERVED.test(name))
      return conflict("has a name that is kept for a Secret of pawl's own", 'Choose another');
    if (present && !isOwn)
      return conflict(
        `needs the Secret ${name}, which exists and which pawl did not make for it`,
        'Give the user another name, or remove that Secret. To keep its password, copy that to another Secret and name it in authentication.password',
      );
    if (present && isTerminating(present))
      return conflict('has a Secret that is being deleted', 'Remove its finalizers, and pawl makes a new one');

    const { authentication } = document.spec;
    if (authentication?.type !== 'scram-sha-512')
      return ca && 'signer' in ca
        ? planCertificate({ name, cluster: this.#stem, user: document }, present, ca, Date.now())
        : ca && { ...ca, message: `the user ${name} needs a certificate, and ${ca.message}` };
    const ref = authentication.password?.valueFrom.secretKeyRef;
    if (!ref) return planPassword(document, this.#stem, present);
    const source = this.get(ref.name);
    if (
      ref.name === KEY_SECRET ||
      ref.name === name ||
      RESERVED.test(ref.name) ||
      source?.metadata.labels['app.kubernetes.io/managed-by'] === 'pawl'
    )
      return conflict(`would get its password from ${ref.name}, a Secret of pawl's`, 'Name one of your own', ref.name);
    // A Secret made from a file usually ends with a line break that is no part of the value.
    const password = source && new Map(Object.entries(textsOf(source))).get(ref.key)?.replace(/\r?\n$/, '');
    if (password) return planPassword(document, this.#stem, present, password);
    const why = source ? `has no text in the key ${ref.key}` : 'does not exist';
    return {
      ...conflict(`gets its password from the Secret ${ref.name}, which ${why}`, 'Store it there', ref.name),
      type: 'NOT_FOUND',
    };
  }

  /** Each write fails if the Secret has changed since it was read, so a late attempt cannot replace a password. */
  async write(
    changes: readonly (readonly [string, SecretChange])[],
    guard: Pick<Guard, 'confirm'>,
  ): Promise<Map<string, Problem>> {
    const problems = new Map<string, Problem>();
    for (let at = 0; at < changes.length; at += AT_ONCE) {
      await guard.confirm();
      const writes = changes.slice(at, at + AT_ONCE).map(([name, change]) =>
        this.#write(name, change).catch((error: unknown) => {
          if (!hasStatus(error, 400, 403, 422) || / cannot \w+ resource /.test(messageOf(error))) throw error;
          // An admission policy may quote the Secret, so only the start of what it says is kept.
          const why = messageOf(error).replace(/[\w+/=-]{24,}/g, (word) => (word.includes(name) ? word : '[hidden]'));
          const message = `Kubernetes refuses the Secret of the user ${name}: ${why.slice(0, 300)}`;
          problems.set(name, {
            type: 'UNSUPPORTED',
            message,
            nextStep: 'Correct its template',
            object: `secret/${name}`,
          });
        }),
      );
      const failure = (await Promise.allSettled(writes)).find((each) => each.status === 'rejected');
      if (failure) throw failure.reason;
    }
    return problems;
  }

  async #write(name: string, change: SecretChange): Promise<void> {
    const [secrets, present] = [this.#resource(), this.get(name)];
    if (change === 'delete') {
      await secrets.delete(name, { preconditions: { uid: present?.metadata.uid } });
      this.#known.set(name, undefined);
      return;
    }
    const [data, options] = [await change.data(), { unmetered: true }];
    const stored = present
      ? secrets.update({ ...present, metadata: { ...present.metadata, ...change.metadata }, data }, options)
      : secrets.create({ metadata: { name, ...change.metadata }, data }, options);
    this.#known.set(name, await stored);
  }

  #resource() {
    return this.#place.kube.resource(Secret, this.#place.namespace);
  }
}

/** A copy of a user's Secret, or that of a deleted user, has the label too, and must get no certificate by that. */
export async function readCertified(site: Site) {
  const secrets = new UserSecrets(site, stemOf(site.target));
  const labelled = (await secrets.readAll()).filter((secret) => 'user.crt' in secret.data && !isTerminating(secret));
  // The ledger has a user before its Secret exists, so it is read afterwards.
  const { users } = await readEntities(site);
  const { own = [], stray = [] } = Object.groupBy(labelled, ({ metadata: { name } }) =>
    users.get(name)?.digest && users.get(name)?.secret === 'certificate' ? 'own' : 'stray',
  );
  return { secrets, own, stray: stray.map(({ metadata }) => metadata.name) };
}

/** Gives each user whose certificate is due, or of a CA that is being replaced, a new one. It needs no documents. */
export async function renewUsers(
  site: Site,
  ca: ClientsCa,
  guard: Pick<Guard, 'confirm'>,
): Promise<{ renewed: string[]; problems: Problem[]; warnings: string[]; stray: string[] }> {
  const { secrets, own, stray } = await readCertified(site);
  const plans = own.map((secret) => {
    const { name } = secret.metadata;
    return [name, planCertificate({ name, cluster: stemOf(site.target) }, secret, ca, Date.now())] as const;
  });
  const changes = plans.filter(([, { change }]) => change);
  const problems = await secrets.write(changes, guard);
  return {
    renewed: changes.flatMap(([name]) => (problems.has(name) ? [] : [name])),
    problems: [...problems.values()],
    stray,
    warnings: plans.flatMap(([, { warning }]) => warning ?? []),
  };
}
