// Asking the API server who someone is, and what they may do.
import * as z from 'zod';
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

export class Reviews {
  readonly #rest: RestClient;

  constructor(rest: RestClient) {
    this.#rest = rest;
  }

  /** Undefined for a token that the cluster does not accept. */
  async userOf(token: string, audience?: string): Promise<User | undefined> {
    const body = { spec: { token, audiences: audience && [audience] } };
    const answer = await this.#rest.json({ method: 'POST', path: '/apis/authentication.k8s.io/v1/tokenreviews', body });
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
    const answer = await this.#rest.json({
      method: 'POST',
      path: `/apis/authorization.k8s.io/v1/${user ? '' : 'self'}subjectaccessreviews`,
      body: { spec: { resourceAttributes: { ...right, resource, subresource }, user: username, ...rest } },
    });
    return z.object({ status: z.object({ allowed: z.boolean() }) }).parse(answer).status.allowed;
  }
}
