import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import type { CustomResourceDefinition } from './apis/apiextensions-v1.ts';
import { createScheme } from './apis/index.ts';
import { type KubeObject, listOf } from './meta.ts';
import { openTunnel, type Tunnel } from './port-forward.ts';
import type { RateLimit } from './rate-limit.ts';
import { apiPath, Resource } from './resource.ts';
import { hasStatus, RestClient, type RestOptions } from './rest.ts';
import { Reviews } from './reviews.ts';
import { defineKind, type Kind } from './scheme.ts';

// A write may pass through an admission webhook, which by default has ten seconds.
const DEFAULTS: RestOptions = { requestsPerSecond: 50, burst: 100, readTimeoutMs: 5000, writeTimeoutMs: 15_000 };
const ResourceList = z.object({ resources: listOf(z.object({ name: z.string() })) });

/** Typed access to one cluster, over one rate-limited REST client. */
export class Clientset {
  readonly scheme = createScheme();
  readonly context: string;
  readonly defaultNamespace: string;
  readonly server: string;
  readonly reviews: Reviews;
  readonly limit: RateLimit;
  readonly #config: KubeConfig;
  readonly #rest: RestClient;

  constructor(config: KubeConfig, options: Partial<RestOptions> = {}) {
    this.#config = config;
    this.#rest = new RestClient(config, { ...DEFAULTS, ...options });
    this.context = config.currentContext;
    this.defaultNamespace = config.getContextObject(this.context)?.namespace?.trim() || 'default';
    this.server = this.#rest.server;
    this.limit = this.#rest.limit;
    this.reviews = new Reviews(this.#rest);
  }

  /** Without a namespace, list and watch span the cluster. */
  resource<T extends KubeObject, Draft>(kind: Kind<T, Draft>, namespace?: string): Resource<T, Draft> {
    // Refuses a kind whose API was never added to the scheme.
    this.scheme.kindOf(kind);
    return new Resource(this.#rest, kind, namespace);
  }

  /** The objects of a CRD across the cluster, in its storage version, which needs no conversion webhook. */
  customResources({ spec }: CustomResourceDefinition): Resource<KubeObject, unknown> {
    const served = spec.versions.filter((version) => version.served);
    const version = served.find(({ storage }) => storage) ?? served[0];
    return new Resource(this.#rest, defineKind({ apiVersion: `${spec.group}/${version?.name}`, ...spec.names }, {}));
  }

  /** The scheme's most preferred version of the kind that the cluster serves. Its versions must share one shape. */
  async discover<K extends Kind>(kind: K): Promise<K | undefined> {
    for (const version of this.scheme.versionsOf(kind)) {
      try {
        const { resources } = ResourceList.parse(
          await this.#rest.json({ method: 'GET', path: apiPath(version.apiVersion) }),
        );
        if (resources.some(({ name }) => name === version.plural)) return version as K;
      } catch (error) {
        if (!hasStatus(error, 404)) throw error;
      }
    }
    return undefined;
  }

  portForward(namespace: string, pod: string, port: number): Promise<Tunnel> {
    return openTunnel(this.#config, { namespace, pod, port });
  }
}

/** Finds a cluster's client by kubeconfig context; by default the current one. Throws a KubeconfigError. */
export type Clusters = (context?: string) => Clientset;
