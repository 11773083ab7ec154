// Issues certificates. The library needs the polyfill loaded first.
import 'reflect-metadata';
import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  webcrypto,
  X509Certificate,
} from 'node:crypto';
import * as x509 from '@peculiar/x509';

/** As PEM, with the key in PKCS #8, the only form that Kafka reads. */
export interface Pair {
  readonly certificate: string;
  readonly key: string;
}

export const DAY_MS = 86_400_000;
/** The nodes' clocks may be behind ours. */
const BACKDATE_MS = 300_000;
const CURVES: Readonly<Record<string, string>> = { prime256v1: 'P-256', secp384r1: 'P-384', secp521r1: 'P-521' };
const { digitalSignature, keyCertSign, cRLSign } = x509.KeyUsageFlags;

/** Throws unless the first certificate and the key belong together. */
export function pairOf(certificate: string, key: string): Pair {
  const privateKey = createPrivateKey(key);
  if (!new X509Certificate(certificate).checkPrivateKey(privateKey))
    throw new Error('the key is not that of the certificate');
  return { certificate: certificatesIn(certificate), key: pemOf(privateKey) };
}

/** Without the text around them, and with plain line ends. */
function certificatesIn(pem: string): string {
  return parseAll(pem).join('');
}

/** The key's own certificate comes first, wherever a bundle has it. */
export function chainOf(pem: string, key: string): string {
  const isOwn = (certificate: X509Certificate) => Number(certificate.checkPrivateKey(createPrivateKey(key)));
  return parseAll(pem)
    .toSorted((a, b) => isOwn(b) - isOwn(a))
    .join('');
}

function parseAll(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/** With `key`, the same authority for longer: what it has signed stays valid. */
export async function issueAuthority(name: string, days: number, nowMs: number, key = pemOf(newKey())): Promise<Pair> {
  const privateKey = createPrivateKey(key);
  const publicKey = publicOf(privateKey);
  const subject = `O=pawl, CN=${name}`;
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(keyCertSign | cRLSign, true),
    await x509.SubjectKeyIdentifierExtension.create(publicKey),
  ];
  return {
    key,
    certificate: await sign(
      { subject, issuer: subject, publicKey, extensions },
      privateKey,
      nowMs,
      nowMs + days * DAY_MS,
    ),
  };
}

/** For a node, or without `hosts` for a client. It never outlives its authority. */
export async function issueLeaf(
  ca: Pair,
  name: string,
  hosts: readonly string[],
  days: number,
  nowMs: number,
): Promise<Pair> {
  const privateKey = newKey();
  const issuer = new x509.X509Certificate(ca.certificate);
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(hosts.length > 0 ? [serverAuth, clientAuth] : [clientAuth]),
    ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
    ...(hosts.length > 0
      ? [new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: 'dns', value })))]
      : []),
  ];
  const content = {
    subject: `O=pawl, CN=${name}`,
    issuer: issuer.subjectName,
    publicKey: publicOf(privateKey),
    extensions,
  };
  const endMs = Math.min(nowMs + days * DAY_MS, issuer.notAfter.getTime());
  // A client that trusts only the root must be shown the CAs in between.
  const intermediates = parseAll(ca.certificate).filter((each) => !each.checkIssued(each));
  const leaf = await sign(content, createPrivateKey(ca.key), nowMs, endMs);
  return { key: pemOf(privateKey), certificate: [leaf, ...intermediates].join('') };
}

async function sign(
  content: { subject: string; issuer: string | x509.Name; publicKey: x509.PublicKey; extensions: x509.Extension[] },
  key: KeyObject,
  nowMs: number,
  endMs: number,
): Promise<string> {
  const namedCurve = CURVES[key.asymmetricKeyDetails?.namedCurve ?? ''];
  const algorithm = { name: namedCurve ? 'ECDSA' : 'RSASSA-PKCS1-v1_5', namedCurve, hash: 'SHA-256' };
  const certificate = await x509.X509CertificateGenerator.create({
    ...content,
    notBefore: new Date(nowMs - BACKDATE_MS),
    notAfter: new Date(endMs),
    signingAlgorithm: algorithm,
    signingKey: await webcrypto.subtle.importKey(
      'pkcs8',
      key.export({ type: 'pkcs8', format: 'der' }),
      algorithm,
      false,
      ['sign'],
    ),
  });
  return certificatesIn(certificate.toString('pem'));
}

function newKey(): KeyObject {
  return generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
}

function pemOf(key: KeyObject): string {
  return key.export({ type: 'pkcs8', format: 'pem' }).toString();
}

function publicOf(key: KeyObject): x509.PublicKey {
  return new x509.PublicKey(createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString());
}
