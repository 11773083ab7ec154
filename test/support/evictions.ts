import { send } from './kube.ts';
import { until } from './wait.ts';

/** Returns the status of the answer. */
export async function evict(namespace, name, query = '') {
  const body = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
  const path = `${namespace.path('pods', name)}/eviction${query}`;
  const answer = await send('POST', path, { body, headers: { 'content-type': 'application/json' } });
  await answer.body.dump();
  return answer.statusCode;
}

/** Asks for all at once, ten times a second, until each is evicted. Returns the statuses that it has seen. */
export async function evictAll({ namespace, brokers }, evicted = () => {}) {
  const seen = new Set();
  const isEvicted = (pod) => evict(namespace, pod).then((status) => seen.add(status) && status === 201);
  await Promise.all(
    brokers.map((pod) => until(`the eviction of ${pod}`, () => isEvicted(pod)).then(() => evicted(pod))),
  );
  return [...seen].toSorted((a, b) => a - b);
}
