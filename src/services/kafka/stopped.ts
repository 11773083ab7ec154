import { ifAllowed } from '../../clients/kube/rest.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { readLedger } from './inventory.ts';

/** Throws the error of looking for a cluster, or a more telling one if that is a declared cluster without nodes. */
export async function rethrowLookup(place: Namespaced, name: string | undefined, error: unknown): Promise<never> {
  const isMissing = error instanceof PawlError && error.failure.type === 'NOT_FOUND';
  if (!isMissing || !name || !(await ifAllowed(readLedger(place, name)))) throw error;
  throw new PawlError('NOT_FOUND', `the declared cluster ${name} has no nodes, but pawl keeps its ids and any claims`, {
    nextStep: 'Apply its documents or resources to start it',
  });
}
