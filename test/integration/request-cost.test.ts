// What is over a limit is refused in words, and what the benchmark times is admitted.
import { Client, credentials } from '@grpc/grpc-js';
import { expect, test } from '@jest/globals';
import { ADMITTED, REFUSED } from '../../bench/costly.ts';
import { newOperation } from '../../src/api/request.ts';
import { methodDefinition } from '../../src/clients/grpc.ts';
import { connect, Operations } from '../../src/index.ts';
import { parseDurationMs } from '../../src/operations/duration.ts';
import { KINDS } from '../../src/operations/kinds.ts';
import { documentsOf, poolDocument, textOf } from '../support/declared.ts';
import { offline } from '../support/pawl.ts';
import { later, until } from '../support/wait.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const outcome = (promise) =>
  promise.then(
    () => 'OK',
    ({ failure }) => `${failure.type}: ${failure.message}`,
  );
const placement = { locate: () => ({ context: 'lab', server: '', namespace: 'shop' }), taskQueue: () => '' };
const admit = (call, fields) =>
  newOperation(
    KINDS.find(({ field }) => field === call),
    fields,
    placement,
  );

test.each(Object.entries(ADMITTED))('%s: admitted', (_, [call, fields]) => {
  expect(admit(call.replace('createSchedule', 'cleanup'), fields).operation.namespace).toBe('shop');
});

const pools = (count, spec) => Object.fromEntries(times(count, (at) => [`p${at}`, poolDocument(`p${at}`, spec)]));
const volumes = times(11, (id) => ({ id, type: 'ephemeral' }));
const listeners = times(21, (at) => ({ name: `l${at}`, port: 9092 + at, type: 'internal', tls: false }));

test.each([
  ['over 300 nodes', pools(2, { replicas: 200 })],
  ['over 51 documents', pools(50)],
  ['over 2000 volumes', pools(1, { replicas: 200, storage: { type: 'jbod', volumes } })],
  ['over 20 listeners', {}, { listeners }],
  ['over 2 MB', pools(1, { replicas: 200 }), { config: { long: 'x'.repeat(10_000) } }],
  ['over 500 items', {}, { config: Object.fromEntries(times(501, (at) => [`x${at}`, 1])) }],
  ['over 50 Secrets', {}, { template: { pod: { imagePullSecrets: times(51, (at) => ({ name: `s${at}` })) } } }],
])('an apply with %s is refused', (why, more, kafka = {}) => {
  const documents = { ...documentsOf(), ...more };
  Object.assign(documents.kafka.spec.kafka, kafka);
  expect(() => admit('applyKafka', { documents: textOf(documents) })).toThrow(why);
});

test.each([
  ['larger than 512 KiB', { subscriptionConfig: `affinity: {a: &a ${'x'.repeat(60_000)}, b: [${'*a,'.repeat(10)}]}` }],
  ['far more than', { subscriptionConfig: `affinity: {a: &a ${'x'.repeat(30_000)}, b: [${'*a,'.repeat(1000)}]}` }],
  ['up to 1000 names', { installMode: `MultiNamespace=${times(1001, (at) => `n${at}`).join()}` }],
])('an install is refused with "%s"', (why, fields) => {
  expect(() => admit('runBundle', { image: 'a', ...fields })).toThrow(why);
});

test('a long run of digits is no duration', () => {
  expect(['1'.repeat(100_000), '1.5h30m', '1h x', '.5s'].map(parseDurationMs)).toEqual([
    undefined,
    7.2e6,
    undefined,
    500,
  ]);
});

test('[extended] a server refuses in words that fit a status, and limits open watches', async () => {
  const server = await offline().serve();
  const [api, bare] = [connect(server.grpc), new Client(server.grpc, credentials.createInsecure())];
  later(() => [api, bare].map((client) => client.close()));

  for (const [call, fields] of Object.values(REFUSED))
    expect(await outcome(api[call](fields))).toMatch(/^INVALID_REQUEST: (?!the server refuses)/);
  expect(await outcome(api.cleanup({ package: 'a', window: ['*/2 * * ? * *', '1/2 * * ? * *'] }))).toContain(
    'over 1500 openings a day',
  );
  expect(await outcome(api.rollKafka({ name: 'kafka', skip: times(1000, (at) => `Pod ${at}`) }))).toMatch(
    /^INVALID_REQUEST: skip must be a Kubernetes name.*"Pod 0".*; and 990 more problems$/,
  );
  for (const field of ['kind', 'context', 'namespace', 'target', 'requester', 'schedule'])
    expect(await outcome(api.listOperations({ [field]: 'a\0b' }))).toBe(
      `INVALID_REQUEST: ${field} must be text without control characters, not "a\\u0000b"`,
    );

  const { path, requestSerialize, responseDeserialize } = methodDefinition(Operations.method.cleanup);
  const request = {
    package: 'a',
    window: times(50, () => `\u202e\u2028${'語'.repeat(190)} 01:00-02:00`.slice(0, 200)),
  };
  const { details, metadata } = await new Promise((resolve) => {
    bare.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, resolve);
  });
  expect(details).toMatch(/^window "\\u202e 語+.*Correct the request/);
  expect(encodeURI(details).length + metadata.get('pawl-failure-bin')[0].toString('base64').length).toBeLessThan(7800);

  const { id } = await api.cleanup({ package: 'widgets' });
  await api.pauseOperation({ id });
  const stop = new AbortController();
  const watch = (signal) => outcome(api.watchOperation({ id }, signal).next());
  const opened = await Promise.all(times(201, () => watch(AbortSignal.any([stop.signal]))));
  expect(opened.filter((each) => each !== 'OK')).toEqual(['RATE_LIMITED: 127.0.0.1 has 200 watches open']);
  stop.abort();
  await until('room for a watch', async () => (await watch(AbortSignal.timeout(5000))) === 'OK');
});
