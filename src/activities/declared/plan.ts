import { refOf } from '../../clients/kube/status.ts';
import { listenerStatuses } from '../../kafka/declared/addresses.ts';
import { type Change, surplusOf, type Write, writesFor } from '../../kafka/declared/difference.ts';
import {
  leaderlessObjection,
  leavingIn,
  neededAmong,
  removalObjection,
  strandingObjection,
} from '../../kafka/declared/leaving.ts';
import { surplusListenerObjects } from '../../kafka/declared/listener-objects.ts';
import { podSetMembers } from '../../kafka/declared/members.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { nodeWarningsOf } from '../../kafka/declared/node-warnings.ts';
import { draftsOf, formerPortsInUse } from '../../kafka/declared/objects.ts';
import { downgradeObjection, wantedLevel } from '../../kafka/declared/refusals.ts';
import { stampsOf } from '../../kafka/declared/secrets.ts';
import { balancerWarnings } from '../../kafka/declared/listener-changes.ts';
import { securityWarnings } from '../../kafka/declared/security.ts';
import { metadataVersionAt } from '../../kafka/declared/versions.ts';
import type { Manifest } from '../../kafka/entities/manifest.ts';
import { diskAdvice } from '../../kafka/health.ts';
import { diskTroubleOf } from '../../kafka/snapshot.ts';
import { outlineApply } from '../../operations/apply-kafka.ts';
import { PawlError } from '../../operations/failure.ts';
import { abridged } from '../../operations/lines.ts';
import { machineRefusal, withCorrectAnswers } from '../../services/kafka/machines.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { expectNamespace } from '../../services/namespace.ts';
import { CLUSTER_WINDOWS } from '../../windows/calendar.ts';
import { hasLeftovers, planWithCluster } from '../entities/plan.ts';
import { expectPods } from '../kafka/plan.ts';
import { isLed } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { forecast } from './forecast.ts';
import { type ApplyPlanned, type Asked, shown } from './planned.ts';
import { rehearse } from './rehearse.ts';
import { windowsFor } from './renewal.ts';
import { forecastResizing } from './resizing.ts';
import { forecastRestarts } from './restarts.ts';
import { expectClaims, expectFree, refuse, type Survey, survey } from './survey.ts';

/** Finds the difference, what it would restart, and every reason to refuse it. */
export async function planCluster(step: Step, asked: Asked, manifest: Manifest): Promise<ApplyPlanned> {
  const { declared, roll, policy, timeMs, moving } = asked;
  await expectNamespace(step);
  const found = await survey(step, declared, { converts: moving.convertQuorum });
  const { layout, ledger, present, pods, secrets } = found;
  const { declaration } = layout;
  const { name, kafka } = declaration;
  const drafts = draftsOf(layout, ledger, (node) =>
    stampsOf(secrets.find((secret) => secret.name === node.name)?.content),
  );
  const sets = drafts.filter((draft) => draft.kind === 'PodSet');
  const writes = writesFor(drafts, present);
  const newPods = layout.nodes.filter((node) => !pods.some(({ metadata }) => metadata.name === node.name));

  expectPods(
    roll,
    layout.nodes.map((node) => node.name),
  );
  expectClaims(step, found, drafts);
  await expectFree(step, [
    ...writes.flatMap(({ live, draft }) => (live ? [] : [{ kind: draft.kind, name: draft.metadata.name }])),
    ...secrets
      .filter((secret) => !found.contents.has(secret.name))
      .map((secret) => ({ kind: 'Secret', name: secret.name })),
    ...newPods.map((node) => ({ kind: 'Pod', name: node.name })),
  ]);
  await rehearse(step, pods, sets, writes);
  const blind = await machineRefusal(
    step,
    sets.flatMap(({ spec }) => spec.pods),
    pods,
  );
  if (blind) throw new PawlError(blind.type, blind.message, blind);

  const live = await forecast(step, found, sets, roll);
  const level = live.level ?? ledger.metadataLevel;
  const [{ snapshot }, leaving] = [live.situation, leavingIn(ledger, present)];
  refuse('UNSAFE', removalObjection(ledger, snapshot, leaving) ?? downgradeObjection(declaration, level));
  refuse('UNSAFE', leaderlessObjection(found.recorded, ledger, snapshot));
  const needed = neededAmong(leaving, snapshot);
  refuse('UNSAFE', strandingObjection(needed, drafts, present));

  const members = podSetMembers(sets, await withCorrectAnswers(step, live.pods)).filter(({ pod }) => pod);
  const situation = { ...live.situation, members };
  const target = { ...podSetsTarget(name), clusterId: found.recorded?.clusterId ?? '' };
  const named = sets.map(({ metadata }) => metadata.name);
  const restarts = await forecastRestarts(step, { target, named, request: roll, policy, situation });
  const isSpared = (pod: string) => policy.skip.includes(pod) || restarts.plan.pods.some((each) => each.name === pod);
  const offline = situation.snapshot.find(
    (node) => diskTroubleOf(node) && !isSpared(node.pod) && members.some((each) => each.name === node.pod),
  );
  // A larger volume may be what mends it.
  if (offline && !writes.some(({ draft, live: claim }) => draft.kind === 'PersistentVolumeClaim' && claim))
    refuse('UNSAFE', {
      message: diskTroubleOf(offline) ?? '',
      nextStep: `${diskAdvice(name, layout.namespace, offline.pod)}. To apply without that node, add --skip ${offline.pod}`,
      object: `pod/${offline.pod}`,
    });
  const wanted = wantedLevel(declaration);
  const entities = await planWithCluster(step, found, { manifest, timeMs });
  const resizing = await forecastResizing(step, found, asked, { needed, replicas: entities.replicas ?? [], snapshot });
  const cautions = [
    ...securityWarnings(declaration, found.recorded?.upkeep, pods),
    ...balancerWarnings(layout, present),
    ...entities.warnings,
  ];
  const changes = [...changesOf(found, writes, named), ...entities.changes];
  const plan = {
    name,
    ...shown(changes),
    ...resizing,
    newPods: newPods.map((node) => node.name),
    liveOptions: live.options,
    reloads: live.reloads.length > 0 ? live.reloads : undefined,
    overrides: live.overrides.length > 0 ? live.overrides : undefined,
    roll: restarts.plan,
    raisesMetadataTo:
      level !== undefined && wanted !== undefined && wanted > level ? metadataVersionAt(wanted) : undefined,
    bootstrap: listenerStatuses({ cluster: name, namespace: layout.namespace }, ledger.upkeep, pods).map(
      ({ bootstrapServers }) => bootstrapServers,
    ),
    warnings: [
      ...(kafka.spec.entityOperator
        ? ['spec.entityOperator is left out, as pawl itself looks after topics and users']
        : []),
      ...(ledger.exempt
        ? ['the nodes restart twice: the declared users are super users until Kafka has their ACLs']
        : []),
      ...cautions,
      ...(isLed(step)
        ? []
        : [
            `pods are recreated only while some pawl worker runs, and only a leader renews certificates and allows evictions: keep a "pawl worker" or "pawl server" with leader election running for namespace ${layout.namespace}`,
          ]),
      ...resizing.warnings,
      ...nodeWarningsOf(layout, present),
      ...found.warnings,
      ...live.warnings,
      ...restarts.warnings,
    ],
  };
  const outcome = `${changes.length} ${changes.length === 1 ? 'object changes' : 'objects change'}; ${restarts.outcome}`;
  const { windows, warnings = [] } = roll.window.includes(CLUSTER_WINDOWS)
    ? windowsFor(found, situation.snapshot, writes, plan)
    : { windows: kafka.spec.maintenanceTimeWindows };
  return {
    plan: { ...plan, warnings: [...plan.warnings, ...warnings] },
    outline: abridged(outlineApply(plan)),
    cautions: cautions.length > 0 ? cautions : undefined,
    level: wanted,
    hasClaims: drafts.some(({ kind }) => kind === 'PersistentVolumeClaim'),
    quorum: ledger.quorum && (ledger.quorum.initial ? 'new' : 'dynamic'),
    exposes: kafka.spec.kafka.listeners.some(({ type }) => type !== 'internal') || undefined,
    hasUsers: manifest.users.length > 0 || (await hasLeftovers(step, found)),
    clusterWindows: windows,
    refusal: restarts.refusal,
    outcome,
  };
}

function changesOf(
  { layout, recorded, ledger, present, secrets, contents }: Survey,
  writes: readonly Write[],
  sets: readonly string[],
): Change[] {
  const gone = [
    ...present.filter(({ kind, metadata }) => kind === 'PodSet' && !sets.includes(metadata.name)),
    ...surplusOf(
      layout.nodes.map(({ name }) => name),
      present,
    ),
    ...surplusListenerObjects(layout, present),
  ];
  return [
    ...(recorded
      ? []
      : [{ action: 'create', object: `configmap/${namesOf(layout.declaration.name).ledger}`, detail: '' } as const]),
    ...(ledger.exempt
      ? [
          {
            action: 'update',
            object: `configmap/${namesOf(layout.declaration.name).ledger}`,
            detail: `${ledger.exempt.length} ${ledger.exempt.length === 1 ? 'user is' : 'users are'} exempt from ACLs for one roll`,
          } as const,
        ]
      : []),
    ...secrets
      .filter(({ isChanged }) => isChanged)
      .map(
        ({ name, why = 'its CA or a certificate of yours changed' }): Change =>
          contents.has(name)
            ? { action: 'update', object: `secret/${name}`, detail: why }
            : { action: 'create', object: `secret/${name}`, detail: '' },
      ),
    ...writes.map(({ action, object, detail, draft }) => {
      const kept = formerPortsInUse(draft, present).map(({ port }) => port);
      const meanwhile = kept.length > 0 ? `, and it also serves ${kept.join(' and ')} until the roll is done` : '';
      return { action, object, detail: detail + meanwhile };
    }),
    ...gone.map((object): Change => ({ action: 'delete', object: refOf(object), detail: '' })),
  ];
}
