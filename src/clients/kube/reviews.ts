// Asking the API server who someone is, and what they may do.
import * as z from 'zod';
import { RateLimit } from './rate-limit.ts';
import type { RestClient } from './rest.ts';

const User = z.object({
  username: z.string(),
  uid: z.string().optional(),
  groups: z.array(z.string()).optional(),
  extra: z.record(z.string(), z.array(z.string())).optional(),
});
export type User = z.output<typeof User>;

export interface Right {
  readonly namespace: string;
  readonly verb: string;
  readonly group: string;
  /** It may name a subresource, as in "pods/log". */
  readonly resource: string;
  readonly name?: string;
}

/** Such as "get secrets login in namespace streaming". */
export function describeRight({ verb, resource, group, name, namespace }: Right): string {
  const what = [resource, group && `of the API group ${group}`, name].filter(Boolean).join(' ');
  return `${verb} ${what} in namespace ${namespace}`;
}

/** Reviews of callers stay outside the client's rate limit, so that no caller can slow the operations down. */
export class Reviews {
  readonly #rest: RestClient;
  readonly #limit = new RateLimit(50, 100);
  /** By user name. */
  readonly #lastInLine = new Map<string, Promise<void>>();

  constructor(rest: RestClient) {
    this.#rest = rest;
  }

  /** Undefined for a token that the cluster does not accept. The caller must limit how often it asks. */
  async userOf(token: string, audience?: string): Promise<User | undefined> {
    const body = { spec: { token, audiences: audience && [audience] } };
    const path = '/apis/authentication.k8s.io/v1/tokenreviews';
    const answer = await this.#rest.json({ method: 'POST', path, body, unmetered: true });
    const Accepted = z.object({
      authenticated: z.literal(true),
      user: User,
      audiences: z.array(z.string()).default([]),
    });
    const status = z.object({ status: Accepted }).safeParse(answer).data?.status;
    // An authenticator that knows nothing of audiences accepts a token for any.
    return !audience || status?.audiences.includes(audience) ? status?.user : undefined;
  }

  /** Without a user, for this client's own credentials. */
  async may({ resource: path, ...right }: Right, user?: User): Promise<boolean> {
    const [resource, subresource] = path.split('/');
    const { username, ...rest } = user ?? {};
    if (user) await this.#turnOf(user.username);
    const answer = await this.#rest.json({
      method: 'POST',
      path: `/apis/authorization.k8s.io/v1/${user ? '' : 'self'}subjectaccessreviews`,
      body: { spec: { resourceAttributes: { ...right, resource, subresource }, user: username, ...rest } },
      unmetered: user !== undefined,
    });
    return z.object({ status: z.object({ allowed: z.boolean() }) }).parse(answer).status.allowed;
  }

  /** A long list needs hundreds of reviews. They queue one at a time, so that other users' get in between. */
  async #turnOf(username: string): Promise<void> {
    const turn = (this.#lastInLine.get(username) ?? Promise.resolve()).then(() => this.#limit.take());
    this.#lastInLine.set(username, turn);
    await turn;
    if (this.#lastInLine.get(username) === turn) this.#lastInLine.delete(username);
  }
}
