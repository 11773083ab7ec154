// Stand-ins on loopback for an API server and for a proxy, and kubeconfigs that lead to them.
import { createHash } from 'node:crypto';
import { chmodSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { dump } from 'js-yaml';
import { ConfigMap } from '../../src/clients/kube/apis/core-v1.ts';
import { Clientset } from '../../src/clients/kube/clientset.ts';
import { loadContext } from '../../src/clients/kube/kubeconfig.ts';
import { tempDir } from './process.ts';
import { listen, privateCa } from './registry.ts';
import { later } from './wait.ts';

export const OBJECT = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'one' } };
export const base64 = (value) => Buffer.from(value).toString('base64');

let authority;

/** Its server certificate is for 127.0.0.1 and registry.test. */
export const sharedCa = () => (authority ??= privateCa());

/** Writes a kubeconfig whose one context has this cluster and user, and `files` beside it. Those with "#!" can run. */
export function writeKubeconfig(cluster, user, files = {}, path = join(tempDir(), 'config')) {
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'me' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'me', user }],
  };
  writeFileSync(path, dump(config));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(dirname(path), name), content);
    if (String(content).startsWith('#!')) chmodSync(join(dirname(path), name), 0o755);
  }
  return path;
}

export const clientFor = (path, options) => new Clientset(loadContext([path]), options);
export const mapsFor = (path, options) => clientFor(path, options).resource(ConfigMap, 'default');

/**
 * Notes each request, and gives 401 unless `accepts` its token. Otherwise it answers with a ConfigMap, or as `answer`
 * does. A port-forward leads to a pod that says "hello" and then echoes.
 */
export async function serveApi({ accepts = () => true, answer, tls } = {}) {
  const { ca, tls: own } = await sharedCa();
  const requests = [];
  const admit = ({ method, url, headersDistinct: headers, socket }) => {
    const token = headers.authorization?.[0].replace('Bearer ', '');
    requests.push({ method, url, headers, token, subject: socket.getPeerCertificate().subject?.CN });
    return accepts(token);
  };
  const { server, host, port } = await listen(
    (request, response) => {
      const isAdmitted = admit(request);
      void text(request).then((body) => {
        if (!isAdmitted) return response.writeHead(401).end();
        return answer ? answer(response, body) : response.end(JSON.stringify(OBJECT));
      });
    },
    { ...own, ...tls },
  );
  server.on('upgrade', (request, socket) => {
    later(() => socket.destroy());
    socket.on('error', () => {});
    if (admit(request)) echo(request, socket);
    else socket.end('HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n');
  });
  const cluster = { server: `https://${host}`, 'certificate-authority-data': base64(ca) };
  return { cluster, port, requests, tokens: () => requests.map(({ token }) => token) };
}

/** Speaks just enough WebSocket for short binary messages. */
function echo({ headers }, socket) {
  const key = `${headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  socket.write(
    'HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: upgrade\r\n' +
      'sec-websocket-protocol: v4.channel.k8s.io\r\n' +
      `sec-websocket-accept: ${createHash('sha1').update(key).digest('base64')}\r\n\r\n`,
  );
  const send = (bytes) => socket.write(Buffer.from([0x82, bytes.length, ...bytes]));
  for (const channel of [0, 1]) send([channel, 80, 0]);
  send(Buffer.from('\0hello '));
  socket.on('data', (frame) => {
    if (frame[0] === 0x82) send(frame.subarray(6).map((byte, index) => byte ^ frame[2 + (index % 4)]));
  });
}

/** What comes back through a port-forward for "pod". */
export async function talkToPod(kube) {
  const tunnel = await kube.portForward('default', 'pod', 80);
  const socket = connect(tunnel.port, '127.0.0.1');
  socket.write('pod');
  let heard = '';
  for await (const chunk of socket) if ((heard += chunk).endsWith('pod')) break;
  return heard;
}

/** Joins `client` to a port on loopback. */
export function splice(client, port) {
  const upstream = connect(port, '127.0.0.1');
  for (const socket of [client, upstream]) {
    socket.on('error', () => {});
    later(() => socket.destroy());
  }
  client.pipe(upstream).pipe(client);
}

/** An HTTP proxy that leads every CONNECT to `port` on loopback. */
export async function serveProxy(port, tls) {
  const asked = [];
  const { server, host } = await listen((_, response) => response.writeHead(405).end(), tls);
  server.on('connect', ({ url, headers }, socket) => {
    asked.push([url, headers['proxy-authorization']]);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, port);
  });
  return { host, asked };
}
