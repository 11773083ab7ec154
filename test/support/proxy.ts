import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { isDeepStrictEqual } from 'node:util';
import { call, kubeconfigFor, send } from './kube.ts';
import { later } from './wait.ts';

/**
 * Stands between a worker and the lab's API server, or `upstream`, and records every write as `{ label, namespace, effective, status }`.
 * `intercept(request)` may be async. It can `await request.forward()`, and returns "drop" to cut the connection
 * with no reply, or `{ status, body }` to answer by itself. Otherwise the request takes its course.
 */
export async function startProxy(intercept, upstream) {
  const [writes, watches, latestWrites, underWay] = [[], new Set(), new Map(), new Set()];
  const server = createServer((incoming, response) => {
    const shared = { intercept, upstream, writes, watches, latestWrites, underWay };
    relay(incoming, response, shared).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => {
    server.close();
    server.closeAllConnections();
  });
  const cutWatches = () => watches.forEach((response) => response.destroy());
  /** Resolves at a moment when every forwarded write has its answer, and so its record. */
  const settled = async () => {
    while (underWay.size > 0) await Promise.allSettled(underWay);
  };
  return { writes, cutWatches, settled, kubeconfig: kubeconfigFor(`http://127.0.0.1:${server.address().port}`) };
}

async function relay(incoming, response, { intercept, upstream, writes, watches, latestWrites, underWay }) {
  const { method, url } = incoming;
  const body = await text(incoming);
  const path = url.split('?')[0];
  const [, namespace, plural, name] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?/.exec(path) ?? [];
  const isWrite = method !== 'GET' && !url.includes('dryRun=All') && !path.endsWith('accessreviews');
  const isWatch = url.includes('watch=true');
  // A roll writes to several pods, and a test must tell them apart.
  const marks = { 'pawl.dev/restarted': ' (record)', 'pawl.dev/options': ' (options)' };
  const purpose = Object.entries(marks).find(([mark]) => body.includes(mark))?.[1] ?? '';
  const what =
    plural === 'pods' && name ? `pods/${name}${purpose}` : path.endsWith('/status') ? 'status' : (plural ?? path);
  // Noting a request, a wish for the lock or a batch of moves neither takes nor renews the lock.
  const isMoves = body.includes('pawl.dev/moves') || name?.startsWith('pawl-moves-');
  const subject = isMoves
    ? `moves ${what}`
    : /pawl\.dev\/(latest-request|repeated-documents|wanted-by)/.test(body)
      ? `request ${what}`
      : what;
  const label = `${url.includes('dryRun=All') ? 'REHEARSE' : method} ${subject}`;

  async function forwardOnce() {
    const before = isWrite && name ? await call('GET', path) : undefined;
    const headers = { 'content-type': incoming.headers['content-type'] ?? 'application/json' };
    const answer = await send(method, url, { body: body || undefined, headers, server: upstream });
    const reply = { status: answer.statusCode, body: await answer.body.text() };
    if (isWrite) writes.push({ label, namespace, status: reply.status, effective: isEffective(method, before, reply) });
    return reply;
  }
  /** Two writes to one object that overlap would both be compared with its first state, and both count as effective. */
  function forwardInTurn() {
    latestWrites.set(path, Promise.resolve(latestWrites.get(path)).then(forwardOnce, forwardOnce));
    return latestWrites.get(path);
  }
  function forwardWrite() {
    const write = (name ? forwardInTurn() : forwardOnce()).finally(() => underWay.delete(write));
    underWay.add(write);
    return write;
  }
  let forwarded;
  const forward = () => (forwarded ??= isWrite ? forwardWrite() : forwardOnce());

  const verdict = await intercept?.({ label, namespace, path, isWrite, isWatch, forward });
  if (verdict === 'drop') return response.destroy();
  if (isWatch && !verdict) {
    const answer = await send(method, url, { server: upstream });
    watches.add(response.on('close', () => watches.delete(response)));
    return pipeline(answer.body, response.writeHead(answer.statusCode));
  }
  const reply = verdict ?? (await forward());
  response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers }).end(reply.body);
}

/** Whether a write changed anything. The resourceVersion cannot tell, as controllers write too. */
function isEffective(method, before, { status, body }) {
  if (status >= 300) return false;
  if (!before) return true;
  if (method === 'DELETE') return !before.metadata.deletionTimestamp;
  const intent = ({ spec, data, binaryData, metadata: { labels, annotations, ownerReferences } }) => ({
    spec,
    data,
    binaryData,
    labels,
    annotations,
    ownerReferences,
  });
  return !isDeepStrictEqual(intent(before), intent(JSON.parse(body)));
}
