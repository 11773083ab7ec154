// Callers without a valid token beside those with one, against the lab's real TokenReview.
import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, test } from '@jest/globals';
import { connect } from '../../src/index.ts';
import { createCa } from '../support/certificates.ts';
import { createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { startProxy } from '../support/proxy.ts';
import { later, until } from '../support/wait.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const outcomeOf = (client) =>
  client.listOperations({ namespace: 'default' }).then(
    () => 'OK',
    ({ failure }) => failure.type,
  );

/** A gRPC client cannot choose its source address, so it goes through a relay that does. Returns the relay's address. */
async function relayFrom(localAddress, server) {
  const relay = createServer((near) => {
    const far = createConnection({ host: '127.0.0.1', port: Number(server.grpc.split(':')[1]), localAddress });
    pipeline(near, far, near, () => undefined);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  later(() => relay.close());
  return `localhost:${relay.address().port}`;
}

test('[extended] a flood of made-up tokens leaves room for valid ones, and a revoked token stops working', async () => {
  const [ca, namespace] = await Promise.all([createCa(), createNamespace()]);
  const { certFile, keyFile } = await ca.issue('pawl', 'localhost');
  const { kubeconfig, writes } = await startProxy();
  const security = ['--auth', '--tls-cert', certFile, '--tls-key', keyFile, '--token-audience', 'pawl'];
  const server = await installation().serve(['--no-leader-election', '--kubeconfig', kubeconfig, ...security]);
  const reviews = () => writes.filter(({ label }) => label === 'POST tokenreviews').length;
  const clientAt = (address, token) => {
    const client = connect(address, { ca: ca.cert, token });
    later(() => client.close());
    return client;
  };
  const account = async (name, address) => {
    await namespace.create('serviceaccounts', { metadata: { name } });
    return clientAt(
      address,
      await run('kubectl', ['create', 'token', name, '-n', namespace.name, '--audience', 'pawl']),
    );
  };
  const [quiet, ...noisy] = await Promise.all(times(4, (index) => relayFrom(`127.0.0.${index + 2}`, server)));
  const [neighbour, newcomer] = await Promise.all([account('neighbour', noisy[0]), account('newcomer', quiet)]);
  // They have no Role, so this answer takes both a token review and access reviews.
  const JUDGED = 'FORBIDDEN';

  expect(await Promise.all(times(5, () => outcomeOf(neighbour)))).toEqual(Array(5).fill(JUDGED));
  expect(reviews()).toBe(1);

  let made = 0;
  const strangers = noisy.map((address) => clientAt(address, () => `made-up-${made++}`));
  const flood = Promise.all(strangers.flatMap((stranger) => times(700, () => outcomeOf(stranger))));
  await until('the reviews of strangers', () => reviews() > 50, { intervalMs: 10 });
  expect(await Promise.all([newcomer, ...Array(5).fill(neighbour)].map(outcomeOf))).toEqual(Array(6).fill(JUDGED));
  const outcomes = await flood;
  expect(new Set(outcomes)).toEqual(new Set(['UNAUTHENTICATED', 'RATE_LIMITED']));
  expect(reviews()).toBeLessThan(outcomes.length / 3);

  await namespace.delete('serviceaccounts', 'neighbour');
  await until('the refusal', async () => (await outcomeOf(neighbour)) === 'UNAUTHENTICATED', { intervalMs: 500 });
});
