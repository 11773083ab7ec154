import { Secret } from '../clients/kube/apis/core-v1.ts';
import { PawlError } from '../operation/failure.ts';
import { expectNamespace, type Namespaced } from './namespace.ts';

export interface SecretText {
  /** As text. No error or result may quote them. */
  readonly values: Readonly<Record<string, string>>;
  /** The first of these keys that the Secret has. */
  need(...keys: string[]): { key: string; text: string };
}

/** A Secret of the operation's namespace that a request names. */
export async function readSecret(step: Namespaced, name: string): Promise<SecretText> {
  const { namespace } = step.operation;
  const object = `secret/${name}`;
  const secret = await step.kube.resource(Secret, namespace).get(name);
  if (!secret) {
    await expectNamespace(step);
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
      throw new PawlError('NOT_FOUND', `the Secret ${name} has no key ${keys[0]}`, {
        object,
        nextStep: `Its keys are: ${Object.keys(values).slice(0, 20).join(', ') || 'none'}`,
      });
    },
  };
}

/** The decoder drops a byte order mark. */
export function textsOf({ data }: Secret): Record<string, string> {
  return Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, new TextDecoder().decode(Buffer.from(value, 'base64'))]),
  );
}
