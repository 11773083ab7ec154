import type { Pod } from '../kube/apis/core-v1.ts';
import type { Clientset } from '../kube/clientset.ts';
import type { Identity } from './answers.ts';
import { KafkaError, NodeClient } from './node-client.ts';

export interface Link {
  readonly client: NodeClient;
  readonly identity: Identity;
}

/**
 * Connections to the Kafka processes of some pods: direct where the pods are routable, else by port-forward.
 * Advertised addresses are never used, as they may lead elsewhere or nowhere.
 */
export class Session {
  readonly #kube: Clientset;
  readonly #namespace: string;
  readonly #links = new Map<string, Link & { close(): void }>();
  #route?: 'direct' | 'forward';

  constructor(kube: Clientset, namespace: string) {
    this.#kube = kube;
    this.#namespace = namespace;
  }

  /** Reuses or opens a connection to this very pod, on the first of `ports` that serves it. Throws a KafkaError. */
  async link(pod: Pod, ports: readonly number[]): Promise<Link> {
    const known = this.#links.get(pod.metadata.uid);
    if (known?.client.isOpen) return known;
    known?.close();

    const failures: { port: number; error: KafkaError }[] = [];
    for (const port of ports) {
      try {
        return await this.#open(pod, port);
      } catch (error) {
        if (!(error instanceof KafkaError) || error.problem === 'zookeeper') throw error;
        failures.push({ port, error });
        // Its other ports would only cost the same wait again.
        if (error.problem === 'silent' || error.problem === 'no-route') throw error;
      }
    }
    const problem = failures.some(({ error }) => error.problem === 'closed') ? 'closed' : 'refused';
    throw new KafkaError(problem, failures.map(({ port, error }) => `port ${port}: ${error.message}`).join(', '));
  }

  close(): void {
    for (const link of this.#links.values()) link.close();
    this.#links.clear();
  }

  async #open(pod: Pod, port: number): Promise<Link> {
    const { client, route, close } = await this.#dial(pod, port);
    try {
      const ordinal = Number(/\d{1,9}$/.exec(pod.metadata.name)?.[0] ?? 0);
      const link = { client, identity: await client.identify(ordinal), close };
      this.#route ??= route;
      this.#links.set(pod.metadata.uid, link);
      return link;
    } catch (error) {
      close();
      throw error;
    }
  }

  async #dial(pod: Pod, port: number): Promise<{ client: NodeClient; route: 'direct' | 'forward'; close: () => void }> {
    const { podIP } = pod.status;
    if (!podIP) throw new KafkaError('no-route', 'it has no address yet');
    let direct: KafkaError | undefined;
    if (this.#route !== 'forward') {
      try {
        const client = await NodeClient.connect(podIP, port);
        return { client, route: 'direct', close: () => client.close() };
      } catch (error) {
        // Until some node has answered directly, even a refusal may come from a firewall on the way.
        if (this.#route === 'direct' || !(error instanceof KafkaError)) throw error;
        direct = error;
      }
    }
    const tunnel = await this.#kube.portForward(this.#namespace, pod.metadata.name, port).catch((error: Error) => {
      throw direct?.problem === 'refused'
        ? direct
        : new KafkaError('no-route', `no route to the pod, and port-forwarding failed: ${error.message}`);
    });
    try {
      return {
        client: await NodeClient.connect('127.0.0.1', tunnel.port),
        route: 'forward',
        close: () => tunnel.close(),
      };
    } catch (error) {
      tunnel.close();
      throw error;
    }
  }
}
