// What an apply would do to topics and users.
import { ifAnswered } from '../../clients/kafka/error.ts';
import type { Link } from '../../clients/kafka/session.ts';
import type { Change } from '../../kafka/declared/difference.ts';
import { weakenedIn } from '../../kafka/declared/durability.ts';
import { optionsOf } from '../../kafka/declared/options.ts';
import { topicOrderObjection, userOrderObjection } from '../../kafka/entities/order.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { idsWith } from '../../kafka/declared/ledger.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { contentsOf } from '../../kafka/declared/secrets.ts';
import { levelOf } from '../../kafka/declared/versions.ts';
import type { Verdict } from '../../kafka/entities/claims.ts';
import { leftoversIn, type Owned } from '../../kafka/entities/ledger.ts';
import type { Manifest } from '../../kafka/entities/manifest.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Goal } from '../../kafka/rebalance/moves.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import { clientsCaAmong, readClientsCa } from '../../services/kafka/entities/clients-ca.ts';
import { forecast } from '../../services/kafka/entities/converge.ts';
import { currentBroker, readEntities, type Site } from '../../services/kafka/entities/site.ts';
import { Topics } from '../../services/kafka/entities/topics.ts';
import { ownPrincipals, Users } from '../../services/kafka/entities/users.ts';
import { podSetSource } from '../../services/kafka/podsets.ts';
import { refuse, type Survey } from '../declared/survey.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { passOf, warningsOf } from './pass.ts';
import { expectNoProblem } from './request.ts';
import { declaredSiteOf, expectNoOperator, siteOf } from './target.ts';

export interface EntityPlan {
  readonly changes: Change[];
  readonly warnings: string[];
  /** The topics that must be moved to another number of replicas. */
  readonly replicas?: Goal['replicas'];
}

interface Asked {
  readonly manifest: Manifest;
  readonly timeMs: number;
}

export async function planAlone(step: Step, target: Site['target'], asked: Asked): Promise<EntityPlan> {
  const { manifest } = asked;
  if (manifest.topics.length > 0) await expectNoOperator(step, target, 'topic');
  if (manifest.users.length > 0) await expectNoOperator(step, target, 'user');
  const site = siteOf(step, target);
  return withCluster(step, target, async (cluster) => {
    const own = await ownPrincipals(site, cluster);
    const users = new Users(site, { own, clientsCa: () => readClientsCa(site, manifest.name) });
    const { changes, warnings, replicas } = await plan(step, site, await currentBroker(cluster), asked, {
      users,
      topics: new Topics({ isPlan: true }),
    });
    return { changes, warnings, replicas };
  });
}

/** Whether users that were deleted while the cluster had no authorizer still have ACLs, which are about to count. */
export async function hasLeftovers(step: Step, { layout: { declaration }, ledger }: Survey): Promise<boolean> {
  if (!declaration.kafka.spec.kafka.authorization) return false;
  const site = declaredSiteOf(step, declaration.name, ledger);
  return leftoversIn(await readEntities(site)).length > 0;
}

/** The cluster may be new, or down until this very apply has mended it. */
export async function planWithCluster(step: Step, found: Survey, asked: Asked): Promise<EntityPlan> {
  const { name, topics, users } = asked.manifest;
  if (topics.length + users.length === 0) return { changes: [], warnings: [] };
  const { layout, recorded, ledger, certificateLayout, secrets, pods, present } = found;
  const { version, authorization, config } = layout.declaration.kafka.spec.kafka;
  const site = declaredSiteOf(step, name, ledger);
  const contents = new Map([...found.contents, ...contentsOf(secrets)]);
  const entities = {
    users: new Users(site, {
      own: [],
      clientsCa: () => clientsCaAmong({ layout: certificateLayout, contents }),
      willAuthorize: authorization !== undefined,
    }),
    topics: new Topics({
      isPlan: true,
      coming: { brokers: idsWith(ledger, 'broker').length, knowsRelease: levelOf(version) !== undefined },
    }),
  };
  const [weakened] = [recorded?.durability, ...pods.filter(isBroker).map(optionsOf)].flatMap(
    (earlier) => (earlier && weakenedIn(earlier, config)) ?? [],
  );
  const demoted = (authorization && recorded?.superUsers?.filter((each) => !ledger.superUsers?.includes(each))) ?? [];
  const look = async (cluster?: Cluster): Promise<EntityPlan> => {
    const broker = cluster && (await ifAnswered(currentBroker(cluster)));
    const { ofTopics, ofUsers, ...planned } = await plan(step, site, broker, asked, entities);
    if (ledger.metadataLevel === undefined) return planned;
    refuse('UNSAFE', topicOrderObjection(weakened, ofTopics, !broker) ?? userOrderObjection(demoted, ofUsers));
    if (broker) return planned;
    const detail = 'as far as it differs, which no broker could tell beforehand';
    return { ...planned, changes: planned.changes.map(({ object }) => ({ action: 'update', object, detail })) };
  };
  if (pods.length === 0 || !present.some(({ kind }) => kind === 'PodSet')) return look();
  return Cluster.observe(step, site.target, look, podSetSource(step, name, contents.get(namesOf(name).admin)));
}

async function plan(
  step: Step,
  site: Site,
  broker: Link | undefined,
  { manifest, timeMs }: Asked,
  entities: { users: Users; topics: Topics },
) {
  const ofUsers = await passOf(step, site, entities.users, manifest.users, timeMs);
  const ofTopics = await passOf(step, site, entities.topics, manifest.topics, timeMs, ofUsers.ledger);
  const [users, topics] = [await forecast(broker, ofUsers), await forecast(broker, ofTopics)];
  expectNoProblem([...users.problems.values(), ...topics.problems.values()]);
  return {
    ofUsers: users.verdicts,
    ofTopics: topics.verdicts,
    replicas: topics.verdicts.flatMap(({ work }) => work?.replicas ?? []),
    // What exists comes first, as a long plan shows only its start.
    changes: [
      ...changesOf('user', users.verdicts, ofUsers.ledger.users),
      ...changesOf('topic', topics.verdicts, ofUsers.ledger.topics),
    ].toSorted((a, b) => Number(a.action === 'create') - Number(b.action === 'create')),
    warnings: warningsOf([...manifest.users, ...manifest.topics], [...users.verdicts, ...topics.verdicts]),
  };
}

function changesOf(
  noun: string,
  verdicts: readonly Verdict<unknown, unknown>[],
  entries: ReadonlyMap<string, Owned>,
): Change[] {
  return verdicts.flatMap(({ name, action, work, details }) => {
    const detail = work
      ? formatList(details, 6).slice(0, 300)
      : 'it is as declared, and pawl looks after it from now on';
    return work || !entries.get(name)?.digest ? [{ action, object: `${noun}/${name}`, detail }] : [];
  });
}
