// One HTTP request and its answer: the limit on silence, and gzip.
import { addAbortListener } from 'node:events';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { type Dispatcher, request } from 'undici';

export interface Message {
  readonly method: string;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body?: Buffer;
  readonly dispatcher: Dispatcher;
  /** How long nothing may move, or else a signal that ends the exchange. */
  readonly until: number | AbortSignal;
}

export interface Answer {
  readonly status: number;
  readonly headers: Dispatcher.ResponseData['headers'];
  /** The caller must read it. */
  readonly body: Readable;
}

const UPLOAD_CHUNK_BYTES = 64 << 10;

export async function exchange(url: URL, { method, headers, body, dispatcher, until }: Message): Promise<Answer> {
  const silence = new AbortController();
  const timeOut = () => silence.abort(new DOMException('timed out', 'TimeoutError'));
  const [signal, timer] = typeof until === 'number' ? [silence.signal, setTimeout(timeOut, until)] : [until];
  async function* moving(chunks: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      timer?.refresh();
      yield chunk;
    }
  }
  const isLarge = body !== undefined && body.length > UPLOAD_CHUNK_BYTES;

  try {
    const sending = request(url, {
      method,
      headers: { ...headers, 'content-length': isLarge ? String(body.length) : undefined },
      body: isLarge ? Readable.from(moving(chunksOf(body)), { objectMode: false }) : body,
      dispatcher,
      signal,
      bodyTimeout: 0,
    });
    const response = await unlessAborted(sending, signal);
    timer?.refresh();
    const received = Readable.from(moving(response.body), { objectMode: false });
    received.on('close', () => clearTimeout(timer));
    const isZipped = response.headers['content-encoding'] === 'gzip';
    return {
      status: response.statusCode,
      headers: response.headers,
      // An error reaches the reader through the last stream.
      body: isZipped ? pipeline(received, createGunzip(), () => undefined) : received,
    };
  } catch (error) {
    clearTimeout(timer);
    throw error;
  }
}

/** undici heeds a signal only once it has a connection. It then drops the request without sending it. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason as Error));
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

function* chunksOf(body: Buffer): Generator<Buffer> {
  for (let at = 0; at < body.length; at += UPLOAD_CHUNK_BYTES) yield body.subarray(at, at + UPLOAD_CHUNK_BYTES);
}
