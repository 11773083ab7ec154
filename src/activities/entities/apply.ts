// The steps of an apply that write users and topics.
import type { Claim } from '../../kafka/entities/claims.ts';
import { leftoversIn, type Owned } from '../../kafka/entities/ledger.ts';
import { parseManifest } from '../../kafka/entities/manifest.ts';
import { claimsOf, ownersAmong } from '../../kafka/entities/resources.ts';
import type { UserDocument } from '../../kafka/entities/schema.ts';
import { principalOf } from '../../kafka/entities/users.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { readClientsCa } from '../../services/kafka/entities/clients-ca.ts';
import { converge, type Pass } from '../../services/kafka/entities/converge.ts';
import { readResources } from '../../services/kafka/entities/resources.ts';
import { readEntities, type Site } from '../../services/kafka/entities/site.ts';
import { Topics } from '../../services/kafka/entities/topics.ts';
import { ownPrincipals, Users } from '../../services/kafka/entities/users.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { passOf, warningsOf } from './pass.ts';
import { expectNoProblem, guardOf, noteRepeat } from './request.ts';
import { expectNoOperator, readDeclaredSite, siteOf } from './target.ts';

export interface Applying {
  readonly documents: string;
  /** When the operation was created. */
  readonly timeMs: number;
  /** By default, the declared cluster that the operation is about. */
  readonly target?: Site['target'];
}

type Applied = Promise<Outcome & { warnings: string[] }>;

export async function applyTopics(step: Step, { documents, timeMs, target }: Applying): Applied {
  const [{ topics }, site] = [parseManifest(documents), await findSite(step, target)];
  await expectNoOperator(step, site.target, 'topic');
  return withCluster(step, site.target, async (cluster) => {
    const { verdicts, outcome } = await carryOut(
      step,
      site,
      cluster,
      await passOf(step, site, new Topics(), topics, timeMs),
    );
    return { outcome, warnings: warningsOf(topics, verdicts) };
  });
}

export async function applyUsers(step: Step, { documents, timeMs, target }: Applying): Applied {
  const [{ name, users }, site] = [parseManifest(documents), await findSite(step, target)];
  await expectNoOperator(step, site.target, 'user');
  return withCluster(step, site.target, async (cluster) => {
    const circumstances = { own: await ownPrincipals(site, cluster), clientsCa: () => readClientsCa(site, name) };
    const pass = await passOf(step, site, new Users(site, circumstances), users, timeMs);
    const { verdicts, outcome, ledger } = await carryOut(step, site, cluster, pass);
    await removeLeftovers(step, site, cluster, { ...pass, entities: new Users(site, circumstances), ledger });
    const exempt = target ? undefined : (await readLedger(step, name))?.exempt;
    if (exempt) await applyExemptResources(step, site, cluster, new Users(site, circumstances), new Set(exempt));
    return { outcome, warnings: warningsOf(users, verdicts) };
  });
}

async function removeLeftovers(
  step: Step,
  site: Site,
  cluster: Cluster,
  pass: Pick<Pass<Claim, Owned, unknown>, 'ledger' | 'rivals'> & { entities: Users },
): Promise<void> {
  const claims = leftoversIn(pass.ledger).map(([name, { request }]) => ({ name, owner: { request } }));
  const { problems } = await converge(
    site,
    cluster,
    { ...pass, claims },
    { guard: guardOf(step), isAllOrNothing: false },
  );
  expectNoProblem(problems.values());
}

/** The leader would get to them too, but their exemption must not end before it has. */
async function applyExemptResources(
  step: Step,
  site: Site,
  cluster: Cluster,
  entities: Users,
  exempt: ReadonlySet<string>,
): Promise<void> {
  const [ledger, resources] = await Promise.all([
    readEntities(site),
    readResources(site, 'user', step.operation.target),
  ]);
  const claims = claimsOf<UserDocument>(resources, ledger.users)
    .claims.filter(({ document }) => exempt.has(principalOf(document)))
    .map((claim) => {
      const entry = ledger.users.get(claim.name);
      return {
        ...claim,
        owner: { ...claim.owner, binding: entry?.resource === claim.owner.resource ? entry?.binding : undefined },
      };
    });
  const rivals = { resources: ownersAmong(resources), repeats: new Map<string, number>(), nowMs: Date.now() };
  const { problems } = await converge(
    site,
    cluster,
    { entities, claims, ledger, rivals },
    { guard: guardOf(step), isAllOrNothing: false },
  );
  // A user that a file has declared gets its ACLs from there.
  expectNoProblem([...problems].flatMap(([name, problem]) => (ledger.users.get(name)?.request ? [] : [problem])));
}

async function carryOut<C extends Claim, Entry extends Owned, Work>(
  step: Step,
  site: Site,
  cluster: Cluster,
  pass: Pass<C, Entry, Work>,
) {
  const { verdicts, problems, ledger } = await converge(site, cluster, pass, {
    guard: guardOf(step),
    isAllOrNothing: true,
  });
  expectNoProblem(problems.values());
  await noteRepeat(site, pass.claims, pass.entities.entriesIn(ledger));
  const count = verdicts.filter(({ work }) => work).length;
  return {
    verdicts,
    ledger,
    outcome: count > 0 ? `wrote ${count} of ${verdicts.length} ${pass.entities.noun}s` : undefined,
  };
}

async function findSite(step: Step, target: Applying['target']): Promise<Site> {
  return target ? siteOf(step, target) : readDeclaredSite(step, step.operation.target);
}
