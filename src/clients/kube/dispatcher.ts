// Connections to one server, with a kubeconfig's TLS and proxy settings.
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, getCACertificates, type PeerCertificate } from 'node:tls';
import { Agent, type Dispatcher, ProxyAgent } from 'undici';
import { CredentialError } from './credential.ts';

export interface DispatcherOptions {
  readonly proxy: URL | undefined;
  /** Replaces the usual CAs. */
  readonly ca: string | undefined;
  readonly cert?: string;
  readonly key?: string;
  readonly serverName?: string;
  readonly insecure?: boolean;
  readonly allowH2?: boolean;
}

/** Load balancers commonly drop a connection that has been idle for a minute. */
const KEEP_ALIVE = { keepAlive: true, keepAliveInitialDelay: 30_000 };

export function createDispatcher(server: URL, options: DispatcherOptions): Dispatcher {
  const { proxy, ca, insecure, allowH2 = false } = options;
  const common = { ...KEEP_ALIVE, ...(insecure && { rejectUnauthorized: false }) };
  const connect = { ...common, allowH2, ...(server.protocol === 'https:' && tlsFor(server, options)) };
  if (!proxy) return new Agent({ connect });
  // Given any proxyTls, undici would speak TLS to a SOCKS5 proxy.
  const proxyTls =
    proxy.protocol === 'https:' ? { ...common, allowH2: false, ca: [...usualCas(), ...(ca ? [ca] : [])] } : undefined;
  return new ProxyAgent({ uri: proxy.href, requestTls: connect, proxyTls });
}

function tlsFor(server: URL, { ca, cert, key, serverName }: DispatcherOptions): object {
  const name = serverName || server.hostname.replace(/^\[|\]$/g, '');
  try {
    return {
      secureContext: createSecureContext({ ca: ca ?? usualCas(), cert, key }),
      // SNI cannot carry an address, so the name is checked apart from it.
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(name, peer),
    };
  } catch {
    throw new CredentialError('the client certificate and its key are not a matching pair in PEM');
  }
}

/** Node alone ignores the system's certificates and SSL_CERT_FILE, which kubectl trusts. */
function usualCas(): string[] {
  return [...new Set([...getCACertificates('default'), ...getCACertificates('system')])];
}
