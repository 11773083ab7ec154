import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { stampsOf, wantedSecrets } from '../../src/kafka/declared/certificates.ts';
import { parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { DAY_MS, issueAuthority } from '../../src/kafka/declared/x509.ts';
import { documentsOf, textOf } from '../support/declared.ts';

/** A Friday, at noon. */
const NOW_MS = Date.UTC(2026, 11, 25, 12);
const NODE = 'shop-main-0';

async function secretsAfter(days, present = new Map(), spec = {}, listener = {}) {
  const documents = documentsOf(1);
  Object.assign(documents.kafka.spec, spec);
  Object.assign(documents.kafka.spec.kafka.listeners[1], listener);
  const declaration = parseDeclaration(textOf(documents));
  const nodes = nodesOf(declaration, nextLedger(declaration, { clusterId: 'id', pools: [], retiring: [] }));
  const { secrets, warnings } = await wantedSecrets(
    { declaration, namespace: 'ns', nodes },
    present,
    NOW_MS + days * DAY_MS,
  );
  return Object.assign(new Map([...present, ...secrets.map(({ name, content }) => [name, content])]), { warnings });
}
const changesTo = (before, after) =>
  ['certificate', 'ca'].filter((part) => stampsOf(before.get(NODE))[part] !== stampsOf(after.get(NODE))[part]);

test('a node certificate is renewed when it is due and a window is open, or none opens in time', async () => {
  const first = await secretsAfter(0);
  const never = { maintenanceTimeWindows: ['* * 2 ? * *'] };
  expect(changesTo(first, await secretsAfter(334, first))).toEqual([]);
  expect(changesTo(first, await secretsAfter(336, first))).toEqual(['certificate']);
  expect(
    changesTo(first, await secretsAfter(336, first, { maintenanceTimeWindows: ['* * 2 ? * *', '* * 12 ? * FRI'] })),
  ).toEqual(['certificate']);
  const closed = await secretsAfter(336, first, never);
  expect(changesTo(first, closed)).toEqual([]);
  expect(closed.warnings).toEqual([expect.stringContaining('shop-main-0 (2027-12-25)')]);
  expect(changesTo(first, await secretsAfter(364, first, never))).toEqual([]);
  expect(changesTo(first, await secretsAfter(364.7, first, never))).toEqual(['certificate']);
  expect(changesTo(first, await secretsAfter(336, first, { maintenanceTimeWindows: ['* * 2 1 6 ?'] }))).toEqual([
    'certificate',
  ]);
  expect(changesTo(first, await secretsAfter(366, first, never))).toEqual(['certificate']);
});

test('the CA is renewed with its key, so that old and new certificates trust each other', async () => {
  const old = await secretsAfter(3500, await secretsAfter(0));
  const renewed = await secretsAfter(3630, old);
  expect(changesTo(old, renewed)).toEqual(['certificate', 'ca']);
  for (const [holder, truster] of [
    [old, renewed],
    [renewed, old],
  ]) {
    const [leaf, ca] = [holder.get(NODE)['tls.crt'], truster.get(NODE)['ca.crt']].map(
      (pem) => new X509Certificate(pem),
    );
    expect(leaf.checkIssued(ca) && leaf.verify(ca.publicKey)).toBe(true);
  }
});

test('a lost or replaced CA key is refused', async () => {
  const first = await secretsAfter(0);
  const other = await secretsAfter(0);
  await expect(secretsAfter(1, new Map([...other, [NODE, first.get(NODE)]]))).rejects.toThrow('holds another CA');
  first.delete('shop-cluster-ca');
  await expect(secretsAfter(1, first)).rejects.toThrow("no longer holds the CA's key");
});

test("a user's RSA key in PKCS #1 with CRLF serves as a CA and for a listener, and a wrong one is named", async () => {
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' });
  const { certificate } = await issueAuthority('mine', 20, NOW_MS, key);
  const [crt, pem] = [`subject=mine\n${certificate}`, key].map((text) => text.replaceAll('\n', '\r\n'));
  const present = new Map([
    ['shop-cluster-ca', { 'ca.key': pem }],
    ['shop-cluster-ca-cert', { 'ca.crt': crt }],
    ['mine', { crt, pem }],
  ]);
  const spec = { clusterCa: { generateCertificateAuthority: false } };
  const listener = { configuration: { brokerCertChainAndKey: { secretName: 'mine', certificate: 'crt', key: 'pem' } } };
  const secrets = await secretsAfter(0, present, spec, listener);
  expect(secrets.get(NODE)).toMatchObject({
    'ca.crt': certificate,
    'listener-tls.crt': certificate,
    'listener-tls.key': createPrivateKey(key).export({ type: 'pkcs8', format: 'pem' }),
  });
  expect(secrets.warnings).toHaveLength(2);
  // A new one could last no longer than its CA, so it would be a restart for nothing.
  expect(changesTo(secrets, await secretsAfter(1, secrets, spec, listener))).toEqual([]);

  await expect(secretsAfter(21, new Map([['mine', { crt, pem }]]), {}, listener)).rejects.toThrow(
    'the Secret mine holds a certificate that expired',
  );
  present.set('mine', { crt, pem: secrets.get(NODE)['tls.key'] });
  await expect(secretsAfter(0, present, spec, listener)).rejects.toThrow('the Secret mine cannot be used');
});
