// The steps that take from users all that pawl has given them.
import { isExempting } from '../kafka/declared/security.ts';
import { formatList } from '../kafka/format-list.ts';
import { type DeleteUserPlan, outlineUserDeletion } from '../operations/delete-user.ts';
import { abridged } from '../operations/lines.ts';
import type { Outcome } from '../operations/protocol.ts';
import type { Cluster } from '../services/kafka/cluster.ts';
import { readClientsCa } from '../services/kafka/entities/clients-ca.ts';
import { converge, forecast } from '../services/kafka/entities/converge.ts';
import { currentBroker, readEntities, type Site } from '../services/kafka/entities/site.ts';
import { ownPrincipals, Users } from '../services/kafka/entities/users.ts';
import { readLedger } from '../services/kafka/inventory.ts';
import { readPods } from '../services/kafka/podsets.ts';
import type { Reach } from '../services/kafka/target.ts';
import { defineStep } from './define-step.ts';
import { expectNoProblem, guardOf, readRivals, requestBy } from './entities/request.ts';
import { ENTITIES, USERS } from './entities/rights.ts';
import { expectNoOperator, findTarget, siteOf } from './entities/target.ts';
import { withCluster } from './kafka/with-cluster.ts';
import type { Step } from './step.ts';

interface Deletion {
  readonly users: readonly string[];
  readonly timeMs: number;
}

export const planUserDeletion = defineStep({ disruptive: false, rights: [ENTITIES] }, plan);
export const deleteUsers = defineStep({ disruptive: true, rights: [USERS] }, carryOut);

async function plan(step: Step, { reach, ...deletion }: Deletion & { reach: Reach }) {
  const { target, clusterWindows } = await findTarget(step, reach);
  const { podSets } = target;
  const [ledger, pods = []] =
    podSets === undefined ? [] : [await readLedger(step, podSets), await readPods(step, podSets)];
  return withCluster(step, target, async (cluster) => {
    const pass = await passOf(step, cluster, target, deletion);
    const { verdicts, problems } = await forecast(await currentBroker(cluster), pass);
    expectNoProblem(problems.values());
    const entryOf = (name: string) => pass.ledger.users.get(name);
    const known = verdicts.filter(({ name, work }) => work ?? entryOf(name)?.digest);
    // To answer that there is no such user would pass for its being locked out.
    expectNoProblem(
      verdicts
        .filter((each) => !known.includes(each))
        .flatMap(({ warnings }) => warnings)
        .map((message) => ({ type: 'CONFLICT', message, nextStep: "Remove that with Kafka's own tools" })),
    );
    const superUsers = known
      .filter(({ name }) => ledger?.superUsers?.includes(entryOf(name)?.principal ?? ''))
      .map(({ name }) => name);
    const plan: DeleteUserPlan = {
      name: step.operation.target,
      changes: known.map(({ name, details }) => ({
        action: 'delete',
        object: `user/${name}`,
        detail: formatList(details, 6).slice(0, 300),
      })),
      missing: verdicts.flatMap((each) => (known.includes(each) ? [] : [each.name])),
      warnings: [
        ...abridged(verdicts.flatMap(({ warnings }) => warnings)),
        ...(superUsers.length > 0
          ? [
              `the cluster's superUsers still name ${formatList(superUsers)}, so a certificate or an open connection keeps every right. Change that list and apply it`,
            ]
          : []),
        ...(known.length > 0 && isExempting(ledger, pods)
          ? ['the users that were declared stay super users until an apply has finished turning authorization on']
          : []),
      ],
    };
    const outcome = `delete ${
      formatList(
        known.map(({ name }) => name),
        10,
      ) || 'no user'
    }`;
    return { plan, outline: abridged(outlineUserDeletion(plan)), target, clusterWindows, outcome };
  });
}

function carryOut(step: Step, { target, ...deletion }: Deletion & { target: Site['target'] }): Promise<Outcome> {
  return withCluster(step, target, async (cluster) => {
    const pass = await passOf(step, cluster, target, deletion);
    const { problems } = await converge(siteOf(step, target), cluster, pass, {
      guard: guardOf(step),
      isAllOrNothing: true,
    });
    expectNoProblem(problems.values());
    return { outcome: 'they are gone' };
  });
}

async function passOf(step: Step, cluster: Cluster, target: Site['target'], { users, timeMs }: Deletion) {
  await expectNoOperator(step, target, 'user');
  const site = siteOf(step, target);
  const claims = [...new Set(users)].map((name) => ({ name, owner: requestBy(step, '', timeMs) }));
  const [ledger, own] = await Promise.all([readEntities(site), ownPrincipals(site, cluster)]);
  const entities = new Users(site, { own, clientsCa: () => readClientsCa(site, step.operation.target) });
  return { entities, claims, ledger, rivals: await readRivals(site, 'user', claims, ledger.users) };
}
