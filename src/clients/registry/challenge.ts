// Turns a registry's WWW-Authenticate header and a login into an Authorization header.
import * as z from 'zod';
import type { Login } from './credentials.ts';
import { RegistryError } from './error.ts';
import type { Reference } from './reference.ts';
import { type Answer, readAll, type Transport } from './transport.ts';

const MAX_TOKEN_BYTES = 1 << 20;
const Tokens = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

/** Undefined if the login is refused, or one is needed and there is none. */
export async function answerChallenge(
  transport: Transport,
  { registry, repository }: Reference,
  refusal: Answer,
  login: Login | undefined,
): Promise<string | undefined> {
  const basic =
    login && 'password' in login
      ? `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`
      : undefined;
  const [, parameters] = /(?:^|,)\s*bearer\s+(.*)/i.exec(refusal.header('www-authenticate')) ?? [];
  if (parameters === undefined) return basic;

  const parameter = (name: string) => {
    const [, quoted, bare] = new RegExp(`(?:^|,)\\s*${name}=(?:"([^"]*)"|([^,\\s]*))`, 'i').exec(parameters) ?? [];
    return quoted ?? bare ?? '';
  };
  const url = URL.parse(parameter('realm'));
  if (!url || (url.protocol !== 'https:' && url.protocol !== refusal.url.protocol)) {
    throw new RegistryError(
      'denied',
      `the registry ${registry} names no HTTPS address to log in at`,
      "Correct the realm in the registry's settings",
    );
  }
  const form =
    login && 'refreshToken' in login
      ? new URLSearchParams({ grant_type: 'refresh_token', refresh_token: login.refreshToken, client_id: 'pawl' })
      : undefined;
  const query = form ?? url.searchParams;
  query.set('scope', `repository:${repository}:pull`);
  if (parameter('service')) query.set('service', parameter('service'));

  const answer = await transport.send(url, { authorization: basic, form });
  // OAuth refuses an expired identity token with 400.
  if ([400, 401, 403].includes(answer.status)) return undefined;
  const token = tokenIn(await readAll(answer, MAX_TOKEN_BYTES));
  if (token) return `Bearer ${token}`;
  throw transport.unreachable(answer.url, `its login service gave no token (HTTP status ${answer.status})`);
}

function tokenIn(body: Buffer | undefined): string | undefined {
  try {
    const { token, access_token } = Tokens.parse(JSON.parse(String(body)));
    return token || access_token || undefined;
  } catch {
    return undefined;
  }
}
