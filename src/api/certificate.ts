// The server's own certificate, which it reads again while it runs.
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { experimental, ServerCredentials } from '@grpc/grpc-js';
import type { Logger } from 'pino';
import { messageOf, PawlError } from '../operations/failure.ts';
import type { AccessOptions } from '../operations/host.ts';

const READ_EVERY_MS = 2000;

/** Files that cannot be used, as when only one of the two is new yet, leave the last pair in use. The library's own watcher would stop serving. */
export function credentialsOf(
  { tlsCert, tlsKey = '' }: Pick<AccessOptions, 'tlsCert' | 'tlsKey'>,
  log?: Logger,
): ServerCredentials {
  if (tlsCert === undefined) return ServerCredentials.createInsecure();
  const read = () => {
    try {
      const [certificate, privateKey] = [readFileSync(tlsCert), readFileSync(tlsKey)];
      createSecureContext({ cert: certificate, key: privateKey });
      return { certificate, privateKey };
    } catch (error) {
      throw new PawlError('INVALID_REQUEST', `the server's certificate and key cannot be used: ${messageOf(error)}`, {
        nextStep: 'Name a matching pair of PEM files with --tls-cert and --tls-key',
      });
    }
  };
  let [pair, problem] = [read(), ''];
  let timer: NodeJS.Timeout | undefined;
  const provider: experimental.CertificateProvider = {
    addIdentityCertificateListener(take) {
      // The library registers its server only after this call.
      queueMicrotask(() => take(pair));
      timer = setInterval(() => {
        try {
          const next = read();
          problem = '';
          if (next.certificate.equals(pair.certificate)) return;
          take((pair = next));
          log?.info("loaded the server's new certificate");
        } catch (error) {
          if (problem !== messageOf(error)) log?.warn(`${messageOf(error)}. The last ones stay in use`);
          problem = messageOf(error);
        }
      }, READ_EVERY_MS).unref();
    },
    removeIdentityCertificateListener: () => clearInterval(timer),
    addCaCertificateListener() {},
    removeCaCertificateListener() {},
  };
  return experimental.createCertificateProviderServerCredentials(provider, null, false);
}
