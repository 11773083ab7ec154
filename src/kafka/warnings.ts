// What a person should know of a roll before it begins.
import { tooSmallBudget } from './budgets.ts';
import { formatList } from './format-list.ts';
import type { Member } from './members.ts';
import { ephemeralPartsOf } from './only-copy.ts';
import type { Situation } from './restart.ts';
import type { Choice, Wanted } from './selection.ts';
import { identityOf, type Policy } from './snapshot.ts';

export function rollWarnings(
  choices: readonly Choice[],
  batches: readonly (readonly unknown[])[],
  situation: Situation,
  request: Wanted & Pick<Policy, 'ignorePdb'> & { readonly maxParallel: number },
): string[] {
  const { snapshot } = situation;
  const names = (members: readonly Member[]) =>
    formatList(
      members.map(({ name }) => name),
      10,
    );
  const restarting = choices.filter((choice) => 'reasons' in choice).map(({ member }) => member);
  const withStatus = (status: string) =>
    choices.filter((choice) => 'status' in choice && choice.status === status).map(({ member }) => member);

  const forgetful = restarting.filter((member) => ephemeralPartsOf(member, situation));
  const unknown = Map.groupBy(
    choices.flatMap((choice) =>
      'status' in choice && choice.status === 'unknown' && choice.member.pod ? [choice] : [],
    ),
    ({ detail }) => detail,
  );
  const contested = choices
    .filter(
      (choice) =>
        choice.member.owner.kind === 'Kafka' &&
        'reasons' in choice &&
        choice.reasons.some((reason) => reason !== 'requested'),
    )
    .map(({ member }) => member);
  const others = request.pods.length > 0 ? [] : [...new Set(withStatus('not named').map(({ owner }) => owner.name))];
  const brokers = restarting.filter(({ name }) => identityOf(snapshot, name)?.controller === false);
  const isSerial = request.maxParallel > 1 && restarting.length > 1 && batches.every((batch) => batch.length === 1);

  return [
    forgetful.length > 0 &&
      `${names(forgetful)}: the logs are in an emptyDir or other storage that goes with the pod, so a restart empties them, and only what another node holds is copied back`,
    ...[...unknown].map(
      ([why, group]) =>
        `no restart for ${names(group.map(({ member }) => member))}, as it is unknown whether one is needed: ${why}`,
    ),
    contested.length > 0 &&
      `Strimzi may already be working on ${names(contested)}. It then finishes that first, and pawl restarts only what is left`,
    others.length > 0 &&
      `${others.join(' and ')} belongs to the same Kafka cluster. It is watched but not restarted: name it too for that`,
    isSerial && `the pods restart one at a time, as ${whySerial(brokers, situation, request.ignorePdb)}`,
  ].filter((warning) => warning !== false);
}

function whySerial(brokers: readonly Member[], { budgets }: Situation, ignorePdb: boolean): string {
  if (brokers.length < 2) return 'controllers always go alone';
  if (brokers.every(({ serial }) => serial)) return 'an OrderedReady StatefulSet brings them back that way';
  const budget = ignorePdb
    ? undefined
    : tooSmallBudget(
        brokers.slice(0, 2).flatMap(({ pod }) => pod ?? []),
        budgets,
      );
  return budget
    ? `the disruption budget ${budget.metadata.name} allows no more`
    : 'no two brokers can be spared together';
}
