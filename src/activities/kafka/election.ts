import { setTimeout as sleep } from 'node:timers/promises';
import { expectKafkaError, KafkaError } from '../../clients/kafka/error.ts';
import { misplacedLeaders } from '../../kafka/rejoin.ts';
import { nodeOf, type Snapshot } from '../../kafka/snapshot.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import type { Look, Step } from '../step.ts';
import type { Restart } from './batch.ts';
import type { Rejoined } from './rejoin.ts';

const PATIENCE_MS = 15_000;
/** An election that is over by then is not worth a report. */
const USUAL_MS = 1000;

/** Hands leadership back by preferred election. The restart stands even if that fails, so it returns warnings. */
export async function restoreLeaders(
  step: Step,
  cluster: Cluster,
  rejoined: Rejoined,
  later: Restart['later'],
): Promise<string[]> {
  const [name] = rejoined.back;
  if (name === undefined) return [];
  const laterIds = later.flatMap(({ nodeId }) => nodeId ?? []);
  const startedMs = performance.now();
  let known: Snapshot | undefined = rejoined.snapshot;
  let problem = 'the election had no effect';

  const look = async (): Promise<Look<string[]>> => {
    const members = performance.now() - startedMs < USUAL_MS ? rejoined.members : await cluster.members();
    const pod = members.find((member) => member.name === name)?.pod;
    const snapshot = known ?? (await cluster.quickSnapshot(members, [name]));
    known = undefined;
    const { answer } = nodeOf(snapshot, name);
    const { all, electable } = misplacedLeaders(snapshot, name, laterIds);
    if (answer && all.length === 0) return { done: [] };
    const givenUp = () => ({ done: [`some leaders are not on their preferred broker: ${problem}`] });
    if (performance.now() - startedMs > PATIENCE_MS) return givenUp();

    try {
      if (!answer || !pod) throw new KafkaError('silent', `${name} does not answer`);
      if (electable.length === 0) throw new KafkaError('rejected', 'the preferred broker is silent or not in sync');
      await (await cluster.link(pod)).client.electPreferred(electable);
      // The last restart looks at every leader again.
      if (later.length > 0 && electable.length === all.length) return { done: [] };
    } catch (error) {
      problem = expectKafkaError(error).message;
      if (expectKafkaError(error).problem === 'denied') return givenUp();
    }
    return {
      blocker: {
        reason: 'Electing',
        message: 'leaders are moving back to their preferred brokers',
        object: `pod/${name}`,
      },
    };
  };

  while (performance.now() - startedMs < USUAL_MS) {
    const seen = await look();
    if ('done' in seen) return seen.done;
    await sleep(30);
  }
  return step.waitFor(look);
}
