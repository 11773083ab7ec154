import { Clientset, type Clusters } from '../clients/kube/clientset.ts';
import { findKubeconfigs, KubeconfigError, loadContext } from '../clients/kube/kubeconfig.ts';
import { PawlError } from '../operations/failure.ts';
import type { Origin } from '../operations/progress.ts';

/** Credentials that an admin or a sidecar rewrites in the kubeconfig are picked up within this time. */
const RELOAD_AFTER_MS = 60_000;

/**
 * One client, and so one rate limit and connection pool, for each context. The default is the context that was current
 * when it was first asked for, since "kubectl config use-context" must not move a running process to another cluster.
 */
export function createClusters(kubeconfigs: readonly string[]): Clusters {
  const known = new Map<string, { kube: Clientset; text: string; loadedAtMs: number }>();
  let own: string | undefined;
  return (name) => {
    const context = name ?? (own ??= loadContext(kubeconfigs).currentContext);
    const entry = known.get(context);
    if (entry && performance.now() - entry.loadedAtMs < RELOAD_AFTER_MS) return entry.kube;
    const config = loadContext(kubeconfigs, context);
    const text = config.exportConfig();
    const kube = entry?.text === text ? entry.kube : new Clientset(config);
    // A context that now leads elsewhere must not take running operations with it.
    if (entry && kube.server !== entry.kube.server) {
      throw new KubeconfigError(
        `context "${context}" has moved from ${entry.kube.server} to ${kube.server} since this worker started`,
      );
    }
    known.set(context, { kube, text, loadedAtMs: performance.now() });
    return kube;
  };
}

/** Undefined where there is no kubeconfig yet. */
export function currentContext(clusters: Clusters): string | undefined {
  try {
    return clusters().context;
  } catch (error) {
    if (error instanceof KubeconfigError) return undefined;
    throw error;
  }
}

/** For a context that a person or a request has just named, where a wrong one is bad input. */
export function expectCluster(clusters: Clusters, context: string | undefined): Clientset {
  try {
    return clusters(context);
  } catch (error) {
    if (!(error instanceof KubeconfigError)) throw error;
    throw new PawlError('INVALID_REQUEST', error.message, {
      nextStep: 'Check --kubeconfig or KUBECONFIG, and the context',
    });
  }
}

/** For embedded use: resolves contexts in the user's own kubeconfig, and says where they were found. */
export function localPlacement(
  kubeconfig: string | undefined,
): (context: string | undefined) => { context: string; server: string; namespace: string; origin: Origin } {
  const kubeconfigs = findKubeconfigs(kubeconfig);
  const clusters = createClusters(kubeconfigs);
  return (name) => {
    const { context, defaultNamespace, server } = expectCluster(clusters, name);
    return { context, server, namespace: defaultNamespace, origin: { kubeconfigs, server } };
  };
}
