// An apply changes the cluster before its users and topics. What those should make up for would be lost in between.
import type { Objection } from '../declared/refusals.ts';
import type { Verdict } from './claims.ts';
import type { TopicEntry, UserEntry } from './ledger.ts';
import { guardsRecords, weakensTopic } from './topic-options.ts';
import type { TopicWork } from './topics.ts';
import type { UserWork } from './users.ts';

/** `weakened` is a broker's option. With `mayExist`, no broker could tell that a topic is new. */
export function topicOrderObjection(
  weakened: string | undefined,
  verdicts: readonly Verdict<TopicEntry, TopicWork>[],
  mayExist: boolean,
): Objection | undefined {
  if (!weakened) return undefined;
  for (const { name, work } of verdicts) {
    // A policy can be weaker and stronger at once: from delete to compact, the brokers' retention ceases to count.
    const strengthened = (work?.changes ?? []).flatMap(({ name: option, from, value }) =>
      option !== 'cleanup.policy' && from !== undefined && weakensTopic(option, from, value) ? [] : [option],
    );
    const option = [...strengthened, ...Object.keys((mayExist && work?.create?.config) || {})].find(guardsRecords);
    if (option)
      return {
        message: `the brokers' ${weakened} would keep records less safely before the topic ${name} has its own ${option}`,
        nextStep: `Apply the topics first, with ${weakened} as it was`,
      };
  }
  return undefined;
}

/** `demoted` are the principals that are super users no longer. */
export function userOrderObjection(
  demoted: readonly string[],
  verdicts: readonly Verdict<UserEntry, UserWork>[],
): Objection | undefined {
  const user = verdicts.find(({ work }) => work?.add.some(({ principal }) => demoted.includes(principal)));
  return (
    user && {
      message: `the user ${user.name} would cease to be a super user before it has its ACLs, and be cut off during the roll`,
      nextStep: 'Apply the users first, with superUsers as it was',
    }
  );
}
