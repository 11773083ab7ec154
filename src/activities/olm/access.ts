import type { Access } from '../../clients/registry/repository.ts';
import { readSecret } from '../../services/secret.ts';
import type { Place } from '../cluster-identity.ts';

/** How to reach a registry, as history holds it: Secrets by name. */
export interface AccessRefs extends Pick<Access, 'useHttp' | 'skipTlsVerify'> {
  readonly pullSecretName?: string;
  readonly caSecretName?: string;
}

export async function resolveAccess(
  step: Place,
  { pullSecretName, caSecretName, useHttp, skipTlsVerify }: AccessRefs,
): Promise<Access> {
  const login =
    pullSecretName === undefined
      ? undefined
      : (await readSecret(step, pullSecretName)).need('.dockerconfigjson', '.dockercfg');
  const ca = caSecretName === undefined ? undefined : (await readSecret(step, caSecretName)).need('cert.pem');
  // The older format is just the newer one's "auths".
  return {
    useHttp,
    skipTlsVerify,
    ca: ca?.text,
    dockerConfig: login?.key === '.dockercfg' ? `{"auths":${login.text}}` : login?.text,
  };
}
