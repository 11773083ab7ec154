import type { Operation } from '../gen/pawl/v1/operations_pb.ts';
import { isFinished } from '../operations/api.ts';
import type { OperationContext } from '../operations/progress.ts';
import { SEARCH_ATTRIBUTES } from '../operations/protocol.ts';
import type { Store } from './store.ts';

/** The embedded operations on one target that have not finished, dry runs aside. */
export async function unfinishedOn(
  store: Store,
  { kind, namespace, target }: Pick<OperationContext, 'kind' | 'namespace' | 'target'>,
  server: string,
): Promise<Operation[]> {
  const filter = `ExecutionStatus = 'Running' AND ${SEARCH_ATTRIBUTES.namespace} = '${namespace}'`;
  const { items } = await store.list({ pageSize: 200 }, filter);
  return (await store.refresh(items))
    .filter(({ memo }) => memo.origin?.server === server && !memo.dryRun)
    .map(({ operation }) => operation)
    .filter((operation) => operation.kind === kind && operation.target === target && !isFinished(operation));
}
