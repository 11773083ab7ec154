// The steps that write a declared cluster's objects.
import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { podSetCrd } from '../../controllers/crd.ts';
import { type Write, writesFor } from '../../kafka/declared/difference.ts';
import { type Leaving, leavingIn, withNodesKept } from '../../kafka/declared/leaving.ts';
import { strayListenerObjects } from '../../kafka/declared/listener-objects.ts';
import { draftsOf, withPortsInUse, withRulesInUse } from '../../kafka/declared/objects.ts';
import { stampsOf } from '../../kafka/declared/secrets.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { resourceOf } from '../../services/kafka/inventory.ts';
import { correctAnswers } from '../../services/kafka/machines.ts';
import { deleteIfSame, deleteRemaining, lingering } from '../delete.ts';
import type { Look, Step } from '../step.ts';
import { expectAddresses } from './addresses.ts';
import { readNeeded } from './leaving.ts';
import { writeLedger, writeSecrets } from './store.ts';
import { type Declared, expectClaims, survey } from './survey.ts';

export async function ensurePodSetCrd(step: Step, _args: object): Promise<Outcome> {
  if (await step.kube.discover(PodSet)) return {};
  const crd = podSetCrd();
  const object = `customresourcedefinition/${crd.metadata.name}`;
  await step.confirm();
  try {
    await step.kube.resource(CustomResourceDefinition).create(crd);
  } catch (error) {
    if (hasStatus(error, 403))
      throw new PawlError('FORBIDDEN', 'the cluster lacks the PodSet CRD, and pawl may not create it', {
        object,
        nextStep: 'Have an administrator apply deploy/podset-crd.yaml',
      });
    if (!hasStatus(error, 409)) throw error;
  }
  await step.waitFor(async () =>
    (await step.kube.discover(PodSet))
      ? { done: undefined }
      : { blocker: { reason: 'Establishing', message: 'Kubernetes does not serve PodSets yet', object } },
  );
  return { outcome: `created ${crd.metadata.name}` };
}

/** The ledger comes first, as certificates are issued for the names of its nodes. */
export async function issueCertificates(step: Step, declared: Declared): Promise<Outcome> {
  const { layout, ledger, secrets, stored, present } = await survey(step, declared);
  expectAddresses(layout, present, ledger);
  const cluster = layout.declaration.name;
  await writeLedger(step, cluster, ledger);
  const changing = leavingIn(ledger, present).filter((node) => secrets.some(({ name }) => name === node.name));
  // A node that gives up one of two roles needs its Secret as it is until then.
  const kept = changing.length > 0 ? await readNeeded(step, cluster, ledger, leavingIn(ledger, present)) : [];
  const changed = secrets.filter(({ name, isChanged }) => isChanged && !kept.some((node) => node.name === name));
  return writeSecrets(step, cluster, changed, stored);
}

/** It returns the nodes that it has `kept` although they are to go. */
export async function writeObjects(
  step: Step,
  declared: Declared,
): Promise<Outcome & { isExempting?: boolean; kept?: Leaving[] }> {
  const found = await survey(step, declared);
  const { layout, ledger, present, contents, pods } = found;
  const cluster = layout.declaration.name;
  const drafts = draftsOf(layout, ledger, (node) => stampsOf(contents.get(node.name)));
  expectClaims(step, found, drafts);
  expectAddresses(layout, present, found.recorded ?? ledger);
  // Only now that it exists can a new ledger note its binding. Whoever is about to be exempt must be in it too.
  if (ledger.resource ?? ledger.exempt) await writeLedger(step, cluster, ledger, { confirm: false, seen: present });
  const stray = strayListenerObjects(layout, present);
  if (stray.length > 0) await deleteAll(step, stray);
  const size = Math.max(layout.nodes.length, pods.length);
  const meanwhile = withRulesInUse(withPortsInUse(drafts, present), present);
  const leaving = leavingIn(ledger, present);
  const early = writesFor(withNodesKept(meanwhile, present, leaving), present).filter(
    ({ draft }) => draft.kind !== 'PodSet',
  );
  for (const write of early) await carryOut(step, withBudgetClosed(write, size));

  // A topic may have been created since the plan, and the writes from here on are those that end brokers.
  const mayEndNodes = leaving.length > 0 && pods.length > 0;
  const kept = mayEndNodes ? await readNeeded(step, cluster, ledger, leaving) : leaving;
  const wanted = withNodesKept(meanwhile, present, kept);
  const late = writesFor(wanted, present).filter(({ object }) => !early.some((write) => write.object === object));
  const surplus = present.filter(
    ({ kind, metadata }) =>
      kind === 'PodSet' && !wanted.some((draft) => draft.kind === kind && draft.metadata.name === metadata.name),
  );
  for (const write of late) await carryOut(step, write);
  for (const { metadata } of surplus) await deleteIfSame(step, resourceOf(step, 'PodSet'), metadata);
  await correctAnswers(step, pods);
  const count = early.length + late.length + surplus.length + stray.length;
  return {
    outcome: count > 0 ? `wrote ${count} ${count === 1 ? 'object' : 'objects'}` : undefined,
    isExempting: ledger.exempt && true,
    kept: kept.length > 0 ? kept : undefined,
  };
}

function withBudgetClosed(write: Write, size: number): Write {
  const { draft } = write;
  if (draft.kind !== 'PodDisruptionBudget') return write;
  return { ...write, draft: { ...draft, spec: { ...draft.spec, minAvailable: size } } };
}

export async function carryOut(step: Step, { draft, live, replaces }: Write): Promise<void> {
  const resource = resourceOf(step, draft.kind);
  if (live && replaces) {
    const { name, uid, resourceVersion } = live.metadata;
    await step.confirm();
    // This fails if the claim has got a volume since the survey, and the next attempt then refuses.
    await resource.delete(name, { preconditions: { uid, resourceVersion } });
    await step.waitFor(async () => {
      const left = await resource.get(name);
      return left?.metadata.uid === uid ? { blocker: lingering(left) } : { done: undefined };
    });
  }
  await step.confirm();
  // The rest of a claim cannot change.
  if (draft.kind === 'PersistentVolumeClaim' && live && !replaces)
    await resource.patch(draft.metadata.name, {
      metadata: { annotations: draft.metadata.annotations },
      spec: { resources: draft.spec.resources },
    });
  else await resource.apply(draft);
}

/** Returns once they are gone. */
export function deleteAll(step: Step, objects: readonly KubeObject[]): Promise<undefined> {
  return step.waitFor(async (): Promise<Look<undefined>> => {
    const remaining = [];
    for (const { kind, metadata } of objects)
      remaining.push(...(await deleteRemaining(step, resourceOf(step, kind), [metadata])));
    return remaining[0] ? { blocker: lingering(remaining[0]) } : { done: undefined };
  });
}
