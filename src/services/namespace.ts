import { Namespace } from '../clients/kube/apis/core-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { isTerminating } from '../clients/kube/status.ts';
import { PawlError } from '../operations/failure.ts';

/** All that reading within a namespace takes. A step is one, and the doctor and the metrics make their own. */
export interface Namespaced {
  readonly kube: Clientset;
  readonly namespace: string;
  /** Ends the connections that were opened to read it. */
  readonly signal?: AbortSignal;
}

/** Passes if the worker may not read namespaces: a Role within one is enough for everything else. */
export async function expectNamespace({ kube, namespace: own }: Namespaced, name = own): Promise<void> {
  try {
    const namespace = await kube.resource(Namespace).get(name);
    if (namespace && !isTerminating(namespace)) return;
    throw new PawlError(
      'NOT_FOUND',
      `namespace ${name} ${namespace ? 'is being deleted' : 'does not exist'} in context ${kube.context}`,
      {
        object: `namespace/${name}`,
        nextStep: 'Check the name, or create the namespace first',
      },
    );
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
  }
}
