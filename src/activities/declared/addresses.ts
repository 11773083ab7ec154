// Keeps a placeholder, or an address that no certificate names, from reaching a node.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { hasAddressesOf } from '../../kafka/declared/addresses.ts';
import type { Ledger } from '../../kafka/declared/ledger.ts';
import { listenerObjectsOf, withoutAddress } from '../../kafka/declared/listener-objects.ts';
import type { Layout } from '../../kafka/declared/layout.ts';
import { PawlError } from '../../operations/failure.ts';

/** Throws unless every listener has its addresses, and they are those for which `ledger` was written. */
export function expectAddresses(layout: Layout, present: readonly KubeObject[], ledger: Ledger): void {
  const [object] = withoutAddress(listenerObjectsOf(layout), present).map(refOf);
  if (!object && hasAddressesOf(layout, ledger.upkeep)) return;
  const what = object ? `${object} has lost its address` : 'the address of a listener has changed';
  throw new PawlError('CONFLICT', `${what} during the apply`, { object, nextStep: 'Apply again' });
}
