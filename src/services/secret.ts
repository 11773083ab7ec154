import { Secret } from '../clients/kube/apis/core-v1.ts';
import { decodeText } from '../clients/text.ts';
import { PawlError } from '../operations/failure.ts';
import { expectNamespace, type Namespaced } from './namespace.ts';

export interface SecretText {
  /** As text. No error or result may quote them. */
  readonly values: Readonly<Record<string, string>>;
  /** The first of these keys that the Secret has. */
  need(...keys: string[]): { key: string; text: string };
}

/** A Secret of the operation's namespace that a request names. */
export async function readSecret(place: Namespaced, name: string): Promise<SecretText> {
  const { namespace } = place;
  const object = `secret/${name}`;
  const secret = await place.kube.resource(Secret, namespace).get(name);
  if (!secret) {
    await expectNamespace(place);
    throw new PawlError('NOT_FOUND', `there is no Secret ${name} in namespace ${namespace}`, {
      object,
      nextStep: 'Check the name, or create it',
    });
  }
  const values = textsOf(secret);
  return {
    values,
    need(...keys) {
      const key = keys.find((candidate) => values[candidate]);
      if (key !== undefined) return { key, text: values[key] ?? '' };
      const binary = keys.find((candidate) => secret.data[candidate]);
      if (binary !== undefined)
        throw new PawlError('UNSUPPORTED', `the key ${binary} of the Secret ${name} does not hold text`, {
          object,
          nextStep: 'Store it as UTF-8, and a certificate or key as PEM',
        });
      throw new PawlError('NOT_FOUND', `the Secret ${name} has no key ${keys[0]}`, {
        object,
        nextStep: `Its keys are: ${Object.keys(values).slice(0, 20).join(', ') || 'none'}`,
      });
    },
  };
}

/** It leaves out values that are not text, such as a keystore beside the PEM files. */
export function textsOf({ data }: Secret): Record<string, string> {
  return Object.fromEntries(
    Object.entries(data).flatMap(([key, value]) => {
      try {
        return [[key, decodeText(Buffer.from(value, 'base64'))]];
      } catch {
        return [];
      }
    }),
  );
}
