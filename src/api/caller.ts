// One call's sender. The cluster that the call is about says who that is and what they may do.
import { createHash } from 'node:crypto';
import { KubeError } from '../clients/kube/rest.ts';
import { describeRight, type Reviews, type Right, type User } from '../clients/kube/reviews.ts';
import { PawlError } from '../operations/failure.ts';
import { Recent } from './recent.ts';

/** A token that is revoked goes on working for this long. */
const REVIEW_LASTS_MS = 5000;
const reviewed = new WeakMap<Reviews, Recent<{ readonly user: Promise<User | undefined>; readonly atMs: number }>>();

export interface Bearer {
  readonly token?: string;
  /** Filled in for the log, once the token has been accepted. */
  user?: string;
}

export class Caller {
  readonly #reviews: Reviews;
  readonly #user: User;
  readonly #answers = new Map<string, Promise<boolean>>();

  private constructor(reviews: Reviews, user: User) {
    this.#reviews = reviews;
    this.#user = user;
  }

  static async identify(reviews: Reviews, token: string, audience?: string): Promise<Caller> {
    const user = await userOf(reviews, token, audience).catch(cannotTell);
    if (!user) throw rejected(audience);
    return new Caller(reviews, user);
  }

  get user(): User {
    return this.#user;
  }

  get name(): string {
    return this.#user.username.slice(0, 200);
  }

  may(right: Right): Promise<boolean> {
    const key = JSON.stringify(right);
    const answer = this.#answers.get(key) ?? this.#reviews.may(right, this.#user).catch(cannotTell);
    this.#answers.set(key, answer);
    return answer;
  }

  async expect(right: Right): Promise<void> {
    if (await this.may(right)) return;
    throw new PawlError('FORBIDDEN', `${this.name} may not ${describeRight(right)}`, {
      nextStep: 'Ask for a Role that grants it',
    });
  }
}

/** What is remembered of a token, as the token itself must not be kept. */
export function digestOf(token: string): string {
  return createHash('sha256').update(token).digest('base64');
}

function userOf(reviews: Reviews, token: string, audience = ''): Promise<User | undefined> {
  const recent = reviewed.get(reviews) ?? new Recent();
  reviewed.set(reviews, recent);
  const key = `${digestOf(token)} ${audience}`;
  const earlier = recent.get(key);
  if (earlier && performance.now() - earlier.atMs < REVIEW_LASTS_MS) return earlier.user;
  const user = reviews.userOf(token, audience || undefined);
  user.catch(() => recent.delete(key));
  return recent.set(key, { user, atMs: performance.now() }).user;
}

/** The same for every cause, so that it tells a stranger nothing about the token. */
function rejected(audience: string | undefined): PawlError {
  const create = `kubectl create token ACCOUNT${audience ? ` --audience ${audience}` : ''}`;
  return new PawlError('UNAUTHENTICATED', "the call's cluster does not accept its token", {
    nextStep: `Send a current one of that cluster, as from "${create}"`,
  });
}

export function noToken(): PawlError {
  return new PawlError('UNAUTHENTICATED', 'the call has no token', {
    nextStep: 'Set PAWL_TOKEN or PAWL_TOKEN_FILE, or send the header "authorization: Bearer TOKEN"',
  });
}

function cannotTell(error: unknown): never {
  if (!(error instanceof KubeError)) throw error;
  throw new PawlError('UNREACHABLE', `the server cannot check the caller: ${error.message}`, {
    nextStep: 'Check the cluster, and that the server may create tokenreviews and subjectaccessreviews',
  });
}
