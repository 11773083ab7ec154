import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';

export class KubeconfigError extends Error {}

/** The files that kubectl would read. Empty inside a pod that has none. */
export function findKubeconfigs(explicit?: string): string[] {
  if (explicit !== undefined) return [resolve(explicit)];
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const paths = listed.length > 0 ? listed.map((path) => resolve(path)) : [join(homedir(), '.kube', 'config')];
  const present = paths.filter((path) => existsSync(path));
  return present.length > 0 || process.env.KUBERNETES_SERVICE_HOST ? present : paths.slice(0, 1);
}

/** Loads one context, by default the current one. */
export function loadContext(paths: readonly string[], context?: string): KubeConfig {
  const config = paths.length > 0 ? merge(paths.map(loadFile)) : inCluster();
  const where = paths.join(', ') || "the pod's service account";
  const name = context ?? config.currentContext;
  if (!name) throw new KubeconfigError(`no current context is set in ${where}`);
  if (!config.getContextObject(name)) {
    const known = config.contexts.map((other) => other.name).join(', ') || 'none';
    throw new KubeconfigError(`there is no context "${name}" in ${where} (known: ${known})`);
  }
  config.setCurrentContext(name);
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new KubeconfigError(`context "${name}" in ${where} names no cluster with a server address`);
  }
  // client-node refuses plain HTTP without this, though kubectl (and so `kubectl proxy`) needs no such setting.
  if (cluster.server.startsWith('http:')) config.clusters = [{ ...cluster, skipTLSVerify: true }];
  return config;
}

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    // An empty file is a valid kubeconfig to kubectl.
    if (/^\s*[^#\s]/m.test(readFileSync(path, 'utf8'))) config.loadFromFile(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT')
      throw new KubeconfigError(`the kubeconfig ${path} does not exist`);
    // A YAML error goes on to quote the file, credentials included.
    throw new KubeconfigError(`the kubeconfig ${path} cannot be read: ${(error as Error).message.split('\n')[0]}`);
  }
  return config;
}

/** As in kubectl, the first file to set something wins. client-node's own merge takes the last current context. */
function merge(configs: KubeConfig[]): KubeConfig {
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: configs.map(({ currentContext }) => currentContext).find(Boolean) ?? '',
  });
  return merged;
}

function inCluster(): KubeConfig {
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}
