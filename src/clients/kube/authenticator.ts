// Chooses the credential for each request, and renews it after a 401.
import { basic, bearer, type Credential, CredentialError, isSame, readCredentialFile, readPem } from './credential.ts';
import { clusterInfo, runExecPlugin } from './exec-plugin.ts';
import { type Kubeconfig, KubeconfigError } from './kubeconfig.ts';
import { obtainIdToken } from './oidc.ts';

interface Cached {
  held?: Credential;
  rejected?: Credential;
  pending?: Promise<Credential>;
}

/** A process has several clients for one user, and replaces them. They must not each run a plugin or spend a refresh token. */
const cache = new Map<string, Cached>();

export class Authenticator {
  #config: Kubeconfig;
  readonly #execTimeoutMs: number;
  #lastFileToken = '';

  constructor(config: Kubeconfig, execTimeoutMs: number) {
    this.#config = config;
    this.#execTimeoutMs = execTimeoutMs;
  }

  /** Files are read every time, as they are small and may have been rotated. Throws a CredentialError. */
  async credential(): Promise<Credential> {
    const { user } = this.#config;
    const cert = readPem(user, 'client-certificate');
    const certificate = cert ? { cert, key: readPem(user, 'client-key') } : {};
    const token = this.#token();
    if (token) return { ...certificate, authorization: bearer(token) };
    const issued = await this.#issued();
    if (issued) return { ...certificate, ...issued };
    return { ...certificate, authorization: user.username ? basic(user.username, user.password) : undefined };
  }

  /** Another credential to try in place of one that got a 401, if there is one. */
  async renew(rejected: Credential): Promise<Credential | undefined> {
    this.#reload();
    const cached = this.#source()?.cached;
    // A late 401 for an older credential says nothing about the one that is held now.
    if (cached?.held && isSame({ ...rejected, ...cached.held }, rejected)) {
      cached.rejected = cached.held;
      cached.held = undefined;
    }
    const credential = await this.credential();
    return isSame(credential, rejected) ? undefined : credential;
  }

  /** A new login rewrites the kubeconfig. Its credentials are taken only if they are for the same server and identity. */
  #reload(): void {
    const purpose = ({ cluster, user }: Kubeconfig) =>
      JSON.stringify([cluster.server, user.as, user['as-uid'], user['as-groups'], user['as-user-extra']]);
    try {
      const config = this.#config.reload();
      if (purpose(config) === purpose(this.#config)) this.#config = config;
    } catch (error) {
      if (!(error instanceof KubeconfigError)) throw error;
    }
  }

  #token(): string {
    const { token, tokenFile } = this.#config.user;
    if (!tokenFile) return token;
    try {
      const read = readCredentialFile('tokenFile', tokenFile).trim();
      if (!read) throw new CredentialError(`the tokenFile ${tokenFile} is empty`);
      return (this.#lastFileToken = read);
    } catch (error) {
      // A file that is being rotated may be empty or gone for a moment.
      if (this.#lastFileToken || token) return this.#lastFileToken || token;
      throw error;
    }
  }

  async #issued(): Promise<Credential | undefined> {
    const source = this.#source();
    if (!source) return undefined;
    const { cached, obtain } = source;
    if (cached.held && Date.now() < (cached.held.expiresAtMs ?? Infinity)) return cached.held;
    cached.pending ??= obtain(cached.rejected)
      .then((credential) => (cached.held = credential))
      .finally(() => (cached.pending = undefined));
    return cached.pending;
  }

  #source(): { cached: Cached; obtain: (rejected?: Credential) => Promise<Credential> } | undefined {
    const { cluster, user, userEntry } = this.#config;
    const { exec, 'auth-provider': provider } = user;
    const cachedAs = (...key: unknown[]) => {
      const cached = cache.get(JSON.stringify(key)) ?? {};
      cache.set(JSON.stringify(key), cached);
      return cached;
    };
    if (exec) {
      const info = () => (exec.provideClusterInfo ? clusterInfo(cluster) : undefined);
      return {
        cached: cachedAs(exec, exec.provideClusterInfo && cluster),
        obtain: async () => runExecPlugin(exec, info(), this.#execTimeoutMs),
      };
    }
    if (!provider) return undefined;
    const { config } = provider;
    return {
      cached: cachedAs(userEntry, config['idp-issuer-url'], config['client-id']),
      obtain: (rejected) => obtainIdToken(userEntry, config, rejected),
    };
  }
}
