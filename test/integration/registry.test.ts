// Against a stand-in registry, which can misbehave on demand. The lab's tests pull from a real one.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { pack } from 'tar-stream';
import { pullImage } from '../../src/clients/registry/pull.ts';
import { writeFiles } from '../support/bundle.ts';
import { later } from '../support/wait.ts';

function tar(files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
  archive.finalize();
  return buffer(archive);
}

async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** Serves the layers as "app:v1", in an index beside an attestation. `guard` may answer in its place. */
async function serve(layers, guard) {
  const store = new Map();
  const put = (value) => {
    const bytes = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    store.set(digest, bytes);
    return { digest };
  };
  const image = put({ config: put({ config: { Labels: { a: 'b' } } }), layers: layers.map(put) });
  const attestation = { ...put({}), platform: { os: 'unknown', architecture: 'unknown' } };
  const { digest } = put({ manifests: [attestation, { ...image, platform: { os: 'linux', architecture: 'arm64' } }] });
  const contentOf = (url) => store.get(url.endsWith('/v1') ? digest : url.split('/').at(-1));
  const host = await listen((request, response) => guard?.(request, response) ?? response.end(contentOf(request.url)));
  const pull = (accept = () => {}) => pullImage(`${host}/app:v1`, { useHttp: true, skipTlsVerify: false }, accept);
  return { host, digest, contentOf, pull };
}

const asText = (files) => Object.fromEntries([...files].map(([path, content]) => [path, content.toString()]));

test('flattens plain, gzip and many-framed zstd layers with their whiteouts, and pins the digest', async () => {
  const top = await tar({ 'dir/new': '4', 'dir/.wh..wh..opq': '', '.wh.gone': '', '../../escape': '5' });
  const skippable = Buffer.from([0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 0]);
  const zstd = Buffer.concat([
    zstdCompressSync(top.subarray(0, 1024)),
    skippable,
    zstdCompressSync(top.subarray(1024)),
  ]);
  const registry = await serve([
    await tar({ './kept': '1', gone: '2', 'dir/old': '3' }),
    gzipSync(await tar({ kept: 'newer' })),
    zstd,
  ]);

  const { pinned, labels, files } = await registry.pull();

  expect({ pinned, labels }).toEqual({ pinned: `${registry.host}/app@${registry.digest}`, labels: { a: 'b' } });
  expect(asText(files)).toEqual({ kept: 'newer', 'dir/new': '4', escape: '5' });
});

test('logs in for a token with the Docker config, and keeps it from the storage that blobs redirect to', async () => {
  const storageSaw = [];
  const storage = await listen(({ url, headers }, response) => {
    storageSaw.push(headers.authorization);
    response.end(registry.contentOf(url));
  });
  const registry = await serve([await tar({ a: '1' })], ({ url, headers }, response) => {
    if (url.startsWith('/token?scope=repository%3Aapp%3Apull')) {
      return headers.authorization === `Basic ${btoa('me:secret')}`
        ? response.end('{"token":"t"}')
        : response.writeHead(401).end();
    }
    if (headers.authorization !== 'Bearer t') {
      return response
        .writeHead(401, { 'www-authenticate': `Bearer realm="http://${headers.host}/token",service="s"` })
        .end();
    }
    return url.includes('/blobs/') ? response.writeHead(307, { location: `http://${storage}${url}` }).end() : undefined;
  });
  const useConfig = (text) => (process.env.DOCKER_CONFIG = writeFiles({ 'config.json': text }));
  later(() => delete process.env.DOCKER_CONFIG);

  useConfig('{}');
  await expect(registry.pull()).rejects.toMatchObject({ problem: 'denied' });
  useConfig('{"auths": secret');
  await expect(registry.pull()).rejects.toThrow(/config.json is not a valid Docker config$/);
  useConfig(`\uFEFF${JSON.stringify({ auths: { [`https://${registry.host}/`]: { auth: btoa('me:secret') } } })}\r\n`);
  expect(asText((await registry.pull()).files)).toEqual({ a: '1' });
  expect(storageSaw).toEqual([undefined, undefined]);
});

test.each([
  ['content that does not match its digest', 200, 'malformed'],
  ['a missing blob', 404, 'missing'],
  ['a rate limit', 429, 'unreachable'],
  ['a server error', 503, 'unreachable'],
])('%s', async (_, status, problem) => {
  const registry = await serve([], ({ url }, response) =>
    url.includes('/blobs/') ? response.writeHead(status).end('{}') : undefined,
  );
  await expect(registry.pull()).rejects.toMatchObject({ problem });
});

test('a layer that unpacks beyond the limit is refused, and is not even fetched if the labels are', async () => {
  const registry = await serve([gzipSync(Buffer.alloc(65 << 20))]);
  const refuse = () => {
    throw new Error('not a bundle');
  };
  await expect(registry.pull()).rejects.toThrow('a layer cannot be unpacked: it is too large');
  await expect(registry.pull(refuse)).rejects.toThrow('not a bundle');
});
