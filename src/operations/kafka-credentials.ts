// How a request says what to connect to Kafka with. It names Secrets, and holds none.
import * as z from 'zod';
import { flag, type Invocation } from './command.ts';
import { given } from './kind.ts';
import { objectName } from './request.ts';

const secretKey = z
  .string()
  .regex(/^[a-z0-9][-.a-z0-9]{0,252}(:[\w.-]{1,253})?$/, 'must name a Secret, as NAME or NAME:KEY');

export const credentials = z
  .object({
    tls: z.boolean().optional(),
    tlsCaSecret: secretKey.optional(),
    tlsCertSecret: objectName.optional(),
    tlsServerName: z
      .string()
      .regex(/^[\w.-]{1,253}$/, 'must be a host name')
      .optional(),
    saslMechanism: z
      .enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'], 'must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512')
      .optional(),
    saslSecret: secretKey.optional(),
    saslUsername: z.string().min(1, 'must not be empty').max(256).optional(),
  })
  .refine(({ saslSecret, saslMechanism, saslUsername }) => saslSecret ?? !(saslMechanism ?? saslUsername), {
    message: 'is required for a SASL login',
    path: ['saslSecret'],
  });

export type CredentialRefs = z.output<typeof credentials>;

/** Each is a flag for the brokers, and with "controller-" in front for the controllers. */
const CREDENTIALS = [
  ['tls', 'tls', 'use TLS; the next three imply it'],
  ['tlsCaSecret', 'tls-ca-secret <name[:key]>', 'the CAs to trust, as PEM (default key: ca.crt)'],
  ['tlsCertSecret', 'tls-cert-secret <name>', 'a client certificate, in tls.crt and tls.key'],
  ['tlsServerName', 'tls-server-name <name>', "the name in the nodes' certificates (default: any of the pod's)"],
  ['saslMechanism', 'sasl-mechanism <name>', 'PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 (default: SCRAM-SHA-512)'],
  ['saslSecret', 'sasl-secret <name[:key]>', 'the password (default key: password)'],
  ['saslUsername', 'sasl-username <name>', "the user (default: the Secret's key username, else its name)"],
] as const;

export const BROKER_FLAGS = CREDENTIALS.map(([, syntax, description]) => flag(`--${syntax}`, description));
export const CONTROLLER_FLAGS = CREDENTIALS.map(([, syntax]) =>
  flag(`--controller-${syntax}`, `as --${nameOf(syntax)}`),
);

/** The flag of each field. */
export const CREDENTIAL_NAMES = Object.fromEntries(
  CREDENTIALS.flatMap(([field, syntax]) => [
    [`brokerCredentials.${field}`, `--${nameOf(syntax)}`],
    [`controllerCredentials.${field}`, `--controller-${nameOf(syntax)}`],
  ]),
);

export function credentialFieldsIn({ flags }: Invocation): Record<string, unknown> {
  return {
    brokerCredentials: credentialsIn((field) => flags[field]),
    controllerCredentials: credentialsIn(
      (field) => flags[`controller${field.replace(/^./, (letter) => letter.toUpperCase())}`],
    ),
  };
}

export function secretsNamedBy(refs: CredentialRefs | undefined): string[] {
  return given(refs?.tlsCaSecret, refs?.tlsCertSecret, refs?.saslSecret).map((name) => name.replace(/:.*/, ''));
}

function nameOf(syntax: string): string {
  return syntax.replace(/ .*/, '');
}

function credentialsIn(read: (field: string) => unknown): object | undefined {
  const given = CREDENTIALS.map(([field]) => [field, read(field)] as const).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
