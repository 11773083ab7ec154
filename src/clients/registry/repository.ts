import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, getCACertificates, type SecureContext } from 'node:tls';
import { type Dispatcher, EnvHttpProxyAgent, fetch, type Response } from 'undici';
import * as z from 'zod';
import { describeNetworkError } from '../network-error.ts';
import { findLogin } from './credentials.ts';
import { RegistryError } from './error.ts';
import type { Reference } from './reference.ts';

export interface Access {
  readonly useHttp: boolean;
  readonly skipTlsVerify: boolean;
  /** The text of a Docker config that is tried before the worker's own. */
  readonly dockerConfig?: string;
  /** PEM certificates to trust beside the usual ones. */
  readonly ca?: string;
}

const TRIES = 4;
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');
const Token = z.object({ token: z.string().optional(), access_token: z.string().optional() });

/** Reads from one repository of an OCI registry. Close it when done. */
export class Repository {
  readonly #reference: Reference;
  readonly #base: string;
  readonly #access: Access;
  readonly #dispatcher: Dispatcher;
  #authorization?: string;

  constructor(reference: Reference, access: Access) {
    const host = reference.registry === 'docker.io' ? 'registry-1.docker.io' : reference.registry;
    const tls = { rejectUnauthorized: !access.skipTlsVerify, secureContext: trust(access.ca) };
    this.#reference = reference;
    this.#access = access;
    this.#base = `${access.useHttp ? 'http' : 'https'}://${host}/v2/${reference.repository}`;
    this.#dispatcher = new EnvHttpProxyAgent({
      connect: { ...tls, timeout: 5000 },
      requestTls: tls,
      headersTimeout: 15_000,
      bodyTimeout: 15_000,
    });
  }

  /** Fetches by tag or digest. What is fetched by digest is checked against it. */
  async read(
    kind: 'manifests' | 'blobs',
    version: string,
    maxBytes: number,
  ): Promise<{ bytes: Buffer; digest: string }> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of this.stream(kind, version)) {
      size += chunk.length;
      if (size > maxBytes)
        throw new RegistryError(
          'malformed',
          `${version} is too large: the limit is ${Math.ceil(maxBytes / 2 ** 20)} MiB`,
        );
      chunks.push(chunk);
    }

    const bytes = Buffer.concat(chunks);
    const algorithm = version.startsWith('sha512:') ? 'sha512' : 'sha256';
    const digest = `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
    if (version.includes(':') && digest !== version) {
      throw new RegistryError('malformed', `the registry sent content for ${version} that does not match that digest`);
    }
    return { bytes, digest };
  }

  /** Not checked against the digest, so that a reader may stop early. */
  async *stream(kind: 'manifests' | 'blobs', version: string): AsyncGenerator<Uint8Array> {
    const { body } = await this.#authorized(`${this.#base}/${kind}/${version}`);
    try {
      yield* (body ?? []) as AsyncIterable<Uint8Array>;
    } catch (error) {
      throw this.#unreachable(describeNetworkError(error));
    }
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #authorized(url: string): Promise<Response> {
    const response = await this.#send(url, { authorization: this.#authorization });
    const challenge = response.headers.get('www-authenticate');
    if (response.status !== 401 || !challenge) return this.#expectOk(response);
    await response.body?.cancel();
    this.#authorization = await this.#answer(challenge);
    return this.#expectOk(await this.#send(url, { authorization: this.#authorization }));
  }

  async #answer(challenge: string): Promise<string | undefined> {
    const login = await findLogin(this.#reference, this.#access.dockerConfig);
    const basic =
      login && 'password' in login
        ? `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`
        : undefined;
    if (!/^bearer /i.test(challenge)) return basic;

    const parameter = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
    const url = URL.parse(parameter('realm') ?? '');
    if (!url || (url.protocol !== 'https:' && !this.#access.useHttp)) {
      throw new RegistryError('denied', `the registry ${this.#reference.registry} names no HTTPS address to log in at`);
    }
    const query = { scope: `repository:${this.#reference.repository}:pull`, service: parameter('service') ?? '' };
    let form: URLSearchParams | undefined;
    if (login && 'refreshToken' in login) {
      form = new URLSearchParams({
        ...query,
        grant_type: 'refresh_token',
        refresh_token: login.refreshToken,
        client_id: 'pawl',
      });
    } else for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const response = this.#expectOk(await this.#send(url.href, { authorization: basic, form }));
    const { token, access_token } = Token.safeParse(await response.json().catch(() => ({}))).data ?? {};
    return `Bearer ${token ?? access_token ?? ''}`;
  }

  /** fetch follows redirects to blob storage, and leaves the Authorization header behind when the origin changes. */
  async #send(
    url: string,
    { authorization, form }: { authorization?: string; form?: URLSearchParams },
  ): Promise<Response> {
    const headers = { 'user-agent': 'pawl', accept: `${MANIFEST_TYPES}, */*`, ...(authorization && { authorization }) };
    for (let tries = 1; ; tries++) {
      const response = await fetch(url, {
        method: form ? 'POST' : 'GET',
        body: form,
        headers,
        dispatcher: this.#dispatcher,
      }).catch((error: unknown) => {
        throw this.#unreachable(describeNetworkError(error));
      });
      if ((response.status !== 429 && response.status < 500) || tries === TRIES) return response;
      await response.body?.cancel();
      await sleep(Math.min(Number(response.headers.get('retry-after')) * 1000 || 200 * 2 ** tries, 10_000));
    }
  }

  #expectOk(response: Response): Response {
    if (response.ok) return response;
    const { registry, repository, version } = this.#reference;
    if (response.status === 401 || response.status === 403) {
      throw new RegistryError(
        'denied',
        `the registry ${registry} denies access to ${repository}, or has no such repository`,
      );
    }
    if (response.status === 404) {
      throw new RegistryError(
        'missing',
        `the registry ${registry} has no image ${repository}${version.includes(':') ? '@' : ':'}${version}`,
      );
    }
    throw this.#unreachable(`HTTP status ${response.status}`);
  }

  #unreachable(reason: string): RegistryError {
    return new RegistryError('unreachable', `cannot pull from the registry ${this.#reference.registry}: ${reason}`);
  }
}

let usualTrust: SecureContext | undefined;

/** Node alone ignores the system's certificates and SSL_CERT_FILE, which other registry clients trust. */
function trust(ca: string | undefined): SecureContext {
  const create = () =>
    createSecureContext({
      ca: [...new Set([...getCACertificates('default'), ...getCACertificates('system')]), ...(ca ? [ca] : [])],
    });
  return ca ? create() : (usualTrust ??= create());
}
