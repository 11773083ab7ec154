// From references to Secrets to the ways into a pod.
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import type { ListenerEndpoint } from '../../clients/kafka/session.ts';
import type { Security } from '../../clients/kafka/wire.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { candidatePorts, dnsNames, kafkaContainer } from '../../kafka/container.ts';
import { PawlError } from '../../operations/failure.ts';
import type { CredentialRefs } from '../../operations/kafka-credentials.ts';
import type { Namespaced } from '../namespace.ts';
import { readSecret } from '../secret.ts';
import { cached, type Reach } from './target.ts';

export interface Credentials extends Pick<Security, 'sasl'> {
  readonly context?: SecureContext;
  readonly serverName?: string;
}

/** They are read again now and then, as they may be renewed during a long wait. */
export const CREDENTIALS_MAX_AGE_MS = 10_000;

/** Returns the endpoints of a pod as the request describes them. */
export function requestedEndpoints(place: Namespaced, reach: Reach): (pod: Pod) => Promise<ListenerEndpoint[]> {
  const read = cached(CREDENTIALS_MAX_AGE_MS, () =>
    Promise.all(
      [reach.brokerCredentials, reach.controllerCredentials].map(async (refs) => refs && readCredentials(place, refs)),
    ),
  );
  return async (pod) => {
    const [broker = {}, controller] = await read();
    const found = candidatePorts(kafkaContainer(pod.spec, reach.container));
    // A broker's password is not tried on controllers, where it could only fail.
    const guesses = [{}, ...(broker.context ? [{ ...broker, sasl: undefined }] : [])];
    return [
      ...(reach.port ? [reach.port] : found.broker).map((port) => ({ port, security: securityOf(broker, pod) })),
      ...(reach.controllerPort ? [reach.controllerPort] : found.controller).flatMap((port) =>
        (controller ? [controller] : guesses).map((each) => ({
          port,
          security: securityOf(each, pod),
          mayProbe: !controller,
        })),
      ),
    ];
  };
}

export function securityOf({ context, serverName, sasl }: Credentials, pod: Pod): Security {
  return { sasl, tls: context && { context, names: serverName ? [serverName] : dnsNames(pod) } };
}

/** OpenSSL ignores a CA that is not PEM, which would show only as an unknown issuer. */
export function secureContext(
  pem: Pick<SecureContextOptions, 'cert' | 'key'> & { ca?: string },
  secrets: readonly string[],
): SecureContext {
  try {
    if (pem.ca !== undefined && !pem.ca.includes('-----BEGIN CERTIFICATE-----'))
      throw new Error('the CA is no PEM certificate');
    // Like Java, this trusts an intermediate CA without its root.
    return createSecureContext({ ...pem, allowPartialTrustChain: true });
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    throw new PawlError(
      'UNSUPPORTED',
      `the TLS settings in the Secret ${[...new Set(secrets)].join(' and ')} cannot be used: ${reason ?? message}`,
      {
        object: `secret/${secrets[0]}`,
        nextStep: 'Store certificates and an unencrypted key that belong together, as PEM',
      },
    );
  }
}

export async function readCredentials(place: Namespaced, refs: CredentialRefs): Promise<Credentials> {
  const { tls, tlsCaSecret, tlsCertSecret, tlsServerName, saslSecret, saslMechanism = 'SCRAM-SHA-512' } = refs;
  const open = async (ref: string | undefined) => {
    const [name, key] = ref?.split(':') ?? [];
    return name === undefined ? undefined : { name, key, ...(await readSecret(place, name)) };
  };
  const [ca, own, login] = await Promise.all([open(tlsCaSecret), open(tlsCertSecret), open(saslSecret)]);

  const pem = {
    ca: ca ? ca.need(ca.key ?? 'ca.crt').text : own?.values['ca.crt'],
    cert: own?.need('tls.crt', 'user.crt').text,
    key: own?.need('tls.key', 'user.key').text,
  };
  const usesTls = tls === true || [ca, own, tlsServerName].some(Boolean);
  // A Secret made from a file usually ends with a line break that is no part of the value.
  const line = (text: string) => text.replace(/\r?\n$/, '');
  return {
    context: usesTls
      ? secureContext(
          pem,
          [own, ca].flatMap((secret) => secret?.name ?? []),
        )
      : undefined,
    serverName: tlsServerName,
    sasl: login && {
      mechanism: saslMechanism,
      username: refs.saslUsername ?? line(login.values.username ?? login.name),
      password: line(login.need(login.key ?? 'password').text),
    },
  };
}
