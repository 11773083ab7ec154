import type { CustomResourceDefinition } from './apis/apiextensions-v1.ts';
import { createScheme } from './apis/index.ts';
import { Discovery } from './discovery.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import type { KubeObject } from './meta.ts';
import { openTunnel, type Tunnel } from './port-forward.ts';
import type { RateLimit } from './rate-limit.ts';
import { Resource } from './resource.ts';
import { RestClient, type RestOptions } from './rest.ts';
import { Reviews } from './reviews.ts';
import { defineKind, type Kind } from './scheme.ts';

// A write may pass through an admission webhook, which by default has ten seconds.
const DEFAULTS: RestOptions = {
  requestsPerSecond: 50,
  burst: 100,
  readTimeoutMs: 5000,
  writeTimeoutMs: 15_000,
  execTimeoutMs: 60_000,
};

/** Typed access to one cluster, over one rate-limited REST client. */
export class Clientset {
  readonly scheme = createScheme();
  readonly context: string;
  readonly defaultNamespace: string;
  readonly server: string;
  readonly reviews: Reviews;
  readonly discovery: Discovery;
  readonly limit: RateLimit;
  readonly #rest: RestClient;

  constructor(config: Kubeconfig, options: Partial<RestOptions> = {}) {
    this.#rest = new RestClient(config, { ...DEFAULTS, ...options });
    this.context = config.currentContext;
    this.defaultNamespace = config.namespace || 'default';
    this.server = this.#rest.server;
    this.limit = this.#rest.limit;
    this.reviews = new Reviews(this.#rest);
    this.discovery = new Discovery(this.#rest);
  }

  /** Without a namespace, list and watch span the cluster. */
  resource<T extends KubeObject, Draft>(kind: Kind<T, Draft>, namespace?: string): Resource<T, Draft> {
    // Refuses a kind whose API was never added to the scheme.
    this.scheme.kindOf(kind);
    return new Resource(this.#rest, kind, namespace);
  }

  /** The objects of a CRD across the cluster. By default in its storage version, which needs no conversion webhook. */
  customResources({ spec }: CustomResourceDefinition, version?: string): Resource<KubeObject, unknown> {
    const served = spec.versions.filter((each) => each.served);
    const name = version ?? (served.find(({ storage }) => storage) ?? served[0])?.name;
    return new Resource(this.#rest, defineKind({ apiVersion: `${spec.group}/${name}`, ...spec.names }, {}));
  }

  /** For a kind that the scheme may lack. Undefined if the cluster does not serve it. */
  async anyResource(
    apiVersion: string,
    kind: string,
    namespace: string,
  ): Promise<Resource<KubeObject, unknown> | undefined> {
    const found = (await this.discovery.resourcesOf(apiVersion)).find((resource) => resource.kind === kind);
    const scope = found?.namespaced ? 'Namespaced' : 'Cluster';
    return (
      found && new Resource(this.#rest, defineKind({ apiVersion, kind, plural: found.name, scope }, {}), namespace)
    );
  }

  /** The scheme's most preferred version of the kind that the cluster serves. Its versions must share one shape. */
  async discover<K extends Kind>(kind: K): Promise<K | undefined> {
    for (const version of this.scheme.versionsOf(kind)) {
      const resources = await this.discovery.resourcesOf(version.apiVersion);
      if (resources.some(({ name }) => name === version.plural)) return version as K;
    }
    return undefined;
  }

  portForward(namespace: string, pod: string, port: number): Promise<Tunnel> {
    return openTunnel(this.#rest, { namespace, pod, port });
  }
}

/** Finds a cluster's client by kubeconfig context; by default the current one. Throws a KubeconfigError. */
export type Clusters = (context?: string) => Clientset;
