// Trust, proxies and retries, against stand-ins on loopback.
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { proxyFor } from '../../src/clients/registry/proxy.ts';
import { run } from '../support/process.ts';
import { failureOf, listen, privateCa, serveImage, setEnv } from '../support/registry.ts';

const CONTENT = { a: '1' };

describe('TLS', () => {
  test('a private CA is trusted only when it is given', async () => {
    const [{ ca, tls }, other] = await Promise.all([privateCa(), privateCa()]);
    const { pull } = await serveImage({ tls });

    expect(await pull({ ca })).toEqual(CONTENT);
    expect(await pull({ ca: `\uFEFF# ours\n${ca}`.replaceAll('\n', '\r\n') })).toEqual(CONTENT);
    expect(await pull({ skipTlsVerify: true })).toEqual(CONTENT);
    await expect(pull()).rejects.toThrow('unable to verify the first certificate');
    await expect(pull({ ca: other.ca })).rejects.toThrow('certificate');
    await expect(pull({ ca: tls.key })).rejects.toThrow(/^the CA secret holds no PEM certificate$/);
  });

  test.each(['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS'])('%s adds a CA', async (name) => {
    const { caFile, tls } = await privateCa();
    const { host, digest } = await serveImage({ tls });
    const module = new URL('../../src/clients/registry/image.ts', import.meta.url).href;
    const script = `const { withImage } = await import(${JSON.stringify(module)});
      console.log(await withImage('${host}/app:v1', {}, ({ digest }) => digest))`;

    expect(await run(process.execPath, ['--input-type=module', '-e', script], { env: { [name]: caFile } })).toBe(
      `${digest}\n`,
    );
  });

  test('plain HTTP is used only when it is asked for', async () => {
    const { pull, requests } = await serveImage();
    await expect(pull({ useHttp: false, skipTlsVerify: true })).rejects.toThrow('it does not speak TLS');
    expect(requests).toEqual([]);
    expect(await pull({ useHttp: true })).toEqual(CONTENT);
  });
});

describe('a proxy', () => {
  /** Leads every request that has its password to `registry`, so the name in the image is never looked up. */
  async function proxyTo(registry) {
    const seen = [];
    const admits = ({ method, url, headers }) => {
      seen.push(`${method} ${url}`);
      return headers['proxy-authorization'] === `Basic ${btoa('me:s3cret@')}`;
    };
    const { server, host } = await listen((request, response) =>
      admits(request) ? registry.answer(request, response) : response.writeHead(407).end(),
    );
    server.on('connect', (request, socket) => {
      if (admits(request)) {
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        pipeline(socket, connect(registry.port, '127.0.0.1'), socket, () => {});
      } else socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    });
    setEnv({ NO_PROXY: '', no_proxy: '' });
    return { host, seen };
  }

  test('carries HTTPS in a tunnel, in which the certificate is still checked', async () => {
    const { ca, tls } = await privateCa();
    const registry = await serveImage({ tls });
    const proxy = await proxyTo(registry);
    setEnv({ HTTPS_PROXY: `me:s3cret%40@${proxy.host}` });

    expect(await registry.pull({ ca }, 'registry.test/app:v1')).toEqual(CONTENT);
    expect(new Set(proxy.seen)).toEqual(new Set(['CONNECT registry.test:443']));
    expect(registry.requests.flatMap(({ headers }) => headers['proxy-authorization'] ?? [])).toEqual([]);
    await expect(registry.pull({}, 'registry.test/app:v1')).rejects.toThrow('unable to verify');
    await expect(registry.pull({ ca }, 'other.test/app:v1')).rejects.toThrow("does not match certificate's altnames");
  });

  test('carries plain HTTP, and is left out for loopback', async () => {
    const registry = await serveImage();
    const proxy = await proxyTo(registry);
    setEnv({ HTTP_PROXY: `http://me:s3cret%40@${proxy.host}` });

    expect(await registry.pull()).toEqual(CONTENT);
    expect(proxy.seen).toEqual([]);
    expect(await registry.pull({}, 'registry.test/app:v1')).toEqual(CONTENT);
    expect(proxy.seen[0]).toBe('GET http://registry.test/v2/app/manifests/v1');
  });

  test.each([
    ['HTTPS_PROXY', (host) => `http://me:s3cret-old@${host}`, /through the proxy 127.0.0.1:\d+: .*407/],
    ['HTTP_PROXY', (host) => `http://me:s3cret-old@${host}`, /through the proxy 127.0.0.1:\d+: .*407/],
    ['HTTPS_PROXY', (host) => `http://me:s3cret/@${host}`, /^HTTPS_PROXY is not a proxy's address$/],
    ['HTTPS_PROXY', (host) => `http://me:s3cret%@${host}`, /^HTTPS_PROXY is not a proxy's address$/],
  ])('that fails is named without its password (%#)', async (name, value, message) => {
    const registry = await serveImage();
    setEnv({ [name]: value((await proxyTo(registry)).host) });

    const error = await failureOf(registry.pull({ useHttp: name === 'HTTP_PROXY' }, 'registry.test/app:v1'));

    expect(error.message).toMatch(message);
    expect(inspect(error)).not.toContain('s3cret');
  });

  test.each([
    ['https://a.test', '', 'secure'],
    ['http://a.test', '', 'plain'],
    ['https://a.test', '*', undefined],
    ['https://a.test', 'b.test, A.test', undefined],
    ['https://eu.a.test', 'a.test', undefined],
    ['https://eu.a.test', '*.a.test', undefined],
    ['https://a.test', '.a.test', 'secure'],
    ['https://data.test', 'a.test', 'secure'],
    ['https://a.test', 'a.test:443', undefined],
    ['https://a.test:5000', 'a.test:443', 'secure'],
    ['https://192.0.2.7:5000', '192.0.2.0/24', undefined],
    ['https://192.0.2.7', '192.0.2.128/25,2.7,::/0', 'secure'],
    ['https://[2001:db8::1]:5000', '[2001:db8::1]:5000', undefined],
    ['https://localhost:5000', '', undefined],
    ['https://[::1]', '', undefined],
  ])('for %s with NO_PROXY "%s" is %s', (url, NO_PROXY, expected) => {
    expect(proxyFor(new URL(url), { HTTPS_PROXY: 'secure:1', http_proxy: 'plain:1', NO_PROXY })?.hostname).toBe(
      expected,
    );
  });
});

describe('retries', () => {
  const failing = (statuses, headers = { 'retry-after': '0' }) =>
    serveImage({
      guard: (_, response) =>
        statuses.length > 0 ? response.writeHead(statuses.shift(), headers).end('busy') : undefined,
    });

  test.each([
    [[429, 500, 503], { 'retry-after': '0' }],
    [[429], { 'retry-after': new Date(0).toUTCString() }],
    [[502], {}],
  ])('get past %j with %j', async (statuses, headers) => {
    expect(await (await failing([...statuses], headers)).pull()).toEqual(CONTENT);
  });

  test.each([
    [429, 4, 'unreachable'],
    [503, 4, 'unreachable'],
    [403, 1, 'denied'],
    [404, 1, 'missing'],
  ])('of a lasting %i end after %i requests', async (status, count, problem) => {
    const { pull, requests } = await failing(Array(9).fill(status));
    await expect(pull()).rejects.toMatchObject({ problem });
    expect(requests).toHaveLength(count);
  });

  test('are left to the step if a download breaks off', async () => {
    const registry = await serveImage({
      guard: ({ url, socket }, response) =>
        url.endsWith(registry.layerDigests[0])
          ? response.writeHead(200, { 'content-length': 2048 }).write('x', () => socket.destroy())
          : undefined,
    });
    await expect(registry.pull()).rejects.toMatchObject({ problem: 'unreachable' });
    await expect(registry.open((image) => image.hasFile((path) => path.startsWith('/configs/')))).rejects.toMatchObject(
      {
        problem: 'unreachable',
      },
    );
  });

  test('do not follow redirects for ever', async () => {
    const { pull } = await failing(Array(99).fill(302), { location: '/again' });
    await expect(pull()).rejects.toThrow('too many redirects');
  });
});
