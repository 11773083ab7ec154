// HTTP for a registry: trust, proxies, redirects and retries.
import { X509Certificate } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, getCACertificates, type SecureContext } from 'node:tls';
import { Agent, type Dispatcher, ProxyAgent, request } from 'undici';
import { describeNetworkError } from '../network-error.ts';
import { RegistryError } from './error.ts';
import { proxyFor } from './proxy.ts';

export interface Trust {
  readonly skipTlsVerify: boolean;
  /** PEM certificates to trust beside the usual ones. */
  readonly ca?: string;
}

export interface Message {
  readonly accept?: string;
  readonly authorization?: string;
  /** Makes it a POST. */
  readonly form?: URLSearchParams;
}

export interface Answer {
  /** Where the redirects ended. */
  readonly url: URL;
  readonly status: number;
  /** Empty unless the status is 200. */
  readonly body: AsyncIterable<Buffer> | readonly Buffer[];
  header(name: string): string;
}

const TRIES = 4;
const MAX_PAUSE_MS = 10_000;
const MAX_REDIRECTS = 10;
const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 15_000;
const TRANSFER_TIMEOUT_MS = 300_000;

export class Transport {
  readonly #registry: string;
  readonly #trust: Trust;
  readonly #dispatchers = new Map<string, Dispatcher>();

  constructor(registry: string, trust: Trust) {
    this.#registry = registry;
    this.#trust = trust;
  }

  /** Throws unless the last answer is one that trying again would not change. */
  async send(url: URL, message: Message): Promise<Answer> {
    for (let tries = 1; ; tries++) {
      const answer = await this.#follow(url, message);
      if (answer.status !== 429 && answer.status < 500) return answer;
      if (tries === TRIES) throw this.unreachable(answer.url, `HTTP status ${answer.status}, ${TRIES} times`);
      const asked = answer.header('retry-after');
      const askedMs = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
      await sleep(askedMs >= 0 ? Math.min(askedMs, MAX_PAUSE_MS) : 200 * 2 ** tries);
    }
  }

  /** Names hosts only: the address of a blob in storage carries a signature, and a proxy's a password. */
  unreachable(url: URL, reason: string): RegistryError {
    const proxy = proxyFor(url);
    const route = `${url.host === this.#registry ? '' : ` at ${url.host}`}${proxy ? ` through the proxy ${proxy.host}` : ''}`;
    return new RegistryError('unreachable', `cannot pull from the registry ${this.#registry}${route}: ${reason}`);
  }

  async close(): Promise<void> {
    await Promise.all(this.#dispatchers.values().map((dispatcher) => dispatcher.destroy()));
  }

  async #follow(first: URL, message: Message): Promise<Answer> {
    for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      // A login is only for the origin that it was meant for.
      const answer = await this.#once(url, url.origin === first.origin ? message : { accept: message.accept });
      const location = answer.status >= 300 && answer.status < 400 && answer.header('location');
      const next = location && URL.parse(location, url.href);
      if (!next) return answer;
      url = next;
    }
    throw this.unreachable(first, 'too many redirects');
  }

  async #once(url: URL, { accept = '*/*', authorization, form }: Message): Promise<Answer> {
    const fail = (error: unknown) => this.unreachable(url, describeNetworkError(error));
    const { statusCode, headers, body } = await request(url, {
      method: form ? 'POST' : 'GET',
      body: form?.toString(),
      headers: {
        'user-agent': 'pawl',
        accept,
        authorization,
        'content-type': form && 'application/x-www-form-urlencoded',
      },
      dispatcher: this.#dispatcherFor(url),
      headersTimeout: SILENCE_TIMEOUT_MS,
      bodyTimeout: SILENCE_TIMEOUT_MS,
      signal: AbortSignal.timeout(TRANSFER_TIMEOUT_MS),
    }).catch((error: unknown) => {
      throw fail(error);
    });
    async function* chunks(): AsyncGenerator<Buffer> {
      try {
        yield* body as AsyncIterable<Buffer>;
      } catch (error) {
        throw fail(error);
      }
    }
    if (statusCode !== 200) await body.dump().catch(() => undefined);
    return {
      url,
      status: statusCode,
      body: statusCode === 200 ? chunks() : [],
      header: (name) => [headers[name] ?? []].flat().join(', '),
    };
  }

  #dispatcherFor(url: URL): Dispatcher {
    const known = this.#dispatchers.get(url.origin);
    if (known) return known;
    const proxy = proxyFor(url);
    const usesTls = url.protocol === 'https:' || proxy?.protocol === 'https:';
    const connect = {
      rejectUnauthorized: !this.#trust.skipTlsVerify,
      secureContext: usesTls ? contextTrusting(this.#trust.ca) : undefined,
      timeout: CONNECT_TIMEOUT_MS,
      allowH2: false,
    };
    // With proxyTls, undici would speak TLS to a SOCKS proxy too.
    const proxyTls = proxy?.protocol === 'socks5:' ? undefined : connect;
    const dispatcher = proxy
      ? new ProxyAgent({ uri: proxy.href, requestTls: connect, proxyTls })
      : new Agent({ connect });
    this.#dispatchers.set(url.origin, dispatcher);
    return dispatcher;
  }
}

let usualContext: SecureContext | undefined;

/** Node alone ignores the system's certificates and SSL_CERT_FILE, which other registry clients trust. */
function contextTrusting(ca: string | undefined): SecureContext {
  const create = (extra: string[]) =>
    createSecureContext({
      ca: [...new Set([...getCACertificates('default'), ...getCACertificates('system'), ...extra])],
    });
  if (ca === undefined) return (usualContext ??= create([]));
  try {
    // OpenSSL would skip what it cannot read, and the registry would get the blame.
    new X509Certificate(ca);
  } catch {
    throw new RegistryError(
      'denied',
      'the CA secret holds no PEM certificate',
      'Put the certificate of the CA in cert.pem',
    );
  }
  return create([ca]);
}

/** Undefined if there is more than `maxBytes`. */
export async function readAll({ body }: Answer, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
