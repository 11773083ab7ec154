// Finds kubeconfigs and chooses a context from them, by kubectl's rules.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { parseProxy, ProxyError, proxyFor } from '../proxy.ts';
import {
  type Cluster,
  clusterIn,
  contextIn,
  KubeconfigError,
  type KubeconfigFile,
  readKubeconfig,
  type User,
  userIn,
} from './kubeconfig-file.ts';

export { KubeconfigError };

/** One context, with its cluster and its user. Paths in it are absolute. */
export interface Kubeconfig {
  readonly currentContext: string;
  readonly namespace: string;
  /** Its `server` has a scheme, and neither a password nor a slash at the end. */
  readonly cluster: Cluster;
  readonly proxy: URL | undefined;
  readonly user: User;
  /** Where the user is written. */
  readonly userEntry: { readonly path: string; readonly name: string };
  /** Differs whenever the context does. It holds credentials. */
  exportConfig(): string;
  /** The same context, as the files have it now. */
  reload(): Kubeconfig;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The files that kubectl would read. Empty inside a pod that has none. */
export function findKubeconfigs(explicit?: string): string[] {
  if (explicit !== undefined) return [resolve(explicit)];
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const paths = listed.length > 0 ? listed.map((path) => resolve(path)) : [join(homedir(), '.kube', 'config')];
  const present = paths.filter((path) => existsSync(path));
  return present.length > 0 || process.env.KUBERNETES_SERVICE_HOST ? present : paths.slice(0, 1);
}

/** Loads one context, by default the current one. */
export function loadContext(paths: readonly string[], wanted?: string): Kubeconfig {
  const files = paths.length > 0 ? paths.map(readKubeconfig) : [inCluster()];
  const where = paths.join(', ') || "the pod's service account";
  const name = wanted ?? files.map((file) => file['current-context']).find(Boolean);
  if (!name) throw new KubeconfigError(`no current context is set in ${where}`);
  const context = contextIn(files, name);
  if (!context) {
    const known = files.flatMap(({ contexts }) => contexts.map((other) => other.name)).join(', ') || 'none';
    throw new KubeconfigError(`there is no context "${name}" in ${where} (known: ${known})`);
  }

  const cluster = clusterIn(files, context.cluster);
  const address = cluster.server.trim().replace(/^(?!.*:\/\/)/, 'http://');
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new KubeconfigError(`context "${name}" in ${where} names no cluster with a server address`);
  }
  // The address is shown in messages and stored in history.
  cluster.server = address.replace(/(?<=:\/\/)[^/]*@/, '').replace(/\/+$/, '');

  const { user: written, path } = userIn(files, context.user);
  const user = asUsedFor(url, written);
  const fault = faultIn(user);
  if (fault) throw new KubeconfigError(`user "${context.user}" in ${path} has ${fault}`);

  const chosen = {
    currentContext: name,
    namespace: context.namespace.trim(),
    cluster,
    // A pod's proxy is there for registries, and has no route to the cluster's own Service.
    proxy: paths.length > 0 ? proxyOf(cluster, `cluster "${context.cluster}" in ${where}`) : undefined,
    user,
    userEntry: { path, name: context.user },
  };
  return { ...chosen, exportConfig: () => JSON.stringify(chosen), reload: () => loadContext(paths, name) };
}

/** Keeps only the credentials that kubectl would send to this address. Over plain HTTP it sends none of the user's. */
function asUsedFor(url: URL, written: User): User {
  const { as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = written;
  const user =
    url.protocol === 'https:'
      ? { ...written }
      : { ...userIn([], '').user, as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra };
  const hasHeader = user.token || user.tokenFile || user.username;
  if (hasHeader) user['auth-provider'] = undefined;
  if (hasHeader || user['client-certificate'] || user['client-certificate-data']) user.exec = undefined;
  if (!user.username) Object.assign(user, { username: unescape(url.username), password: unescape(url.password) });
  return user;
}

function faultIn(user: User): string | undefined {
  const provider = user['auth-provider'];
  // Without the impersonation, the operation would have more rights than were meant.
  if (!user.as && (user['as-uid'] || user['as-groups'].length > 0 || Object.keys(user['as-user-extra']).length > 0))
    return 'as-uid, as-groups or as-user-extra without "as"';
  if (
    (user['client-certificate'] || user['client-certificate-data']) &&
    !user['client-key'] &&
    !user['client-key-data']
  )
    return 'a client certificate without its key';
  if (user.exec && !user.exec.command) return 'an exec plugin without a command';
  if (provider && provider.name !== 'oidc')
    return `the auth-provider "${provider.name}", which kubectl does not support either; use an exec plugin`;
  return undefined;
}

function proxyOf({ server, 'proxy-url': named }: Cluster, what: string): URL | undefined {
  try {
    return named ? parseProxy(`proxy-url of ${what}`, named) : proxyFor(new URL(server));
  } catch (error) {
    throw error instanceof ProxyError ? new KubeconfigError(`${error.message}. ${error.nextStep}`) : error;
  }
}

function inCluster(): KubeconfigFile {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const namespaceFile = join(SERVICE_ACCOUNT, 'namespace');
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8') : '';
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  // Operations store the context's name, so it must not change.
  const name = 'inClusterContext';
  return {
    path: join(SERVICE_ACCOUNT, 'kubeconfig'),
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { server, 'certificate-authority': 'ca.crt' } }],
    users: [{ name, user: { tokenFile: 'token' } }],
  };
}
