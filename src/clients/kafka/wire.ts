import type { X509Certificate } from 'node:crypto';
import { checkServerIdentity, type PeerCertificate, type SecureContext, TLSSocket } from 'node:tls';
import { Connection, ResponseError, TimeoutError, UserError } from '@platformatic/kafka';
import type { Validity } from './answers.ts';
import { KafkaError, LoginRefused, NeedsTls } from './error.ts';

export interface Security {
  /** The certificate must hold one of `names`. With `isUnverified` any will do, so nothing may be sent. */
  readonly tls?: { readonly context?: SecureContext; readonly names: readonly string[]; readonly isUnverified?: true };
  readonly sasl?: {
    readonly mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512';
    readonly username: string;
    readonly password: string;
  };
}

/** A healthy node answers in milliseconds, and evidence is worthless after two seconds. */
export const ANSWER_TIMEOUT_MS = 1000;
/** For what may take longer on a healthy node: a listing of every partition, or an election. */
export const WORK_TIMEOUT_MS = 10_000;
/** A JVM's first TLS or SCRAM handshake is slow. */
const HANDSHAKE_TIMEOUT_MS = 4000;
const TLS_ALERT = 0x15;
const SASL = { unsupportedMechanism: 33, illegalState: 34, failed: 58 };

/** One connection to one Kafka process. Every failure closes it, and is a KafkaError that names the cause. */
export class Wire {
  readonly security: Security;
  readonly #connection: Connection;
  readonly #events: unknown[] = [];
  #isSecured = false;
  #firstByte?: number;

  private constructor(security: Security) {
    const { tls, sasl } = security;
    this.security = security;
    this.#connection = new Connection('pawl', {
      connectTimeout: HANDSHAKE_TIMEOUT_MS,
      requestTimeout: 2 * WORK_TIMEOUT_MS,
      sasl,
      tls: tls && {
        secureContext: tls.context,
        rejectUnauthorized: !tls.isUnverified,
        checkServerIdentity: (_, peer) => expectName(tls.names, peer),
      },
      tlsServerName: tls?.names[0],
    }).on('error', (error) => void this.#events.push(error));
  }

  static async open(host: string, port: number, security: Security): Promise<Wire> {
    const wire = new Wire(security);
    const connecting = wire.#connection.connect(host, port);
    const { socket } = wire.#connection;
    let accepted = false;
    socket.once('connect', () => (accepted = true));
    socket.once('secureConnect', () => (wire.#isSecured = true));
    socket.once('data', (bytes: Buffer) => (wire.#firstByte = bytes[0]));
    const giveUp = setTimeout(() => accepted || socket.destroy(new Error('timed out')), ANSWER_TIMEOUT_MS);
    try {
      await connecting;
      return wire;
    } catch (error) {
      wire.close();
      if (accepted) throw wire.#explain(error);
      throw causesOf(error).some(({ code }) => code === 'ECONNREFUSED')
        ? new KafkaError('refused', 'nothing listens there')
        : new KafkaError('no-route', 'no route to the pod');
    } finally {
      clearTimeout(giveUp);
    }
  }

  get isOpen(): boolean {
    return this.#connection.isConnected() && !this.#connection.socket.destroyed;
  }

  /** Of the certificate that the node showed, if it did. */
  get validity(): Validity | undefined {
    const { socket } = this.#connection;
    const shown = socket instanceof TLSSocket ? socket.getPeerX509Certificate() : undefined;
    return shown && { startMs: shown.validFromDate.getTime(), endMs: shown.validToDate.getTime() };
  }

  /** The certificates that the node showed, as PEM. */
  get chain(): string {
    const { socket } = this.#connection;
    const chainFrom = (shown?: X509Certificate): string =>
      shown ? shown.toString() + chainFrom(shown.issuerCertificate) : '';
    return chainFrom(socket instanceof TLSSocket ? socket.getPeerX509Certificate() : undefined);
  }

  close(): void {
    this.#connection.socket.destroy();
  }

  /** Returns the answer also when it holds error codes, for which the library throws. Callers must check them. */
  async ask<T>(call: (connection: Connection) => Promise<T>, timeoutMs = ANSWER_TIMEOUT_MS): Promise<T> {
    const { promise: silence, reject } = Promise.withResolvers<never>();
    // The answer may have arrived while this process was busy, and setImmediate comes after reading it.
    const timer = setTimeout(() => setImmediate(reject, new KafkaError('silent', 'it does not answer')), timeoutMs);
    try {
      return await Promise.race([call(this.#connection), silence]);
    } catch (error) {
      if (error instanceof ResponseError) return error.response as T;
      this.close();
      throw error instanceof KafkaError ? error : this.#explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** In our own words only: a server's text may quote the login. */
  #explain(error: unknown): KafkaError {
    const causes = [error, ...this.#events].flatMap(causesOf);
    const hasCode = (pattern: RegExp) => causes.some(({ code = '' }) => pattern.test(code));
    const timedOut = causes.some((cause) => cause instanceof TimeoutError || cause.code === 'ETIMEDOUT');
    const answer = causes.find(({ response }) => response?.errorCode)?.response;
    const { socket } = this.#connection;
    const { sasl } = this.security;

    if (hasCode(/^CERT_HAS_EXPIRED$/)) return new KafkaError('expired', 'its certificate has expired');
    if (socket instanceof TLSSocket && socket.authorizationError) {
      return new KafkaError('untrusted', `its certificate is not accepted: ${causes.at(-1)?.message}`);
    }
    // The library notices this too, but loses the cause during a login.
    if (this.#firstByte === TLS_ALERT) return new NeedsTls();
    // With TLS 1.3 the refusal comes only after the handshake, and the reset that follows can overtake it.
    const hungUp = this.#isSecured && this.#firstByte === undefined && !timedOut;
    if (hungUp || hasCode(/ERR_SSL_\S*ALERT/))
      return new KafkaError('denied', 'it rejects the client certificate, or wants one');
    // The library gives a UserError for a connection that is reset during the handshake.
    const wasReset =
      socket instanceof TLSSocket && !this.#isSecured && causes.some((cause) => cause instanceof UserError);
    if (wasReset || hasCode(/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/)) {
      return new KafkaError('closed', 'it does not speak TLS');
    }
    if (answer?.errorCode === SASL.unsupportedMechanism) {
      return new KafkaError('denied', `it offers SASL ${answer.mechanisms?.join(' and ')}, not ${sasl?.mechanism}`);
    }
    if (answer?.errorCode === SASL.illegalState) return new KafkaError('mismatch', 'it does not use SASL');
    if (answer?.errorCode === SASL.failed) return new LoginRefused();
    return timedOut
      ? new KafkaError('silent', 'it does not answer')
      : new KafkaError('closed', 'it closed the connection');
  }
}

type Cause = NodeJS.ErrnoException & { response?: { errorCode?: number; mechanisms?: string[] } };

function causesOf(error: unknown): Cause[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}

function expectName(names: readonly string[], peer: PeerCertificate): Error | undefined {
  if (names.some((name) => !checkServerIdentity(name, peer))) return undefined;
  return new Error(`it is for ${peer.subjectaltname?.slice(0, 200) ?? String(peer.subject.CN)}, not for ${names[0]}`);
}
