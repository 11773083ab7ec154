// Reads an operation's history, and asks its cluster and registry whether that has been overtaken.
import { expectSameCluster } from '../activities/cluster-identity.ts';
import { classify } from '../activities/faults.ts';
import { type Course, loadSteps } from '../activities/load.ts';
import type { Clusters } from '../clients/kube/clientset.ts';
import { PawlError } from '../operations/failure.ts';
import { kindNamed } from '../operations/kinds.ts';
import type { Memo } from '../operations/progress.ts';
import { readHistory } from './history.ts';
import type { Keyed } from './key-store.ts';

export async function whyOutdated(
  temporal: Keyed,
  clusters: Clusters,
  { operation }: Memo,
): Promise<string | undefined> {
  const kind = kindNamed(operation.kind);
  const check = kind && (await loadSteps(kind)).whyOutdated;
  if (!check) return undefined;
  try {
    const place = { kube: clusters(operation.context), namespace: operation.namespace, operation };
    const course = await courseOf(temporal, operation.id);
    if (!course) return undefined;
    await expectSameCluster(place, course.cluster);
    return await check(place, course);
  } catch (error) {
    const { type, message, object } = classify(error, { failFast: true }).failure;
    throw new PawlError(type, `cannot tell whether ${operation.id} is outdated: ${message}`, {
      object,
      nextStep: `Run the command again, go on with that operation as it is with "pawl ops resume ${operation.id}", or end it with "pawl ops cancel ${operation.id}"`,
    });
  }
}

/** It leaves out all that pawl has not signed, as a request says what pawl would pull. */
async function courseOf(
  { client, key, namespace }: Keyed,
  id: string,
): Promise<(Course & { cluster?: string }) | undefined> {
  const handle = client.workflow.getHandle(id);
  const { runId, status } = await handle.describe();
  const { events } = await client.workflow.getHandle(id, runId).fetchHistory();
  const { input, steps: all } = await readHistory(events ?? [], { key, namespace, workflowId: id });
  if (!input.signed && !key.inherits(runId)) return undefined;

  const steps = all.filter(({ call }) => call.signed ?? !input.signed);
  const returns = steps.flatMap(({ name, returned }) =>
    returned && 'done' in returned && (returned.signed ?? !input.signed) ? [{ name, ...returned }] : [],
  );
  const carried = Object.entries(input.carried?.results ?? {}).map(
    ([key, results]) => [key.replace(/.*\//, ''), results.at(-1)] as const,
  );
  return {
    state:
      status.name === 'COMPLETED'
        ? 'succeeded'
        : ['RUNNING', 'CONTINUED_AS_NEW'].includes(status.name)
          ? 'open'
          : 'failed',
    request: input.request,
    begun: new Set([...carried.map(([name]) => name), ...steps.map(({ name }) => name)]),
    done: {
      ...input.carried?.latest,
      ...Object.fromEntries(carried.filter(([, result]) => result)),
      ...Object.fromEntries(returns.map(({ name, done }) => [name, done])),
    },
    cluster: input.carried?.cluster ?? returns.find(({ cluster }) => cluster)?.cluster,
  };
}
