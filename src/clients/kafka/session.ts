import type { SecureContext } from 'node:tls';
import type { Pod } from '../kube/apis/core-v1.ts';
import type { Clientset } from '../kube/clientset.ts';
import type { Identity } from './answers.ts';
import { expectKafkaError, ifAnswered, isTurnedAway, KafkaError, LoginRefused, mostTelling } from './error.ts';
import { probe, NodeClient, offeredMechanisms } from './node-client.ts';
import { type Security, Wire } from './wire.ts';

/** A port on which a pod may speak Kafka, and how to be let in. */
export interface ListenerEndpoint {
  readonly port: number;
  readonly security: Security;
  /** For a controller's port without credentials: being turned away there at least shows that the process lives. */
  readonly mayProbe?: boolean;
}

export interface Link {
  readonly client: NodeClient;
  readonly identity: Identity;
}

/** Why there is no link, and the port at which the process can still be probed. */
export interface NoLink {
  readonly error: KafkaError;
  readonly probePort?: number;
}

interface Opened<T> {
  readonly value: T;
  readonly wire: Wire;
}

/**
 * Connections to the Kafka processes of some pods: direct where the pods are routable, else by port-forward.
 * Advertised addresses are never used, as they may lead elsewhere or nowhere.
 */
export class Session {
  readonly #kube: Clientset;
  readonly #namespace: string;
  readonly #links = new Map<string, Opened<Link>>();
  readonly #failures = new Map<string, NoLink & { atMs: number }>();
  #route?: 'direct' | 'forward';

  constructor(kube: Clientset, namespace: string) {
    this.#kube = kube;
    this.#namespace = namespace;
  }

  /** Reuses or opens a connection to this very pod, by the first endpoint that serves. A failure stands for `retryAfterMs`. */
  async link(pod: Pod, endpoints: readonly ListenerEndpoint[], retryAfterMs = 0): Promise<Link | NoLink> {
    const { uid } = pod.metadata;
    const known = this.#links.get(uid);
    if (known?.wire.isOpen) return known.value;
    const failed = this.#failures.get(uid);
    if (failed && performance.now() - failed.atMs < retryAfterMs) return failed;

    const result = await this.#tryEndpoints(pod, endpoints);
    if ('error' in result) this.#failures.set(uid, { ...result, atMs: performance.now() });
    return result;
  }

  /** Throws a KafkaError unless the process shows just now that it is alive. */
  async probe(pod: Pod, port: number): Promise<void> {
    (await this.#open(pod, { port, security: {} }, probe)).wire.close();
  }

  /** The certificates that the process shows on this port to a new connection, as PEM. Under TLS 1.2 it may first ask for ours. */
  async chainAt(pod: Pod, port: number, context?: SecureContext): Promise<string> {
    const security = { tls: { context, names: [pod.metadata.name], isUnverified: true } } as const;
    const { wire, value } = await this.#open(pod, { port, security }, async ({ chain }) => chain);
    wire.close();
    return value;
  }

  /** Takes over the connections of a session that is no longer used, and closes those that it has already. */
  absorb(other: Session): void {
    for (const [uid, link] of other.#links) {
      if (this.#links.get(uid)?.wire.isOpen) link.wire.close();
      else this.#links.set(uid, link);
    }
    other.#links.clear();
  }

  /** A session that lasts would otherwise keep an entry for every pod that it has ever seen. */
  forgetClosed(): void {
    for (const [uid, { wire }] of this.#links) if (!wire.isOpen) this.#links.delete(uid);
    this.forgetFailures();
  }

  forgetFailures(): void {
    this.#failures.clear();
  }

  close(): void {
    for (const { wire } of this.#links.values()) wire.close();
    this.#links.clear();
  }

  async #tryEndpoints(pod: Pod, endpoints: readonly ListenerEndpoint[]): Promise<Link | NoLink> {
    const failures: (ListenerEndpoint & Pick<KafkaError, 'problem' | 'message'>)[] = [];
    for (const endpoint of endpoints) {
      try {
        const opened = await this.#open(pod, endpoint, async (wire) => {
          const client = new NodeClient(wire);
          return { client, identity: await client.identify(pod.metadata.name, endpoint.port) };
        });
        this.#links.set(pod.metadata.uid, opened);
        return opened.value;
      } catch (error) {
        const { problem, message } = expectKafkaError(error);
        // Its other ports would only cost the same wait again.
        if (problem === 'no-route' || problem === 'zookeeper') return { error: new KafkaError(problem, message) };
        failures.push({
          ...endpoint,
          problem,
          message: error instanceof LoginRefused ? await this.#explainLogin(pod, endpoint, error) : message,
        });
        if (problem === 'silent') break;
      }
    }

    const guarded = failures.filter(
      ({ mayProbe, problem }) => problem === 'anonymous' || (mayProbe && isTurnedAway(problem)),
    );
    const others = failures.filter((failure) => !guarded.includes(failure));
    const { problem } = mostTelling(others) ?? mostTelling(guarded) ?? { problem: 'refused' as const };
    const texts = (others.length > 0 ? others : guarded)
      .filter((failure) => failure.problem === problem)
      .map(({ port, message }) => `port ${port}: ${message}`);
    // A broker that turns us away is not to be taken for a controller.
    const isBroker = others.some((failure) => isTurnedAway(failure.problem));
    return {
      error: new KafkaError(problem, [...new Set(texts)].join('; ')),
      probePort: isBroker ? undefined : guarded[0]?.port,
    };
  }

  /** No other mechanism is tried, as PLAIN would show the password to the listener. */
  async #explainLogin(
    pod: Pod,
    { port, security: { tls, sasl } }: ListenerEndpoint,
    { message }: LoginRefused,
  ): Promise<string> {
    const mechanism = sasl?.mechanism ?? '';
    const opened = await ifAnswered(
      this.#open(pod, { port, security: { tls } }, (wire) => offeredMechanisms(wire, mechanism)),
    );
    opened?.wire.close();
    const others = opened?.value.filter((each) => each !== mechanism) ?? [];
    return others.length > 0
      ? `it rejects the login by ${mechanism}, and also offers ${others.join(' and ')}: the mechanism, the user name or the password is wrong`
      : message;
  }

  async #open<T>(
    pod: Pod,
    { port, security }: ListenerEndpoint,
    greet: (wire: Wire) => Promise<T>,
  ): Promise<Opened<T>> {
    const through = async (route: 'direct' | 'forward', host: string, at: number): Promise<Opened<T>> => {
      let wire: Wire | undefined;
      try {
        wire = await Wire.open(host, at, security);
        const value = await greet(wire);
        this.#route ??= route;
        return { value, wire };
      } catch (error) {
        wire?.close();
        if (isTurnedAway(expectKafkaError(error).problem)) this.#route ??= route;
        throw error;
      }
    };

    const { podIP } = pod.status;
    if (!podIP) throw new KafkaError('no-route', 'it has no address yet');
    let direct: KafkaError | undefined;
    if (this.#route !== 'forward') {
      try {
        return await through('direct', podIP, port);
      } catch (error) {
        direct = expectKafkaError(error);
        // Until some node has answered directly, even a refusal may come from a firewall on the way.
        const mayBeTheWay = direct.problem === 'no-route' || (direct.problem === 'refused' && this.#route !== 'direct');
        if (!mayBeTheWay) throw error;
      }
    }

    // The tunnel closes with its one connection.
    const tunnel = await this.#kube.portForward(this.#namespace, pod.metadata.name, port).catch((error: Error) => {
      if (direct?.problem === 'refused') throw direct;
      throw new KafkaError('no-route', `no route to the pod, and port-forwarding failed: ${error.message}`);
    });
    return through('forward', '127.0.0.1', tunnel.port).catch((error: unknown) => {
      tunnel.close();
      const isRefused = tunnel.wasRefused() || direct?.problem === 'refused';
      throw isRefused && expectKafkaError(error).problem === 'closed'
        ? new KafkaError('refused', 'nothing listens there')
        : error;
    });
  }
}
