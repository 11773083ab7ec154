import type { RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { HttpMethod, type KubeConfig, RequestContext } from '@kubernetes/client-node';
import { type Dispatcher, request as send } from 'undici';
import { describeNetworkError } from '../network-error.ts';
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

export interface RestRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  /** Overrides the Accept header. The answer must still be JSON. */
  readonly accept?: string;
  /** Runs after every delay on our side, just before the request leaves. It may throw to stop it. */
  readonly beforeSend?: () => void;
  /** Passes the rate limit. Only for what a timer bounds, and must not come late. */
  readonly unmetered?: boolean;
}

export interface RestOptions {
  readonly requestsPerSecond: number;
  readonly burst: number;
  readonly readTimeoutMs: number;
  readonly writeTimeoutMs: number;
}

const THROTTLED_TRIES = 4;

/**
 * Sends raw JSON, because client-node's models drop fields, and over pooled connections, because it opens one
 * for each request. Of client-node it uses kubeconfig and authentication.
 */
export class RestClient {
  readonly server: string;
  readonly limit: RateLimit;
  readonly #config: KubeConfig;
  readonly #options: RestOptions;
  #pool?: { readonly identity: string; readonly dispatcher: Dispatcher | undefined };

  constructor(config: KubeConfig, options: RestOptions) {
    const { requestsPerSecond, burst } = options;
    this.server = (config.getCurrentCluster()?.server ?? '').replace(/\/$/, '');
    this.#config = config;
    this.#options = options;
    this.limit = new RateLimit(requestsPerSecond, burst);
  }

  async json(request: RestRequest): Promise<unknown> {
    const timeoutMs = request.method === 'GET' ? this.#options.readTimeoutMs : this.#options.writeTimeoutMs;
    const { body } = await this.#open(request, () => AbortSignal.timeout(timeoutMs));
    return body.json().catch((error: unknown) => this.#unanswered(error));
  }

  /** Yields one value per line until the server or the signal ends the response. */
  async *stream(request: RestRequest, signal: AbortSignal): AsyncGenerator {
    let pending = '';
    try {
      const { body } = await this.#open(request, () => signal);
      for await (const chunk of body.setEncoding('utf8')) {
        const lines = (pending + String(chunk)).split('\n');
        pending = lines.pop() ?? '';
        for (const line of lines) if (line) yield JSON.parse(line);
      }
    } catch (error) {
      if (signal.aborted) return;
      throw error instanceof KubeError ? error : this.#unanswered(error);
    }
  }

  async #open(request: RestRequest, signal: () => AbortSignal): Promise<Dispatcher.ResponseData> {
    const url = new URL(this.server + request.path);
    for (const [name, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(name, value);
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);

    for (let tries = 1; ; tries++) {
      if (!request.unmetered) await this.limit.take();
      const { headers, dispatcher } = await this.#authenticate(url);
      request.beforeSend?.();
      const response = await send(url, {
        method: request.method,
        headers: {
          ...headers,
          'user-agent': 'pawl',
          accept: request.accept ?? 'application/json',
          'content-type': request.contentType ?? 'application/json',
        },
        body,
        dispatcher,
        signal: signal(),
        bodyTimeout: 0,
      }).catch((error: unknown) => this.#unanswered(error));
      if (response.statusCode < 300) return response;

      const text = await response.body.text().catch(() => '');
      if (response.statusCode !== 429 || tries === THROTTLED_TRIES) {
        throw new KubeError(response.statusCode, statusMessage(response.statusCode, text));
      }
      await sleep(Math.min(Number(response.headers['retry-after']) || 1, 5) * 1000);
    }
  }

  async #authenticate(url: URL): Promise<{ headers: Record<string, string>; dispatcher: Dispatcher | undefined }> {
    const context = new RequestContext(url.href, HttpMethod.GET);
    const tls: RequestOptions = {};
    try {
      await this.#config.applySecurityAuthentication(context);
      await this.#config.applyToHTTPSOptions(tls);
    } catch (error) {
      throw new KubeError(401, `the kubeconfig's credentials cannot be loaded: ${describeNetworkError(error)}`);
    }
    // A rotated certificate needs new connections.
    const identity = `${String(tls.ca)}|${String(tls.cert)}`;
    if (this.#pool?.identity !== identity) {
      this.#pool?.dispatcher?.close().catch(() => undefined);
      this.#pool = { identity, dispatcher: context.getDispatcher() };
    }
    return { headers: context.getHeaders(), dispatcher: this.#pool.dispatcher };
  }

  #unanswered(error: unknown): never {
    throw new KubeError(
      0,
      `the Kubernetes API server at ${this.server} does not answer: ${describeNetworkError(error)}`,
    );
  }
}

function statusMessage(status: number, text: string): string {
  if (status === 401) return "the Kubernetes API server rejects the kubeconfig's credentials";
  try {
    const { message } = JSON.parse(text) as { message?: unknown };
    if (typeof message === 'string' && message) return message;
  } catch {
    // Proxies in front of the API server answer in plain text or HTML.
  }
  return `the Kubernetes API server answered with HTTP status ${status}`;
}
