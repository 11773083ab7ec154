// Kafka takes no ACL until its controllers have an authorizer, and a broker that has one denies whoever lacks ACLs. So
// while authorization is turned on in a running cluster, the declared users are super users: they could do all anyway.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import type { Ledger } from '../../kafka/declared/ledger.ts';
import type { Declaration } from '../../kafka/declared/schema.ts';
import { declaredSuperUsers, hasAuthorizer } from '../../kafka/declared/security.ts';
import { aclsOf, keyOf } from '../../kafka/entities/acls.ts';
import { parseManifest } from '../../kafka/entities/manifest.ts';
import { claimsOf } from '../../kafka/entities/resources.ts';
import { isLeftAlone, type UserDocument } from '../../kafka/entities/schema.ts';
import { principalOf } from '../../kafka/entities/users.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readResources } from '../../services/kafka/entities/resources.ts';
import { currentBroker, readEntities, type Site } from '../../services/kafka/entities/site.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { readPods } from '../../services/kafka/podsets.ts';
import { declaredSiteOf } from '../entities/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { writeLedger } from './store.ts';

/** What the ledger should have as `exempt`. It throws if a declared user would be left without ACLs. */
export async function exemptionOf(
  step: Step,
  declaration: Declaration,
  inFile: readonly UserDocument[],
  before: Ledger,
  pods: readonly Pod[],
): Promise<string[] | undefined> {
  const { name, kafka } = declaration;
  if (!kafka.spec.kafka.authorization) return undefined;
  const isBeginning = !pods.every(hasAuthorizer);
  if (!isBeginning && !before.exempt) return undefined;
  const site = declaredSiteOf(step, name, before);
  const { entries, users } = await readUsers(site, name, inFile);
  const superUsers = new Set(declaredSuperUsers(declaration));

  const absent = [...entries].flatMap(([user, { principal, digest, acls }]) =>
    digest &&
    !acls &&
    !users.has(user) &&
    !superUsers.has(principal ?? '') &&
    (isBeginning || before.exempt?.includes(principal ?? ''))
      ? [user]
      : [],
  );
  expectNone(name, absent);
  const needing = [...users.values()].filter((user) => !superUsers.has(principalOf(user)));
  const bare = needing.filter(
    (user) => !user.spec.authorization && (isBeginning || before.exempt?.includes(principalOf(user))),
  );
  if (bare.length > 0)
    throw new PawlError(
      'UNSAFE',
      `authorization would cut off the user ${formatList(
        bare.map(({ metadata }) => metadata.name),
        10,
      )}, who has no spec.authorization`,
      {
        nextStep: 'Give each its ACLs, or an empty list of acls if it is to be denied',
      },
    );
  // Once every node has its authorizer, a further user would cost a roll and has nothing to lose.
  const added = isBeginning ? needing.filter(({ spec }) => spec.authorization?.acls.length).map(principalOf) : [];
  const exempt = [...new Set([...(before.exempt ?? []), ...added])].sort();
  return exempt.length > 0 ? exempt : undefined;
}

/** The users must have their ACLs. The nodes learn of the end from the next write of their objects. */
export async function endExemption(step: Step, { documents }: { documents: string }): Promise<Outcome> {
  const { name: cluster, users: inFile } = parseManifest(documents);
  const [ledger, pods] = await Promise.all([readLedger(step, cluster), readPods(step, cluster)]);
  if (!ledger?.exempt) return {};
  const lacking = pods.filter((pod) => !hasAuthorizer(pod)).map(({ metadata }) => metadata.name);
  if (lacking.length > 0)
    throw new PawlError(
      'UNSAFE',
      `${formatList(lacking)} has no authorizer yet, so the declared users are still super users`,
      {
        object: `pod/${lacking[0]}`,
        nextStep: 'Apply again without skipping it',
      },
    );
  // A resource may have been paused, spoilt or lost during the roll, and the ledger tells only what pawl meant to set.
  const site = declaredSiteOf(step, cluster, ledger);
  const { entries, users } = await readUsers(site, cluster, inFile);
  const live =
    (await withCluster(step, site.target, async (kafka) => (await currentBroker(kafka)).client.users.acls())) ?? [];
  const [keys, exempt] = [new Set(live.map(keyOf)), new Set(ledger.exempt).difference(new Set(ledger.superUsers))];
  const unserved = [...new Set([...users.keys(), ...entries.keys()])].filter((name) => {
    const [document, entry] = [users.get(name), entries.get(name)];
    const principal = document ? principalOf(document) : entry?.digest && entry.principal;
    if (!principal || !exempt.has(principal)) return false;
    const rules = document?.spec.authorization?.acls;
    const needed = document ? rules && [...aclsOf(principal, rules).keys()] : entry?.acls;
    return !needed?.every((key) => keys.has(key));
  });
  expectNone(cluster, unserved);
  await writeLedger(step, cluster, { ...ledger, exempt: undefined });
  return { outcome: 'from their next start on, the nodes go by the ACLs alone' };
}

async function readUsers(site: Site, cluster: string, inFile: readonly UserDocument[]) {
  const [{ users: entries }, resources] = await Promise.all([readEntities(site), readResources(site, 'user', cluster)]);
  const ofResources = claimsOf<UserDocument>(resources, entries).claims.filter(
    (claim) => !entries.get(claim.name)?.request,
  );
  const documents = [
    ...ofResources.map(({ document }) => document),
    ...inFile.filter(({ metadata }) => !isLeftAlone(metadata)),
  ];
  return { entries, users: new Map(documents.map((document) => [document.metadata.name, document])) };
}

function expectNone(cluster: string, cutOff: readonly string[]): void {
  if (cutOff.length === 0) return;
  throw new PawlError(
    'UNSAFE',
    `authorization would cut off the user ${formatList(cutOff, 10)}, for whom no valid document or resource gives ACLs`,
    {
      nextStep: `Apply each KafkaUser together with the cluster, mend its resource, or run "pawl kafka delete-user ${cluster}" for it`,
    },
  );
}
