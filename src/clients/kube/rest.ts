import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { describeNetworkError } from '../network-error.ts';
import { Authenticator } from './authenticator.ts';
import { type Credential, CredentialError, readPem } from './credential.ts';
import { createDispatcher } from './dispatcher.ts';
import { type Answer, exchange } from './exchange.ts';
import { impersonationHeaders } from './impersonation.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import { RateLimit } from './rate-limit.ts';

export class KubeError extends Error {
  /** The HTTP status, or 0 if no answer came. A write that got no answer may still take effect. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Undefined if pawl lacks the right. */
export function ifAllowed<T>(asking: Promise<T>): Promise<T | undefined> {
  return asking.catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
}

export interface RestRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  /** Runs after every delay on our side, just before the request leaves. It may throw to stop it. */
  readonly beforeSend?: () => void;
  /** Passes the rate limit. Only for what a timer or another limit bounds. */
  readonly unmetered?: boolean;
  /** An integer in the answer that a number cannot hold is kept as its digits. */
  readonly isExact?: boolean;
}

export interface RestOptions {
  readonly requestsPerSecond: number;
  readonly burst: number;
  /** How long the server may be silent. An answer that keeps coming may take any time. */
  readonly readTimeoutMs: number;
  readonly writeTimeoutMs: number;
  readonly execTimeoutMs: number;
}

/** What a request needs to reach the API server as the kubeconfig's user. */
export interface Route {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly dispatcher: Dispatcher;
}

const THROTTLED_TRIES = 4;

/** Sends raw JSON, so that no field is dropped, over pooled connections. */
export class RestClient {
  readonly server: string;
  readonly limit: RateLimit;
  readonly #config: Kubeconfig;
  readonly #options: RestOptions;
  readonly #authenticator: Authenticator;
  readonly #headers: Route['headers'];
  /** By whether they may use HTTP/2. */
  readonly #pools = new Map<boolean, { readonly identity: string; readonly dispatcher: Dispatcher }>();

  constructor(config: Kubeconfig, options: RestOptions) {
    this.server = config.cluster.server;
    this.limit = new RateLimit(options.requestsPerSecond, options.burst);
    this.#config = config;
    this.#options = options;
    this.#authenticator = new Authenticator(config, options.execTimeoutMs);
    this.#headers = { 'user-agent': 'pawl', ...impersonationHeaders(config.user) };
  }

  async json(request: RestRequest): Promise<unknown> {
    const timeoutMs = request.method === 'GET' ? this.#options.readTimeoutMs : this.#options.writeTimeoutMs;
    const { body } = await this.#open(request, timeoutMs);
    try {
      return parse(await text(body), request);
    } catch (error) {
      throw this.#unanswered(error);
    }
  }

  /** Yields one value per line until the server or the signal ends the response. */
  async *stream(request: RestRequest, signal: AbortSignal): AsyncGenerator {
    let pending = '';
    try {
      const { body } = await this.#open(request, signal);
      for await (const chunk of body.setEncoding('utf8')) {
        const lines = (pending + String(chunk)).split('\n');
        pending = lines.pop() ?? '';
        for (const line of lines) if (line) yield parse(line, request);
      }
    } catch (error) {
      if (signal.aborted) return;
      throw error instanceof KubeError ? error : this.#unanswered(error);
    }
  }

  /** For a request that upgrades its connection. `open` reports a refusal as a KubeError. */
  upgrade<T>(open: (route: Route) => Promise<T>): Promise<T> {
    return this.#authenticated(false, open);
  }

  async #open(request: RestRequest, until: number | AbortSignal): Promise<Answer> {
    const url = new URL(this.server + request.path);
    for (const [name, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(name, value);
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const own = {
      accept: 'application/json',
      // A proxy that compressed a watch would hold its events back.
      'accept-encoding': typeof until !== 'number' || this.#config.cluster['disable-compression'] ? undefined : 'gzip',
      'content-type': request.contentType ?? 'application/json',
    };
    const send = async ({ headers, dispatcher }: Route) => {
      request.beforeSend?.();
      const message = { method: request.method, headers: { ...headers, ...own }, body, dispatcher, until };
      const answer = await exchange(url, message).catch((error: unknown) => Promise.reject(this.#unanswered(error)));
      if (answer.status < 300) return { answer };
      const refusal = new KubeError(
        answer.status,
        statusMessage(answer.status, await text(answer.body).catch(() => '')),
      );
      if (answer.status !== 429) throw refusal;
      return { answer, refusal };
    };

    for (let tries = 1; ; tries++) {
      if (!request.unmetered) await this.limit.take();
      // Over HTTP/2, undici would join the groups of an impersonation into one.
      const { answer, refusal } = await this.#authenticated(!this.#config.user.as, send);
      if (!refusal) return answer;
      if (tries === THROTTLED_TRIES) throw refusal;
      await sleep(Math.min(Number(answer.headers['retry-after']) || 1, 5) * 1000);
    }
  }

  /** The server has not acted on a request that got a 401, so even a write is sent once more with a new credential. */
  async #authenticated<T>(allowH2: boolean, send: (route: Route) => Promise<T>): Promise<T> {
    const sendWith = (credential: Credential) => send(this.#route(credential, allowH2));
    try {
      const credential = await this.#authenticator.credential();
      try {
        return await sendWith(credential);
      } catch (error) {
        const renewed = hasStatus(error, 401) && (await this.#authenticator.renew(credential));
        if (!renewed) throw error;
        return await sendWith(renewed);
      }
    } catch (error) {
      if (!(error instanceof CredentialError)) throw error;
      throw new KubeError(
        error.isTransient ? 0 : 401,
        `the kubeconfig's credentials cannot be loaded: ${error.message}`,
      );
    }
  }

  #route({ authorization, cert, key }: Credential, allowH2: boolean): Route {
    const { cluster, proxy } = this.#config;
    const ca = readPem(cluster, 'certificate-authority');
    // A rotated certificate needs new connections.
    const identity = `${ca}|${cert}`;
    let pool = this.#pools.get(allowH2);
    if (pool?.identity !== identity) {
      const { 'tls-server-name': serverName, 'insecure-skip-tls-verify': insecure } = cluster;
      const dispatcher = createDispatcher(new URL(this.server), {
        proxy,
        ca,
        cert,
        key,
        serverName,
        insecure,
        allowH2,
      });
      pool?.dispatcher.close().catch(() => undefined);
      this.#pools.set(allowH2, (pool = { identity, dispatcher }));
    }
    return { headers: { ...this.#headers, ...(authorization && { authorization }) }, dispatcher: pool.dispatcher };
  }

  #unanswered(error: unknown): KubeError {
    const { proxy } = this.#config;
    const way = proxy ? ` through the proxy ${proxy.host}` : '';
    // The parser's own message quotes the answer, which may be a Secret.
    const cause = error instanceof SyntaxError ? 'what it sends is not JSON' : describeNetworkError(error);
    return new KubeError(0, `the Kubernetes API server at ${this.server} does not answer${way}: ${cause}`);
  }
}

function statusMessage(status: number, body: string): string {
  if (status === 401) return "the Kubernetes API server rejects the kubeconfig's credentials";
  try {
    const { message } = JSON.parse(body) as { message?: unknown };
    if (typeof message === 'string' && message) return message;
  } catch {
    // Proxies in front of the API server answer in plain text or HTML.
  }
  return `the Kubernetes API server answered with HTTP status ${status}`;
}

function parse(json: string, { isExact }: RestRequest): unknown {
  const keepDigits = (_: string, value: unknown, context?: { source?: string }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source : value;
  return JSON.parse(json, isExact ? keepDigits : undefined);
}
