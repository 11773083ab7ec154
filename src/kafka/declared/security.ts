// The options for authentication and authorization, and what a plan must say of them.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { formatList } from '../format-list.ts';
import type { Ledger, Upkeep } from './ledger.ts';
import { isOutside } from './listener-fields.ts';
import { CLIENTS_CA, listenerName, PATHS } from './names.ts';
import type { Options } from './options.ts';
import type { Declaration, Listener } from './schema.ts';
import { authenticates } from './security-fields.ts';

/** An annotation of a pod whose process has an authorizer. This is a stored format. */
export const AUTHORIZER = 'pawl.dev/authorizer';

/** Its value while the declared users are super users in that process. */
export const EXEMPTING = 'exempting';

export function usesSasl({ authentication }: Listener): boolean {
  return authentication?.type === 'scram-sha-512' || (authentication?.type === 'custom' && authentication.sasl);
}

export function authenticationOptions(listener: Listener): [string, string][] {
  const { authentication } = listener;
  const options: Options = {
    tls: {
      'ssl.client.auth': 'required',
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.certificates': `\${dir:${PATHS.tls}:${CLIENTS_CA}}`,
    },
    'scram-sha-512': {
      'sasl.enabled.mechanisms': 'SCRAM-SHA-512',
      'scram-sha-512.sasl.jaas.config': 'org.apache.kafka.common.security.scram.ScramLoginModule required;',
    },
    custom: authentication?.type === 'custom' ? authentication.listenerConfig : {},
  }[authentication?.type ?? 'custom'];
  return Object.entries(options)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => [`listener.name.${listenerName(listener).toLowerCase()}.${name}`, value]);
}

/** The values of the options of custom authentication. */
export function listenerConfigValues({ spec }: Declaration['kafka']): string[] {
  return spec.kafka.listeners.flatMap(({ authentication }) =>
    authentication?.type === 'custom' ? Object.values(authentication.listenerConfig) : [],
  );
}

export function declaredSuperUsers({ kafka }: Declaration): string[] {
  return (kafka.spec.kafka.authorization?.superUsers ?? []).map((name) => `User:${name.replace(/^User:/, '')}`);
}

/** `exempt` are the users whose ACLs Kafka cannot take until every node has its authorizer. */
export function authorizationOptions(declaration: Declaration, exempt: readonly string[] = []): Options {
  if (!declaration.kafka.spec.kafka.authorization) return {};
  const own = [`${declaration.name}-kafka`, 'pawl'].map((name) => `User:CN=${name},O=pawl`);
  return {
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': [...new Set([...own, ...declaredSuperUsers(declaration), ...exempt])].sort().join(';'),
  };
}

export function hasAuthorizer({ metadata }: Pod): boolean {
  return AUTHORIZER in metadata.annotations;
}

/** The ledger drops the exemption before the second roll, and each node only when it restarts. */
export function isExempting(ledger: Ledger | undefined, pods: readonly Pod[]): boolean {
  return ledger?.exempt !== undefined || pods.some(({ metadata }) => metadata.annotations[AUTHORIZER] === EXEMPTING);
}

export function securityWarnings({ kafka }: Declaration, before: Upkeep | undefined, pods: readonly Pod[]): string[] {
  const { listeners, authorization } = kafka.spec.kafka;
  const open = listeners.filter((each) => !authenticates(each));
  const namesOf = (each: readonly Listener[]) => formatList(each.map(({ name }) => name));
  const opened = open.filter(({ name }) =>
    before?.listeners?.some((each) => each.name === name && each.authentication),
  );
  const outside = open.filter(({ type }) => isOutside(type));
  const warnings = authorization
    ? [
        open.length > 0 &&
          `the listener ${namesOf(open)} has no authentication, so its clients are ANONYMOUS, whom only a super user's rights or an ACL let in`,
        !pods.every(hasAuthorizer) &&
          'from the first restart on, a client is denied unless it is a declared user or a super user',
      ]
    : [
        pods.some(hasAuthorizer) && 'authorization is turned off, so whoever can connect may do everything',
        outside.length > 0 &&
          `the listener ${namesOf(outside)} has no authentication, so whoever reaches it from outside may do everything`,
      ];
  return [
    ...warnings,
    opened.length > 0 && `the listener ${namesOf(opened)} no longer asks clients who they are`,
  ].filter((each) => each !== false);
}
