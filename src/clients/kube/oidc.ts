// The oidc auth-provider. Its tokens live in the kubeconfig, which kubectl and other processes refresh too.
import { type Dispatcher, request } from 'undici';
import * as z from 'zod';
import { describeNetworkError } from '../network-error.ts';
import { proxyFor } from '../proxy.ts';
import { basic, bearer, type Credential, CredentialError, readPem } from './credential.ts';
import { createDispatcher } from './dispatcher.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import { KubeconfigError, readKubeconfig, saveAuthProviderConfig, userIn } from './kubeconfig-file.ts';

type Config = Readonly<Partial<Record<string, string>>>;
type Entry = Kubeconfig['userEntry'];

const Claims = z.object({ exp: z.coerce.number() });
const field = z.string().catch('');
const Answer = z.object({ token_endpoint: field, id_token: field, refresh_token: field, error: field });
const OAUTH_ERROR = /^(invalid_(request|client|grant|scope)|unauthorized_client|unsupported_grant_type)$/;
const EXPIRY_MARGIN_MS = 10_000;
/** A new login in the kubeconfig is noticed within this time. */
const READ_AGAIN_AFTER_MS = 60_000;
const TIMEOUT_MS = 15_000;

/** The tokens that could not be saved, by the file and the refresh token that it still has. */
const unsaved = new Map<string, Config>();

/** The caller must not run this twice at once for a user, since a refresh token may work only once. */
export async function obtainIdToken(entry: Entry, loaded: Config, rejected?: Credential): Promise<Credential> {
  const saved = readConfig(entry, loaded);
  const key = `${entry.path}\n${saved['refresh-token']}`;
  const config = { ...saved, ...unsaved.get(key) };
  const usable = ({ 'id-token': token }: Config) => {
    const credential = token ? credentialOf(token) : undefined;
    const isGood = Date.now() < (credential?.expiresAtMs ?? 0) && credential?.authorization !== rejected?.authorization;
    return isGood ? credential : undefined;
  };
  const present = usable(saved) ?? usable(config);
  if (present) return present;

  let tokens: Config;
  try {
    tokens = await refresh(config);
  } catch (error) {
    // Another process may have spent the refresh token, and saved what it got.
    const theirs = usable(readConfig(entry, loaded));
    if (theirs) return theirs;
    throw error;
  }
  try {
    await saveAuthProviderConfig(entry.path, entry.name, tokens);
    unsaved.delete(key);
  } catch (error) {
    if (!unsaved.has(key)) {
      const cause = describeNetworkError(error);
      process.emitWarning(
        `new OIDC tokens cannot be saved in ${entry.path}, so kubectl may need a new login: ${cause}`,
      );
    }
    unsaved.set(key, tokens);
  }
  if (!tokens['id-token'])
    throw new CredentialError('the OIDC issuer gave no id_token; log in with the scope "openid"');
  return credentialOf(tokens['id-token']);
}

/** What the file has now, unless it cannot be read or the user now belongs to another issuer or client. */
function readConfig({ path, name }: Entry, loaded: Config): Config {
  try {
    const config = userIn([readKubeconfig(path)], name).user['auth-provider']?.config;
    return config && ['idp-issuer-url', 'client-id'].every((key) => config[key] === loaded[key]) ? config : loaded;
  } catch (error) {
    if (error instanceof KubeconfigError) return loaded;
    throw error;
  }
}

function credentialOf(token: string): Credential {
  let expiresAtMs = Date.now() + READ_AGAIN_AFTER_MS;
  try {
    const { exp } = Claims.parse(JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()));
    expiresAtMs = Math.min(expiresAtMs, exp * 1000 - EXPIRY_MARGIN_MS);
  } catch {
    // A token that shows no expiry is left for the API server to judge.
  }
  return { authorization: bearer(token), expiresAtMs };
}

async function refresh(config: Config): Promise<Config> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id = '', 'client-secret': secret = '' } = config;
  const refreshToken = config['refresh-token'];
  if (!refreshToken)
    throw new CredentialError('the OIDC id-token is no longer valid, and there is no refresh-token; log in again');
  const discovery = URL.parse(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
  if (!discovery || !id) throw new CredentialError('the oidc auth-provider needs an idp-issuer-url and a client-id');
  const ca = readPem(config, 'idp-certificate-authority');
  const endpoint = URL.parse((await ask(discovery, ca)).token_endpoint);
  if (!endpoint || (endpoint.protocol !== 'https:' && endpoint.protocol !== discovery.protocol))
    throw new CredentialError(`the OIDC issuer at ${discovery.host} names no token endpoint that can be used`);

  const form = { grant_type: 'refresh_token', refresh_token: refreshToken };
  // Issuers take the client's secret either in the header or in the form, and client-go tries them in this order.
  let answer = await ask(endpoint, ca, form, basic(encodeURIComponent(id), encodeURIComponent(secret)));
  if (answer.status !== 200)
    answer = await ask(endpoint, ca, { ...form, client_id: id, ...(secret && { client_secret: secret }) });
  if (answer.status !== 200) {
    const cause = OAUTH_ERROR.test(answer.error) ? answer.error : `HTTP status ${answer.status}`;
    throw new CredentialError(`the OIDC issuer at ${endpoint.host} refuses the refresh-token (${cause}); log in again`);
  }
  return { 'id-token': answer.id_token, 'refresh-token': answer.refresh_token || refreshToken };
}

async function ask(
  url: URL,
  ca: string | undefined,
  form?: Record<string, string>,
  authorization?: string,
): Promise<z.output<typeof Answer> & { status: number }> {
  let dispatcher: Dispatcher | undefined;
  try {
    dispatcher = createDispatcher(url, { ca, proxy: proxyFor(url) });
    const { statusCode: status, body } = await request(url, {
      method: form ? 'POST' : 'GET',
      body: form && new URLSearchParams(form).toString(),
      headers: {
        'user-agent': 'pawl',
        accept: 'application/json',
        authorization,
        'content-type': form && 'application/x-www-form-urlencoded',
      },
      dispatcher,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (status === 429 || status >= 500) throw new Error(`HTTP status ${status}`);
    const fields = await body.json().catch(() => undefined);
    return { ...(Answer.safeParse(fields).data ?? Answer.parse({})), status };
  } catch (error) {
    const cause = describeNetworkError(error);
    throw new CredentialError(`the OIDC issuer at ${url.host} does not answer: ${cause}`, { isTransient: true });
  } finally {
    await dispatcher?.destroy();
  }
}
