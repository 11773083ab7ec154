import { Secret } from '../../clients/kube/apis/core-v1.ts';
import type { Access } from '../../clients/registry/repository.ts';
import { PawlError } from '../../operation/failure.ts';
import { expectNamespace } from '../namespace.ts';
import type { Step } from '../step.ts';

/** How to reach a registry, as history holds it: Secrets by name. */
export interface AccessRefs extends Pick<Access, 'useHttp' | 'skipTlsVerify'> {
  readonly pullSecretName?: string;
  readonly caSecretName?: string;
}

export async function resolveAccess(
  step: Step,
  { pullSecretName, caSecretName, useHttp, skipTlsVerify }: AccessRefs,
): Promise<Access> {
  const login =
    pullSecretName === undefined
      ? undefined
      : await readSecret(step, pullSecretName, ['.dockerconfigjson', '.dockercfg']);
  const ca = caSecretName === undefined ? undefined : await readSecret(step, caSecretName, ['cert.pem']);
  // The older format is just the newer one's "auths".
  return {
    useHttp,
    skipTlsVerify,
    ca: ca?.text,
    dockerConfig: login?.key === '.dockercfg' ? `{"auths":${login.text}}` : login?.text,
  };
}

async function readSecret(step: Step, name: string, keys: readonly string[]): Promise<{ key: string; text: string }> {
  const { namespace } = step.operation;
  const secret = await step.kube.resource(Secret, namespace).get(name);
  const key = keys.find((candidate) => secret?.data[candidate]);
  if (secret && key) return { key, text: Buffer.from(secret.data[key] ?? '', 'base64').toString() };
  await expectNamespace(step);
  throw new PawlError(
    'NOT_FOUND',
    secret ? `the Secret ${name} has no key ${keys[0]}` : `there is no Secret ${name} in namespace ${namespace}`,
    {
      object: `secret/${name}`,
      nextStep: `Create it with the key ${keys[0]}`,
    },
  );
}
