import { pbkdf2, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import {
  type Acl as LibraryAcl,
  alterClientQuotasV1,
  alterUserScramCredentialsV0,
  createAclsV3,
  deleteAclsV3,
  describeAclsV3,
  describeClientQuotasV1,
  describeUserScramCredentialsV0,
} from '@platformatic/kafka';
import type { Acl, Refusal, ScramCredential } from './answers.ts';
import { BATCH_TIMEOUT_MS, inBatches, nameOfError, refusalOf } from './batches.ts';
import { KafkaError } from './error.ts';
import type { Wire } from './wire.ts';

const ANY = 1;
const ANY_NAME = 2;
const SHA_512 = 2;

type Named<T> = T & { readonly user: string };

/** Brokers only. Each change returns Kafka's refusals by its `user`. */
export class Users {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** Undefined if the broker has no authorizer. */
  async acls(): Promise<Acl[] | undefined> {
    const all = { resourceType: ANY, resourcePatternType: ANY, operation: ANY, permissionType: ANY } as const;
    const filter = { ...all, resourceName: null, principal: null, host: null };
    const answer = await this.#wire.ask((c) => describeAclsV3.api.async(c, filter), BATCH_TIMEOUT_MS);
    if (nameOfError(answer) === 'SECURITY_DISABLED') return undefined;
    expectRead(answer, 'ACLs');
    return answer.resources.flatMap(({ acls, ...resource }) => acls.map((acl) => ({ ...resource, ...acl })));
  }

  /** By the user's name in Kafka, and then by the quota's. Those that also name a client id are left out. */
  async quotas(): Promise<Map<string, Map<string, number>>> {
    const users = [{ entityType: 'user', matchType: ANY_NAME } as const];
    const answer = await this.#wire.ask((c) => describeClientQuotasV1.api.async(c, users, true), BATCH_TIMEOUT_MS);
    expectRead(answer, 'quotas');
    return new Map(
      (answer.entries ?? []).map(({ entity, values }) => [
        entity[0]?.entityName ?? '',
        new Map(values.map(({ key, value }) => [key, value])),
      ]),
    );
  }

  async credentials(): Promise<Map<string, ScramCredential[]>> {
    const answer = await this.#wire.ask((c) => describeUserScramCredentialsV0.api.async(c, null), BATCH_TIMEOUT_MS);
    expectRead(answer, 'SCRAM credentials');
    return new Map(
      answer.results.map(({ user, credentialInfos }) => [
        user,
        credentialInfos.map(({ mechanism, iterations }) => ({ isSha512: mechanism === SHA_512, iterations })),
      ]),
    );
  }

  addAcls(acls: readonly Named<{ acl: Acl }>[]): Promise<Map<string, Refusal>> {
    return inBatches(acls, one, async (batch) => {
      const creations = batch.map(({ acl }) => acl as LibraryAcl);
      const { results } = await this.#wire.ask((c) => createAclsV3.api.async(c, creations), BATCH_TIMEOUT_MS);
      return batch.map(({ user }, index) => [user, refusalOf(results[index])]);
    });
  }

  /** A filter that gives every field matches just that ACL. Kafka compares each filter with all ACLs, so batches are small. */
  removeAcls(acls: readonly Named<{ acl: Acl }>[]): Promise<Map<string, Refusal>> {
    return inBatches(
      acls,
      () => 10,
      async (batch) => {
        const filters = batch.map(({ acl }) => acl as LibraryAcl);
        const { filterResults } = await this.#wire.ask((c) => deleteAclsV3.api.async(c, filters), BATCH_TIMEOUT_MS);
        return batch.map(({ user }, index) => [user, refusalOf(filterResults[index])]);
      },
    );
  }

  /** Sets quotas, and removes those without a value. `entity` is the user's name in Kafka. */
  alterQuotas(
    users: readonly Named<{ entity: string; changes: readonly { name: string; value?: string }[] }>[],
  ): Promise<Map<string, Refusal>> {
    return inBatches(
      users,
      ({ changes }) => changes.length,
      async (batch) => {
        const entries = batch.map(({ entity, changes }) => ({
          entities: [{ entityType: 'user' as const, entityName: entity }],
          ops: changes.map(({ name, value }) => ({
            key: name as alterClientQuotasV1.ClientQuotaKey,
            ...(value === undefined ? { remove: true as const } : { value: Number(value), remove: false as const }),
          })),
        }));
        const answer = await this.#wire.ask((c) => alterClientQuotasV1.api.async(c, entries, false), BATCH_TIMEOUT_MS);
        const byName = new Map(answer.entries.map((each) => [each.entity[0]?.entityName, each]));
        return batch.map(({ user, entity }) => [user, refusalOf(byName.get(entity))]);
      },
    );
  }

  /** Kafka gets the password only salted and hashed. */
  setPasswords(users: readonly Named<{ password: string; iterations: number }>[]): Promise<Map<string, Refusal>> {
    return inBatches(users, one, async (batch) => {
      const upsertions = batch.map(async ({ user: name, password, iterations }) => {
        const salt = randomBytes(24);
        const saltedPassword = await promisify(pbkdf2)(password, salt, iterations, 64, 'sha512');
        return { name, mechanism: SHA_512, iterations, salt, saltedPassword };
      });
      return this.#alterCredentials([], await Promise.all(upsertions));
    });
  }

  removePasswords(users: readonly Named<object>[]): Promise<Map<string, Refusal>> {
    return inBatches(users, one, (batch) =>
      this.#alterCredentials(
        batch.map(({ user: name }) => ({ name, mechanism: SHA_512 })),
        [],
      ),
    );
  }

  async #alterCredentials(...changes: alterUserScramCredentialsV0.AlterUserScramCredentialsRequest) {
    const { results } = await this.#wire.ask(
      (c) => alterUserScramCredentialsV0.api.async(c, ...changes),
      BATCH_TIMEOUT_MS,
    );
    return results.map((each) => [each.user, refusalOf(each, 'RESOURCE_NOT_FOUND')] as const);
  }
}

function one(): number {
  return 1;
}

function expectRead(answer: { errorCode: number }, what: string): void {
  const refusal = refusalOf(answer);
  if (!refusal) return;
  const problem = refusal.error === 'CLUSTER_AUTHORIZATION_FAILED' ? 'denied' : 'rejected';
  throw new KafkaError(problem, `Kafka does not tell its ${what}: ${refusal.error}`);
}
