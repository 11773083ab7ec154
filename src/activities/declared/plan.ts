import { ifAnswered } from '../../clients/kafka/error.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { REVISION } from '../../clients/kube/meta.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { stampsOf } from '../../kafka/declared/certificates.ts';
import { type Change, growth, surplusOf, type Write, writesFor } from '../../kafka/declared/difference.ts';
import { idsWith } from '../../kafka/declared/ledger.ts';
import { optionsOf, podSetMembers, stillborn } from '../../kafka/declared/members.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { draftsOf, type PodSetDraft } from '../../kafka/declared/objects.ts';
import { unknownOptions, wrongType } from '../../kafka/declared/reconfiguration.ts';
import { downgradeObjection, removalObjection, shrinkObjection, wantedLevel } from '../../kafka/declared/refusals.ts';
import { metadataVersionAt } from '../../kafka/declared/versions.ts';
import type { Situation } from '../../kafka/restart.ts';
import { type Policy, some } from '../../kafka/snapshot.ts';
import type { ApplyKafkaPlan } from '../../operation/apply-kafka.ts';
import { type Failure, PawlError } from '../../operation/failure.ts';
import type { RollKafkaRequest } from '../../operation/roll-kafka.ts';
import { Cluster } from '../kafka/cluster.ts';
import { drawUp } from '../kafka/plan.ts';
import { isLed } from '../kafka/podsets.ts';
import { expectNamespace } from '../namespace.ts';
import type { Step } from '../step.ts';
import { resourceOf } from './inventory.ts';
import { anyBroker, readConfigured, validAlterations } from './live.ts';
import { type Declared, expectFree, refuse, type Survey, survey } from './survey.ts';
import { podSetsTarget } from '../kafka/target.ts';

/** A plan is shown, and never carried out from this list. */
const MAX_CHANGES_SHOWN = 1000;

/** Finds the difference, what it would restart, and every reason to refuse it. */
export async function planApply(
  step: Step,
  { declared, roll, policy }: { declared: Declared; roll: RollKafkaRequest; policy: Policy },
): Promise<{ plan: ApplyKafkaPlan; level?: number; clusterWindows: string[]; refusal?: Failure; outcome: string }> {
  await expectNamespace(step);
  const found = await survey(step, declared);
  const { layout, ledger, present, pods, secrets } = found;
  const { declaration } = layout;
  const { name, kafka } = declaration;
  const drafts = draftsOf(layout, ledger, (node) =>
    stampsOf(secrets.find((secret) => secret.name === node.name)?.content),
  );
  const sets = drafts.filter((draft) => draft.kind === 'PodSet');
  const writes = writesFor(drafts, present);
  const newPods = layout.nodes.filter((node) => !pods.some(({ metadata }) => metadata.name === node.name));

  refuse('UNSAFE', shrinkObjection(drafts, present));
  await expectFree(step, [
    ...writes.flatMap(({ live, draft }) => (live ? [] : [{ kind: draft.kind, name: draft.metadata.name }])),
    ...secrets
      .filter((secret) => !found.contents.has(secret.name))
      .map((secret) => ({ kind: 'Secret', name: secret.name })),
    ...newPods.map((node) => ({ kind: 'Pod', name: node.name })),
  ]);
  await rehearse(step, found, sets, writes);

  const live = await lookInside(step, found, sets);
  const level = live.level ?? ledger.metadataLevel;
  refuse('UNSAFE', removalObjection(ledger, live.situation.snapshot) ?? downgradeObjection(declaration, level));

  const members = podSetMembers(sets, pods, live.options).filter(({ pod }) => pod);
  const target = { ...podSetsTarget(name), clusterId: found.recorded?.clusterId ?? '' };
  const named = sets.map(({ metadata }) => metadata.name);
  const restarts = await drawUp(step, {
    target,
    named,
    request: roll,
    policy,
    situation: { ...live.situation, members },
    warnings: [],
  });
  const wanted = wantedLevel(declaration);
  const changes = changesOf(found, writes, named);
  const plan = {
    name,
    changes: changes.slice(0, MAX_CHANGES_SHOWN),
    newPods: newPods.map((node) => node.name),
    liveOptions: live.options,
    roll: restarts.plan,
    raisesMetadataTo:
      level !== undefined && wanted !== undefined && wanted > level ? metadataVersionAt(wanted) : undefined,
    bootstrap: kafka.spec.kafka.listeners.map(
      ({ port }) => `${namesOf(name).bootstrap}.${layout.namespace}.svc:${port}`,
    ),
    warnings: [
      ...(kafka.spec.entityOperator ? ['spec.entityOperator is left out, as pawl manages no topics or users'] : []),
      ...(isLed(step)
        ? []
        : [
            `pods are recreated only while some pawl worker runs: keep a "pawl worker" or "pawl server" with leader election running for namespace ${layout.namespace}`,
          ]),
      ...(!found.recorded && idsWith(ledger, 'controller').length < 3
        ? [
            'the controllers cannot be changed later, and with under three each of their restarts needs --allow-quorum-loss',
          ]
        : []),
      ...found.warnings,
      ...live.warnings,
      ...restarts.plan.warnings,
    ],
  };
  const outcome = `${changes.length} ${changes.length === 1 ? 'object changes' : 'objects change'}; ${restarts.outcome}`;
  return {
    plan,
    level: wanted,
    clusterWindows: kafka.spec.maintenanceTimeWindows,
    refusal: stillborn(members).length > 0 ? undefined : restarts.refusal,
    outcome,
  };
}

function changesOf(
  { layout, recorded, present, secrets, contents }: Survey,
  writes: readonly Write[],
  sets: readonly string[],
): Change[] {
  const gone = [
    ...present.filter(({ kind, metadata }) => kind === 'PodSet' && !sets.includes(metadata.name)),
    ...surplusOf(
      layout.nodes.map(({ name }) => name),
      present,
    ),
  ];
  return [
    ...(recorded
      ? []
      : [{ action: 'create', object: `configmap/${namesOf(layout.declaration.name).ledger}`, detail: '' } as const]),
    ...secrets
      .filter(({ isChanged }) => isChanged)
      .map(
        ({ name, why = 'its CA or a certificate of yours changed' }): Change =>
          contents.has(name)
            ? { action: 'update', object: `secret/${name}`, detail: why }
            : { action: 'create', object: `secret/${name}`, detail: '' },
      ),
    ...writes.map(({ action, object, detail }) => ({ action, object, detail })),
    ...gone.map((object): Change => ({ action: 'delete', object: refOf(object), detail: '' })),
  ];
}

/** A pod that Kubernetes refuses must be known before the one that it replaces is deleted. */
async function rehearse(
  step: Step,
  { pods }: Survey,
  sets: readonly PodSetDraft[],
  writes: readonly Write[],
): Promise<void> {
  const tryOut = async (what: string, trial: Promise<void>) => {
    try {
      await trial;
    } catch (error) {
      const { message } = error as Error;
      // A replacement takes its predecessor's share.
      if (message.includes('exceeded quota')) return;
      if (!hasStatus(error, 400, 403, 422) || / cannot (create|patch) resource /.test(message)) throw error;
      throw new PawlError('UNSUPPORTED', `Kubernetes refuses ${what}: ${message}`, {
        nextStep: 'Correct the documents. Nothing was written',
      });
    }
  };
  for (const { metadata, spec } of sets) {
    const manifest = spec.pods.find(
      ({ metadata: { name, annotations } }) =>
        pods.find((pod) => pod.metadata.name === name)?.metadata.annotations[REVISION] !== annotations[REVISION],
    );
    const trial = manifest && {
      ...manifest,
      metadata: { ...manifest.metadata, name: `${manifest.metadata.name}-trial` },
    };
    if (trial)
      await tryOut(`the pods of ${metadata.name}`, step.kube.resource(Pod, step.operation.namespace).rehearse(trial));
  }
  for (const { draft, live, object } of writes) {
    if (draft.kind !== 'PersistentVolumeClaim' || !live || !(growth(draft, live) > 0)) continue;
    const patch = { spec: { resources: draft.spec.resources } };
    await tryOut(`to grow ${object}`, resourceOf(step, draft.kind).rehearse(patch, draft.metadata.name));
  }
}

interface Inside {
  readonly situation: Situation;
  readonly level?: number;
  /** Those that change without a restart. */
  readonly options: string[];
  readonly warnings: string[];
}

/** Asks Kafka itself, if it runs. */
async function lookInside(
  step: Step,
  { layout, present, pods, secrets, ledger }: Survey,
  sets: readonly PodSetDraft[],
): Promise<Inside> {
  const { name } = layout.declaration;
  const hasNoIdentity = secrets.some((secret) => secret.name === namesOf(name).admin && secret.isUnusable);
  if (pods.length === 0 || hasNoIdentity || !present.some(({ kind }) => kind === 'PodSet'))
    return { situation: { members: [], snapshot: [], budgets: [], nowMs: Date.now() }, options: [], warnings: [] };

  return Cluster.with(step, { ...podSetsTarget(name), clusterId: ledger.clusterId }, async (cluster) => {
    const situation = await cluster.examine(pods.map(({ metadata }) => metadata.name));
    const wanted = new Map(
      sets.flatMap(({ spec }) => spec.pods).map((manifest) => [manifest.metadata.name, optionsOf(manifest)]),
    );
    const nodes = await readConfigured(cluster, pods, wanted);
    const mistake = wrongType(nodes);
    if (mistake)
      throw new PawlError('UNSUPPORTED', mistake, { nextStep: 'Correct spec.kafka.config. Nothing was written' });

    const admin = await anyBroker(cluster, pods);
    const { alterations = [], warnings = [] } = (admin && (await validAlterations(admin, nodes))) ?? {};
    const unknown = unknownOptions(nodes);
    return {
      situation,
      level: admin && (await ifAnswered(admin.metadataLevel())),
      options: alterations.flatMap((each) => (each.suffices ? [each.name] : [])),
      warnings: [
        ...warnings,
        ...(unknown.length > 0
          ? [`Kafka does not know the option ${some(unknown, 10)}; unless a plugin reads it, check its spelling`]
          : []),
      ],
    };
  });
}
