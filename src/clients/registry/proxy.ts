import { proxyFor as chooseProxy, ProxyError } from '../proxy.ts';
import { RegistryError } from './error.ts';

/** A wrong proxy setting fails the pull as a RegistryError. */
export function proxyFor(target: URL, env?: NodeJS.ProcessEnv): URL | undefined {
  try {
    return chooseProxy(target, env);
  } catch (error) {
    throw error instanceof ProxyError ? new RegistryError('unreachable', error.message, error.nextStep) : error;
  }
}
