// The fields that say who may connect, and what each may do.
import * as z from 'zod';
import { embedsPassword } from '../../yaml/secrets.ts';
import { checkedMap, flag, textLike, whole } from './fields.ts';
import { isLiteralSecret } from './options.ts';

export const NO_SECRETS =
  'holds a literal password, which the cluster would keep in clear. Put it in a Secret, pass that in template.kafkaContainer.env, and write ${env:NAME}';

const listenerConfig = checkedMap((name, value) => {
  const literal = value.replace(/\$\{env:\w+\}/g, '');
  // A JAAS line need hold no password. That of PLAIN has one for each user.
  const hasPassword = name.endsWith('jaas.config')
    ? embedsPassword(literal) || /\buser_\S*?\s*=\s*["']?[^\s"';]/.test(literal)
    : isLiteralSecret(name, value);
  if (hasPassword) return NO_SECRETS;
  if (!/^[\w.-]+$/.test(name)) return 'is not the name of an option';
  if (name.startsWith('listener.name.')) return "must come without the listener's prefix, which pawl adds";
  if (name === 'ssl.client.auth' && literal === value && !/^(required|requested|none)$/i.test(value))
    return 'must be required, requested or none';
  if (literal.includes('${')) return 'may hold placeholders only of the form ${env:NAME}';
  return name.startsWith('ssl.keystore.') && 'is set by pawl: use configuration.brokerCertChainAndKey';
});

export const authentication = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('tls') }),
    z.strictObject({ type: z.literal('scram-sha-512') }),
    z
      .strictObject({
        type: z.literal('custom'),
        sasl: flag.default(false),
        listenerConfig: listenerConfig.default({}),
      })
      .refine(
        ({ sasl, listenerConfig: options }) => sasl || !Object.keys(options).some((name) => /(^|\.)sasl\./.test(name)),
        {
          message: 'must be true, or Kafka would ignore the SASL options and let everyone in',
          path: ['sasl'],
        },
      ),
  ],
  'must be tls, scram-sha-512 or custom',
);

/** Custom authentication need not ask clients for anything. */
export function authenticates(listener: { tls: boolean; authentication?: z.output<typeof authentication> }): boolean {
  const { tls, authentication: given } = listener;
  if (given?.type !== 'custom') return given !== undefined;
  return given.sasl || (tls && given.listenerConfig['ssl.client.auth']?.toLowerCase() === 'required');
}

export const authorization = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      type: z.literal('simple'),
      // Kafka splits its list at semicolons.
      superUsers: z.array(textLike(/^(?!.*\$\{)[^;\p{Cc}]+$/u, 'one name, without ; or ${')).default([]),
    }),
  ],
  'must be simple, as pawl cannot tell that another authorizer lets in the nodes and itself',
);

export const authority = z
  .strictObject({
    generateCertificateAuthority: flag.default(true),
    validityDays: whole(2, 3650).default(365),
    renewalDays: whole(1, 3649).default(30),
  })
  .refine(({ validityDays, renewalDays }) => renewalDays < validityDays, {
    message: 'must be below validityDays, or certificates would be renewed without end',
    path: ['renewalDays'],
  });
