// Proxies, TLS, time limits and compression, against a stand-in API server.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { gzipSync } from 'node:zlib';
import { beforeEach, describe, expect, test } from '@jest/globals';
import { ConfigMap } from '../../src/clients/kube/apis/core-v1.ts';
import {
  base64,
  clientFor,
  mapsFor,
  OBJECT,
  serveApi,
  serveProxy,
  sharedCa,
  splice,
  talkToPod,
  writeKubeconfig,
} from '../support/kubeconfig.ts';
import { failureOf, setEnv } from '../support/registry.ts';
import { later, sleep } from '../support/wait.ts';

beforeEach(() => setEnv({ HTTPS_PROXY: '', https_proxy: '', NO_PROXY: '', no_proxy: '' }));

async function expectBothToWork(cluster) {
  const kube = clientFor(writeKubeconfig(cluster, undefined));
  expect(await kube.resource(ConfigMap, 'default').get('one')).toMatchObject(OBJECT);
  expect(await talkToPod(kube)).toBe('hello pod');
}

async function serveTcp(handler) {
  const server = createServer((socket) => {
    later(() => socket.destroy());
    handler(socket.on('error', () => {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

describe('requests and port-forwards', () => {
  test('go through HTTPS_PROXY, with its login', async () => {
    const api = await serveApi();
    const proxy = await serveProxy(api.port);
    setEnv({ HTTPS_PROXY: `me:p%40ss@${proxy.host}` });
    await expectBothToWork({ ...api.cluster, server: 'https://registry.test:6443' });
    expect(proxy.asked).toEqual(Array(2).fill(['registry.test:6443', `Basic ${base64('me:p@ss')}`]));
  });

  test('to loopback pass HTTPS_PROXY by', async () => {
    const api = await serveApi();
    const proxy = await serveProxy(api.port);
    setEnv({ HTTPS_PROXY: proxy.host });
    await expectBothToWork(api.cluster);
    expect(proxy.asked).toEqual([]);
  });

  test.each(['http', 'https'])('go through an %s proxy-url, whatever the environment says', async (scheme) => {
    const api = await serveApi();
    const proxy = await serveProxy(api.port, scheme === 'https' ? (await sharedCa()).tls : undefined);
    setEnv({ HTTPS_PROXY: (await serveProxy(api.port)).host, NO_PROXY: '*' });
    await expectBothToWork({ ...api.cluster, 'proxy-url': `${scheme}://${proxy.host}` });
    expect(proxy.asked).toHaveLength(2);
  });

  test('go through a SOCKS5 proxy-url', async () => {
    const api = await serveApi();
    let connections = 0;
    const host = await serveTcp((socket) =>
      socket.once('data', () => {
        socket.write(Buffer.from([5, 0]));
        socket.once('data', () => {
          connections++;
          socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          splice(socket, api.port);
        });
      }),
    );
    await expectBothToWork({ ...api.cluster, 'proxy-url': `socks5://${host}` });
    expect(connections).toBe(2);
  });

  test.each(['direct', 'proxied'])('check the certificate against tls-server-name (%s)', async (route) => {
    const api = await serveApi();
    const proxied = { server: 'https://other.test', 'proxy-url': `http://${(await serveProxy(api.port)).host}` };
    const named = (name) => ({ ...api.cluster, ...(route === 'proxied' && proxied), 'tls-server-name': name });
    await expectBothToWork(named('registry.test'));
    await expectBothToWork(named('127.0.0.1'));
    await expect(mapsFor(writeKubeconfig(named('wrong.test'), {})).get('one')).rejects.toThrow('does not match');
    await expect(talkToPod(clientFor(writeKubeconfig(named('wrong.test'), {})))).rejects.toThrow('does not match');
  });

  test('trust an unknown CA only with insecure-skip-tls-verify', async () => {
    const { server } = (await serveApi()).cluster;
    await expect(mapsFor(writeKubeconfig({ server }, {})).get('one')).rejects.toThrow(/certificate/);
    await expectBothToWork({ server, 'insecure-skip-tls-verify': true });
  });
});

test('a proxy that fails is named without its password', async () => {
  const host = await serveTcp((socket) => socket.end('HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n'));
  const failure = (HTTPS_PROXY) => {
    setEnv({ HTTPS_PROXY });
    return failureOf(Promise.try(() => mapsFor(writeKubeconfig({ server: 'https://registry.test' }, {})).get('one')));
  };
  expect((await failure(`http://me:s3cret@${host}`)).message).toMatch(
    new RegExp(`^(?!.*s3cret).* does not answer through the proxy ${host}: .*407`),
  );
  expect((await failure('http://me:s3cret%@')).message).toMatch(/^(?!.*s3cret)HTTPS_PROXY is not a proxy's address/);
});

describe('an answer', () => {
  const json = JSON.stringify(OBJECT);
  const mapsAnswering = async (answer, options, cluster) => {
    const api = await serveApi({ answer });
    return { api, maps: mapsFor(writeKubeconfig({ ...api.cluster, ...cluster }, {}), options) };
  };

  test('may take longer than the time limit while it keeps coming', async () => {
    const { maps } = await mapsAnswering(
      async (response) => {
        for (let spaces = 0; spaces < 30; spaces++) await sleep(50, response.write(' '));
        response.end(json);
      },
      { readTimeoutMs: 1000 },
    );
    expect(await maps.get('one')).toMatchObject(OBJECT);
  });

  test.each([
    ['before its headers', () => {}],
    ['in its body', (response) => response.write('{')],
    ['in its compressed body', (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).write('\x1f')],
  ])('that falls silent %s times out', async (_, answer) => {
    const { api, maps } = await mapsAnswering(answer, { writeTimeoutMs: 300 });
    await expect(maps.create(OBJECT)).rejects.toMatchObject({
      status: 0,
      message: expect.stringMatching(/timed out$/),
    });
    expect(api.requests.length).toBeLessThan(2);
  });

  test('from a proxy that never opens its tunnel times out', async () => {
    const cluster = { 'proxy-url': `http://${await serveTcp(() => {})}` };
    const { maps } = await mapsAnswering(undefined, { readTimeoutMs: 100 }, cluster);
    await expect(maps.get('one')).rejects.toThrow(/timed out$/);
  });

  test('to a watch may be quiet for longer than the time limit', async () => {
    const event = JSON.stringify({ type: 'ADDED', object: OBJECT });
    const { maps } = await mapsAnswering((response) => sleep(300).then(() => response.end(`${event}\n`)), {
      readTimeoutMs: 50,
    });
    expect(await Array.fromAsync(maps.watch({}, new AbortController().signal))).toMatchObject([{ type: 'ADDED' }]);
  });

  test('to a large write gives back all of it', async () => {
    const data = { text: 'é'.repeat(300_000) };
    const { maps } = await mapsAnswering((response, body) => response.end(body));
    expect((await maps.create({ ...OBJECT, data })).data).toEqual(data);
  });

  test('is asked for in gzip unless compression is disabled, and an error may come in it too', async () => {
    const zipped = (status, body) => (response) =>
      response.writeHead(status, { 'content-encoding': 'gzip' }).end(gzipSync(body));
    const good = await mapsAnswering(zipped(200, json));
    const bad = await mapsAnswering(zipped(409, '{"message":"it exists"}'));
    const plain = await mapsAnswering(undefined, {}, { 'disable-compression': true });

    expect(await good.maps.get('one')).toMatchObject(OBJECT);
    await expect(bad.maps.get('one')).rejects.toThrow('it exists');
    await plain.maps.get('one');
    expect([good, plain].map(({ api }) => api.requests[0].headers['accept-encoding'])).toEqual([['gzip'], undefined]);
  });

  test('that is not JSON is not quoted', async () => {
    const { maps } = await mapsAnswering((response) => response.end('{"a":s3cret}'));
    await expect(maps.get('one')).rejects.toThrow(/does not answer: what it sends is not JSON$/);
  });
});
