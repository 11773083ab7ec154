// What someone has changed in a cluster since its documents were applied. Certificates are left to their renewal.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { reasonsOf } from '../reasons.ts';
import { assignedIn, hasAddressesOf } from './addresses.ts';
import { writesFor } from './difference.ts';
import type { Files } from './layout.ts';
import { type Ledger, nextLedger, nodesOf } from './ledger.ts';
import { podSetMembers, RENEWAL_REASONS } from './members.ts';
import { LOADED, namesOf } from './names.ts';
import { draftsOf, withPortsInUse } from './objects.ts';
import { ofKind } from './of-kind.ts';
import type { Declaration } from './schema.ts';

export function driftOf(
  declaration: Declaration,
  namespace: string,
  recorded: Ledger | undefined,
  present: readonly KubeObject[],
  files?: Files,
): string[] {
  if (!recorded) return [`configmap/${namesOf(declaration.name).ledger} is gone`];
  const ledger = nextLedger(declaration, recorded);
  const sets = ofKind('PodSet', present);
  const marks = new Map(
    sets.flatMap(({ spec }) => spec.pods).map(({ metadata }) => [metadata.name, metadata.annotations]),
  );
  const nodes = nodesOf(declaration, ledger);
  const layout = {
    declaration,
    namespace,
    nodes,
    user: ledger.user,
    exempt: ledger.exempt,
    quorum: ledger.quorum,
    assigned: assignedIn(present),
    files,
  };
  const drafts = draftsOf(layout, ledger, ({ name }) => ({
    [LOADED.certificate]: marks.get(name)?.[LOADED.certificate] ?? '',
    [LOADED.ca]: marks.get(name)?.[LOADED.ca] ?? '',
  }));
  const pods = ofKind('Pod', present);
  const claims = ofKind('PersistentVolumeClaim', present);
  const skipped = declaration.kafka.spec.operations?.skip ?? [];
  const restarts = podSetMembers(sets, pods).flatMap((member) => {
    const reasons = reasonsOf(member, claims).filter((reason) => !RENEWAL_REASONS.includes(reason));
    return reasons.length > 0 && !skipped.includes(member.name)
      ? [`${member.name} needs a restart (${reasons.join(', ')})`]
      : [];
  });
  const writes = writesFor(withPortsInUse(drafts, present), present);
  return [
    ...writes.map(({ object, live }) => `${object} ${live ? 'differs' : 'is gone'}`),
    ...(hasAddressesOf(layout, recorded.upkeep) ? [] : ['the address of a listener has changed']),
    ...restarts,
  ];
}
