import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { contentOf, expectOldCaGone, newReplacement, PHASES } from '../../src/kafka/declared/authority.ts';
import { wantedSecrets } from '../../src/kafka/declared/certificates.ts';
import { parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { nextLedger, nodesOf, upkeepOf } from '../../src/kafka/declared/ledger.ts';
import { presumedUpkeep } from '../../src/kafka/declared/migration.ts';
import { judgeReload } from '../../src/kafka/declared/reload.ts';
import { hasOtherWindows, isReplaced, mayPostpone, renewalTerms } from '../../src/kafka/declared/renewal.ts';
import { stampsOf } from '../../src/kafka/declared/secrets.ts';
import { DAY_MS, expiryOf, isSignedBy, issueAuthority, issueLeaf } from '../../src/kafka/declared/x509.ts';
import { documentsOf, textOf } from '../support/declared.ts';
import { snapshotOf } from './clusters.ts';

/** A Friday, at noon. */
const NOW_MS = Date.UTC(2026, 11, 25, 12);
const NODE = 'shop-main-0';

function layoutOf(spec = {}, listener = {}) {
  const documents = documentsOf(1);
  Object.assign(documents.kafka.spec, spec);
  Object.assign(documents.kafka.spec.kafka.listeners[1], listener);
  const declaration = parseDeclaration(textOf(documents));
  const nodes = nodesOf(declaration, nextLedger(declaration, { clusterId: 'id', pools: [], retiring: [] }));
  const upkeep = upkeepOf(declaration);
  return { cluster: 'shop', namespace: 'ns', nodes, upkeep, isGenerated: upkeep.generateCertificateAuthority };
}

async function secretsAfter(days, present = new Map(), spec = {}, listener = {}, more = {}) {
  const { secrets, warnings } = await wantedSecrets(
    { ...layoutOf(spec, listener), ...more },
    present,
    NOW_MS + days * DAY_MS,
  );
  return Object.assign(new Map([...present, ...secrets.map(({ name, content }) => [name, content])]), { warnings });
}
const changesTo = (before, after) =>
  ['certificate', 'ca'].filter(
    (part) => stampsOf(before.get(NODE))[`pawl.dev/${part}`] !== stampsOf(after.get(NODE))[`pawl.dev/${part}`],
  );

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

const OWN_CA = { clusterCa: { generateCertificateAuthority: false } };
const REPLACEMENT = 'shop-cluster-ca-replacement';
const withCa = (present, { certificate, key }) =>
  new Map([...present, ['shop-cluster-ca', { 'ca.key': key }], ['shop-cluster-ca-cert', { 'ca.crt': certificate }]]);
const trusts = (truster, holder) =>
  truster['ca.crt'].match(/-----BEGIN[^]+?END CERTIFICATE-----\n/g).some((ca) => isSignedBy(holder['tls.crt'], ca));

test.each([
  ['that pawl makes', {}, async (present) => present],
  ['whose key was lost', {}, async (present) => new Map([...present].filter(([name]) => name !== 'shop-cluster-ca'))],
  ["of the user's", OWN_CA, async (present) => withCa(present, await issueAuthority('second', 900, NOW_MS))],
])(
  'in the replacement of a CA %s, nodes of adjacent phases trust each other, and the old CA goes',
  async (_, spec, prepare) => {
    const first = await secretsAfter(
      0,
      spec === OWN_CA ? withCa([], await issueAuthority('first', 900, NOW_MS)) : undefined,
      spec,
    );
    const states = [await prepare(first)];
    const replacement = await newReplacement(layoutOf(spec), states[0], NOW_MS);

    for (const phase of PHASES)
      states.push(
        await secretsAfter(1, new Map([...states.at(-1), [REPLACEMENT, contentOf({ ...replacement, phase })]]), spec),
      );

    for (const [index, after] of states.slice(1).entries()) {
      const parties = [states[index], after].flatMap((state) => [state.get(NODE), state.get('shop-admin-certs')]);
      expect(parties.flatMap((truster) => parties.filter((holder) => !trusts(truster, holder)))).toEqual([]);
      expect(changesTo(states[index], after)).toEqual([['ca'], ['certificate'], ['ca']][index]);
      // Neither a retry nor an apply in between changes anything.
      expect([...(await secretsAfter(2, after, spec))]).toEqual([...after]);
    }
    expect(trusts(states[1].get(NODE), states[3].get(NODE)) && !trusts(states[3].get(NODE), first.get(NODE))).toBe(
      true,
    );
    const clientsTrust = (state, shown) => trusts(state.get('shop-cluster-ca-cert'), shown.get(NODE));
    expect([clientsTrust(states[1], states[2]), clientsTrust(states[1], first)]).toEqual([true, spec !== OWN_CA]);
    const done = new Map([...states[3]].filter(([name]) => name !== REPLACEMENT));
    expect([...(await secretsAfter(2, done, spec))]).toEqual([...done]);
  },
);

test("a user's CA is not replaced by itself, and nothing is signed by the new one before the nodes trust it", async () => {
  const first = await secretsAfter(0, withCa([], await issueAuthority('first', 900, NOW_MS)), OWN_CA);
  await expect(newReplacement(layoutOf(OWN_CA), first, NOW_MS)).rejects.toThrow('holds the key that is in use');

  const present = withCa(first, await issueAuthority('second', 900, NOW_MS));
  present.set(REPLACEMENT, contentOf(await newReplacement(layoutOf(OWN_CA), present, NOW_MS)));
  expect(changesTo(first, await secretsAfter(350, present, OWN_CA))).toEqual(['ca']);
  present.delete(NODE);
  await expect(secretsAfter(1, present, OWN_CA)).rejects.toThrow('the old one can no longer sign');
});

test("a listener's Secret that is gone holds up an apply, and no renewal", async () => {
  const { certificate, key } = await issueAuthority('mine', 900, NOW_MS);
  const listener = { configuration: { brokerCertChainAndKey: { secretName: 'mine', certificate: 'crt', key: 'pem' } } };
  const first = await secretsAfter(0, new Map([['mine', { crt: certificate, pem: key }]]), {}, listener);
  first.delete('mine');

  await expect(secretsAfter(340, first, {}, listener)).rejects.toThrow('the Secret mine does not exist');
  const renewed = await secretsAfter(340, first, {}, listener, { keepsCopies: true });

  expect(renewed.get(NODE)['tls.crt']).not.toBe(first.get(NODE)['tls.crt']);
  expect(renewed.get(NODE)['listener-tls.pem']).toBe(key + certificate);
  expect(renewed.warnings).toEqual(['the Secret mine does not exist, so the listener tls keeps its certificate']);
});

test("only a listener's certificate with the same subject and no fewer names is reloaded", async () => {
  const ca = await issueAuthority('ca', 900, NOW_MS);
  const pem = async (name, ...hosts) => (await issueLeaf(ca, name, hosts, 9, NOW_MS)).certificate;
  const [node, chain] = [await pem('node', 'n'), await pem('shop', 'a', 'b')];
  const judge = (next, { isFromFile = true, own = node, listeners = [{ name: 'tls', chain, isFromFile }] } = {}) =>
    judgeReload({ 'tls.crt': own, 'listener-tls.crt': next }, { node, listeners });
  const renewed = await pem('shop', 'a', 'b', 'c');

  expect([judge(chain), judge(renewed)]).toEqual(['loaded', 'reload']);
  expect([
    judge(await pem('other', 'a', 'b')),
    judge(await pem('shop', 'a')),
    judge(renewed, { isFromFile: false }),
    judge(renewed, { own: await pem('node', 'n') }),
    judge(chain, { listeners: [] }),
  ]).toEqual(Array(5).fill('restart'));
});

test('the leader keeps to the windows while one opens in time, and gives up availability only in the last hour', () => {
  const operations = { freeze: ['2027-01-02..2027-01-04'], requireApproval: true, canary: true, isrMargin: 1 };
  const { upkeep } = layoutOf({ maintenanceTimeWindows: ['* * 0-3 ? * SUN'], operations });
  const snapshot = snapshotOf({ partition: { replicas: [0], isr: [0] }, minIsr: 1 });
  const termsAt = (days, leftDays) =>
    renewalTerms(upkeep, snapshot, NOW_MS + (days + leftDays) * DAY_MS, NOW_MS + days * DAY_MS);

  expect(termsAt(0, 2)).toEqual({ isrMargin: 1, window: ['cluster'], freeze: operations.freeze });
  expect(termsAt(0, 1)).toEqual({ isrMargin: 1 });
  // The freeze covers the Sunday that would have been in time.
  expect(termsAt(7, 2)).toEqual({ isrMargin: 1 });
  expect(termsAt(0, 0.04)).toEqual({
    isrMargin: 0,
    ignorePdb: true,
    allowQuorumLoss: true,
    allowUnavailable: ['orders'],
  });
  const edits = [{ settle: '1s' }, { freeze: ['Mon 00:00-24:00'] }, { timeZone: 'Asia/Tokyo' }];
  const declared = edits.map((edit) => ({ ...upkeep, operations: { ...upkeep.operations, ...edit } }));
  expect(declared.map((each) => hasOtherWindows(upkeep, each))).toEqual([false, true, true]);
  expect([11, 9].map((days) => mayPostpone(upkeep, NOW_MS + days * DAY_MS, NOW_MS))).toEqual([true, false]);
});

test('a ledger of format 1 is taken to want certificates as long as those that it has', async () => {
  const first = await secretsAfter(0, undefined, { clusterCa: { validityDays: 12, renewalDays: 5 } });

  expect(presumedUpkeep(first.get('shop-admin-certs'))).toMatchObject({ validityDays: 12, renewalDays: 4 });
});

test('while an approval is awaited, certificates that the old CA cannot renew give a warning, and in their last hour go to the new one', async () => {
  const first = await secretsAfter(0, withCa([], await issueAuthority('first', 100, NOW_MS)), OWN_CA);
  const second = await issueAuthority('second', 900, NOW_MS);
  const present = withCa(first, second);
  present.set(REPLACEMENT, contentOf(await newReplacement(layoutOf(OWN_CA), present, NOW_MS)));
  const trusting = await secretsAfter(99, present, OWN_CA);
  expect(trusting.warnings).toContainEqual(expect.stringContaining("only finishing the CA's replacement renews them"));
  expect(trusting.get(NODE)['tls.crt']).toBe(first.get(NODE)['tls.crt']);

  for (const days of [99.98, 101]) {
    const late = await secretsAfter(days, trusting, OWN_CA);
    expect([NODE, 'shop-admin-certs'].map((name) => isSignedBy(late.get(name)['tls.crt'], second.certificate))).toEqual(
      [true, true],
    );
    expect(changesTo(late, await secretsAfter(days + 1, late, OWN_CA))).toEqual([]);
  }
});

test("the nodes drop the old CA although the user's Secret holds both, and the replacement ends only once that does too", async () => {
  const [old, next] = await Promise.all(['old', 'next'].map((name) => issueAuthority(name, 900, NOW_MS)));
  const present = withCa(await secretsAfter(0, withCa([], old), OWN_CA), {
    ...next,
    certificate: old.certificate + next.certificate,
  });
  const replacement = { ...(await newReplacement(layoutOf(OWN_CA), present, NOW_MS)), phase: 'drop' };

  const dropped = await secretsAfter(0, present.set(REPLACEMENT, contentOf(replacement)), OWN_CA);

  expect(dropped.get(NODE)['ca.crt']).toBe(next.certificate);
  expect(() => expectOldCaGone(layoutOf(OWN_CA), dropped, replacement)).toThrow('still holds the old CA');
  expect(() => expectOldCaGone(layoutOf(OWN_CA), withCa(dropped, next), replacement)).not.toThrow();
});

test('only a certificate that the renewal replaces makes it urgent', async () => {
  const present = await secretsAfter(0);
  const content = { ...present.get(NODE), 'listener-tls.crt': 'expired, and kept' };
  const endMs = expiryOf(content['tls.crt']);
  const inUse = [{ pem: 'expired, and kept' }, { pem: 'former' }, { endMs }, { endMs: endMs - 1 }];
  expect(inUse.map((each) => isReplaced({ secret: NODE, endMs: 0, ...each }, [{ name: NODE, content }]))).toEqual([
    false,
    true,
    false,
    true,
  ]);
});

test("a ledger of format 1 keeps a listener's copy, and says that it cannot renew it", async () => {
  const present = await secretsAfter(0);
  present.get(NODE)['listener-tls.crt'] = 'a copy';
  const after = await secretsAfter(1, present, {}, {}, { upkeep: presumedUpkeep(), keepsCopies: true });
  expect([after.get(NODE), after.warnings]).toEqual([present.get(NODE), [expect.stringContaining('applied once')]]);
});
