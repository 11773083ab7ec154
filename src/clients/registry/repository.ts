import { createHash } from 'node:crypto';
import { type Dispatcher, EnvHttpProxyAgent, fetch, type Response } from 'undici';
import * as z from 'zod';
import { describeNetworkError } from '../network-error.ts';
import { findLogin } from './credentials.ts';
import { RegistryError } from './error.ts';
import type { Reference } from './reference.ts';

export interface Access {
  readonly useHttp: boolean;
  readonly skipTlsVerify: boolean;
}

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
  readonly #useHttp: boolean;
  readonly #dispatcher: Dispatcher;
  #authorization?: string;

  constructor(reference: Reference, { useHttp, skipTlsVerify }: Access) {
    const host = reference.registry === 'docker.io' ? 'registry-1.docker.io' : reference.registry;
    const tls = { rejectUnauthorized: !skipTlsVerify };
    this.#reference = reference;
    this.#useHttp = useHttp;
    this.#base = `${useHttp ? 'http' : 'https'}://${host}/v2/${reference.repository}`;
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
    const response = await this.#authorized(`${this.#base}/${kind}/${version}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of response.body ?? []) {
        const bytes = chunk as Uint8Array;
        size += bytes.length;
        if (size > maxBytes) break;
        chunks.push(bytes);
      }
    } catch (error) {
      throw this.#unreachable(describeNetworkError(error));
    }
    if (size > maxBytes) throw new RegistryError('malformed', `${version} is larger than ${maxBytes} bytes`);

    const bytes = Buffer.concat(chunks);
    const algorithm = version.startsWith('sha512:') ? 'sha512' : 'sha256';
    const digest = `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
    if (version.includes(':') && digest !== version) {
      throw new RegistryError('malformed', `the registry sent content for ${version} that does not match that digest`);
    }
    return { bytes, digest };
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #authorized(url: string): Promise<Response> {
    const response = await this.#get(url, this.#authorization);
    const challenge = response.headers.get('www-authenticate');
    if (response.status !== 401 || !challenge) return this.#expectOk(response);
    await response.body?.cancel();
    this.#authorization = await this.#answer(challenge);
    return this.#expectOk(await this.#get(url, this.#authorization));
  }

  async #answer(challenge: string): Promise<string | undefined> {
    const login = await findLogin(this.#reference.registry);
    const basic = login && `Basic ${login}`;
    if (!/^bearer /i.test(challenge)) return basic;

    const parameter = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
    const url = URL.parse(parameter('realm') ?? '');
    if (!url || (url.protocol !== 'https:' && !this.#useHttp)) {
      throw new RegistryError('denied', `the registry ${this.#reference.registry} names no HTTPS address to log in at`);
    }
    url.searchParams.set('scope', `repository:${this.#reference.repository}:pull`);
    const service = parameter('service');
    if (service) url.searchParams.set('service', service);
    const response = this.#expectOk(await this.#get(url.href, basic));
    const { token, access_token } = Token.safeParse(await response.json().catch(() => ({}))).data ?? {};
    return `Bearer ${token ?? access_token ?? ''}`;
  }

  /** fetch follows redirects to blob storage, and leaves the Authorization header behind when the origin changes. */
  #get(url: string, authorization: string | undefined): Promise<Response> {
    const headers = {
      'user-agent': 'pawl',
      accept: `${MANIFEST_TYPES}, */*`,
      ...(authorization ? { authorization } : {}),
    };
    return fetch(url, { headers, dispatcher: this.#dispatcher }).catch((error: unknown) => {
      throw this.#unreachable(describeNetworkError(error));
    });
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
