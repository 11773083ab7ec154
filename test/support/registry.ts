// A stand-in registry on loopback, which can misbehave on demand. The lab's tests pull from a real one.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { withImage } from '../../src/clients/registry/image.ts';
import { run, tempDir } from './process.ts';
import { later } from './wait.ts';

/** A value is a file's content, or else a tar header such as `{ type: 'symlink', linkname }`. */
export function tar(files) {
  const archive = pack();
  for (const [name, value] of Object.entries(files)) {
    if (typeof value === 'string' || Buffer.isBuffer(value)) archive.entry({ name }, value);
    else archive.entry({ name, ...value });
  }
  archive.finalize();
  return buffer(archive);
}

export async function listen(handler, tls) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, host: `127.0.0.1:${port}` };
}

/** Serves an image as "app:v1", in an index beside an attestation. `guard` answers in its place by returning something. */
export async function serveImage({ layers, labels = {}, guard, tls, index } = {}) {
  const store = new Map();
  const put = (value) => {
    const bytes = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    store.set(digest, bytes);
    return { digest, size: bytes.length };
  };
  const blobs = (layers ?? [await tar({ a: '1' })]).map(put);
  const manifest = (Labels) => put({ config: put({ config: { Labels } }), layers: blobs });
  const attestation = { ...put({}), platform: { os: 'unknown', architecture: 'unknown' } };
  const images = index?.(manifest) ?? [{ ...manifest(labels), platform: { os: 'linux', architecture: 'arm64' } }];
  const { digest } = put({ manifests: [attestation, ...images] });

  const requests = [];
  const answer = ({ url }, response) => {
    const content = store.get(url.endsWith('/app/manifests/v1') ? digest : url.split('?')[0].split('/').at(-1));
    return response.writeHead(content ? 200 : 404).end(content);
  };
  const { host, port } = await listen((request, response) => {
    requests.push(request);
    if (guard?.(request, response) === undefined) answer(request, response);
  }, tls);
  const open = (use, access = {}, image = `${host}/app:v1`) =>
    withImage(image, { useHttp: !tls, skipTlsVerify: false, ...access }, use);
  return {
    host,
    port,
    digest,
    store,
    requests,
    answer,
    open,
    layerDigests: blobs.map((blob) => blob.digest),
    pull: async (access, image) => asText(await open(({ files }) => files(), access, image)),
  };
}

export function asText(files) {
  return Object.fromEntries([...files].map(([path, content]) => [path, content.toString()]));
}

/** A new CA, and a server's key and certificate from it for 127.0.0.1 and registry.test. */
export async function privateCa() {
  const cwd = tempDir();
  const create = (name, flags) =>
    run(
      'openssl',
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${flags}`
        .trim()
        .split(' '),
      { cwd },
    );
  await create('ca', '');
  await create('server', '-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:registry.test');
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  return {
    ca: read('ca.crt'),
    caFile: join(cwd, 'ca.crt'),
    tls: { key: read('server.key'), cert: read('server.crt') },
  };
}

/** Until the test ends. */
export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    later(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
  }
}

export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('it did not fail')),
    (error) => error,
  );
}
