// The steps that give listeners their addresses before the roll, and take away what former ones leave after it.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { refOf } from '../../clients/kube/status.ts';
import { assignedIn, listenerStatuses, upkeepAt } from '../../kafka/declared/addresses.ts';
import { parseDeclaration } from '../../kafka/declared/declaration.ts';
import { writesFor } from '../../kafka/declared/difference.ts';
import { nodesOf } from '../../kafka/declared/ledger.ts';
import { listenerObjectsOf, surplusListenerObjects, withoutAddress } from '../../kafka/declared/listener-objects.ts';
import { podSetMembers } from '../../kafka/declared/members.ts';
import { LABELS, namesOf, portNameOf } from '../../kafka/declared/names.ts';
import { exposingObjectsOf, networkOf, withPortsInUse } from '../../kafka/declared/objects.ts';
import { ofKind } from '../../kafka/declared/of-kind.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readInventory, readLedger } from '../../services/kafka/inventory.ts';
import type { Look, Step } from '../step.ts';
import { expectAddresses } from './addresses.ts';
import { type Declared, survey } from './survey.ts';
import { carryOut, deleteAll } from './write.ts';

/** Certificates and options name these addresses, so a node that got either before them would restart twice. */
export async function exposeListeners(
  step: Step,
  { declared, patienceMs }: { declared: Declared; patienceMs: number },
): Promise<Outcome> {
  step.waitsPastWindow = true;
  const { layout, present } = await survey(step, declared);
  const writes = writesFor(withPortsInUse(exposingObjectsOf(layout), present), present);
  for (const write of writes) await carryOut(step, write);

  await step.waitFor(async (): Promise<Look<undefined>> => {
    const live = await readInventory(step, layout.declaration.name, ['Service', 'Ingress']);
    const waiting = withoutAddress(listenerObjectsOf(layout), live);
    const [first] = waiting;
    if (!first) return { done: undefined };
    const [object, who] = [refOf(first), first.kind === 'Ingress' ? 'Ingress' : 'load balancer'];
    if (!live.some((each) => refOf(each) === object))
      throw new PawlError('CONFLICT', `someone has deleted ${object}`, { object, nextStep: 'Apply again' });
    const message = `no ${who} controller has given an address to ${formatList(waiting.filter(({ kind }) => kind === first.kind).map(refOf))} yet`;
    if (patienceMs > 0 && step.spentMs >= patienceMs)
      throw new PawlError('INSTALL_FAILED', `${message}, and the patience of ${patienceMs / 1000}s has run out`, {
        object,
        nextStep: `See why with "kubectl describe -n ${step.namespace} ${object}", and check the listener's class and any loadBalancerIP. Then apply again`,
      });
    return { blocker: { reason: 'AwaitingAddress', message, object }, againInMs: 1000 };
  });
  return writes.length > 0 ? { outcome: `wrote ${formatList(writes.map(({ object }) => object))}` } : {};
}

/** Removes the ports and objects that were kept for the roll, and tells where clients now begin. */
export async function retirePorts(
  step: Step,
  { documents }: Declared,
): Promise<Outcome & { bootstrap?: string[]; warnings?: string[] }> {
  const declaration = parseDeclaration(documents);
  const [{ name: cluster }, { namespace }] = [declaration, step];
  const [present, ledger] = await Promise.all([
    readInventory(step, cluster, ['Service', 'Ingress', 'NetworkPolicy', 'PodSet', 'Pod']),
    readLedger(step, cluster),
  ]);
  if (!ledger)
    throw new PawlError('CONFLICT', `someone has deleted the ConfigMap ${namesOf(cluster).ledger}`, {
      nextStep: 'Restore it from a backup',
    });
  const layout = { declaration, namespace, nodes: nodesOf(declaration, ledger), assigned: assignedIn(present) };
  expectAddresses(layout, present, ledger);
  const writes = writesFor(withPortsInUse(networkOf(layout), present), present);
  for (const write of writes) await carryOut(step, write);

  const { going = [], kept = [] } = Object.groupBy(surplusListenerObjects(layout, present), (object) =>
    isInUse(object, present) ? 'kept' : 'going',
  );
  await deleteAll(step, going);
  const outcome = [
    ...(writes.length > 0 ? [`wrote ${formatList(writes.map(({ object }) => object))}`] : []),
    ...(going.length > 0 ? [`deleted ${formatList(going.map(refOf))}`] : []),
  ];
  return {
    outcome: outcome.join('; ') || undefined,
    bootstrap: listenerStatuses({ cluster, namespace }, upkeepAt(layout), ofKind('Pod', present)).map(
      ({ bootstrapServers }) => bootstrapServers,
    ),
    warnings:
      kept.length > 0 ? [`${formatList(kept.map(refOf))} must stay until the skipped brokers have restarted`] : [],
  };
}

/** A broker that the roll has skipped still advertises the listener as it was. */
function isInUse({ metadata }: KubeObject, present: readonly KubeObject[]): boolean {
  const port = portNameOf(metadata.labels[LABELS.listener] ?? '');
  return podSetMembers(ofKind('PodSet', present), ofKind('Pod', present)).some(
    ({ pod, oldRevision }) =>
      oldRevision && pod?.spec.containers.some(({ ports }) => ports.some(({ name }) => name === port)),
  );
}
