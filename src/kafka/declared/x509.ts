// Reads and issues certificates. The library needs the polyfill loaded first.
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
import type { Validity } from '../../clients/kafka/answers.ts';
import { isIp } from './hosts.ts';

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

export class OtherKey extends Error {}

/** Throws unless the first certificate and the key belong together. */
export function pairOf(certificate: string, key: string): Pair {
  const privateKey = createPrivateKey(key);
  if (!new X509Certificate(certificate).checkPrivateKey(privateKey))
    throw new OtherKey('the key is not that of the certificate');
  return { certificate: certificatesIn(certificate), key: pemOf(privateKey) };
}

/** Without the text around them, and with plain line ends. */
export function certificatesIn(pem: string): string {
  return parseAll(pem).join('');
}

/** The key's own certificate comes first, wherever a bundle has it. */
export function chainOf(pem: string, key: string): string {
  const isOwn = (certificate: X509Certificate) => Number(certificate.checkPrivateKey(createPrivateKey(key)));
  return parseAll(pem)
    .toSorted((a, b) => isOwn(b) - isOwn(a))
    .join('');
}

/** These judge the first certificate of a chain. */
export function validityOf(pem: string): Validity {
  const { validFromDate, validToDate } = new X509Certificate(pem);
  return { startMs: validFromDate.getTime(), endMs: validToDate.getTime() };
}

export function expiryOf(pem: string): number {
  return validityOf(pem).endMs;
}

export function isSignedBy(pem: string, authority: string): boolean {
  const [leaf, issuer] = [new X509Certificate(pem), new X509Certificate(authority)];
  return leaf.checkIssued(issuer) && leaf.verify(issuer.publicKey);
}

/** Whatever the one has signed, the other vouches for too. */
export function isSameAuthority(pem: string, other: string): boolean {
  const [first, second] = [new X509Certificate(pem), new X509Certificate(other)];
  return first.subject === second.subject && first.publicKey.equals(second.publicKey);
}

/** Whether a certificate of one bundle has the key of one of the other. */
export function shareKey(pem: string, other: string): boolean {
  return parseAll(pem).some(({ publicKey }) => parseAll(other).some((each) => each.publicKey.equals(publicKey)));
}

export function coversHosts(pem: string, hosts: readonly string[]): boolean {
  const certificate = new X509Certificate(pem);
  return hosts.every((host) => (isIp(host) ? certificate.checkIP(host) : certificate.checkHost(host)));
}

export function isAuthority(pem: string): boolean {
  const { ca, publicKey } = new X509Certificate(pem);
  return ca && ['ec', 'rsa'].includes(publicKey.asymmetricKeyType ?? '');
}

/** A running Kafka takes another certificate only if it has the same subject, and loses no name. */
export function canSucceed(next: string, present: string): boolean {
  const [after, before] = [new X509Certificate(next), new X509Certificate(present)];
  const namesIn = ({ subjectAltName }: X509Certificate) => new Set(subjectAltName?.split(', '));
  return after.subject === before.subject && namesIn(after).isSupersetOf(namesIn(before));
}

/** The bundle without those of `former`, unless its first certificate descends from them. */
export function withoutFormer(pem: string, former: string): string {
  const gone = new Set(parseAll(former).map(String)).difference(new Set(pathIn(pem).map(String)));
  return parseAll(pem)
    .filter((each) => !gone.has(String(each)))
    .join('');
}

/** The first certificate of a bundle, its issuer, and so on. */
function pathIn(pem: string): X509Certificate[] {
  const all = parseAll(pem);
  const path = new Set(all.slice(0, 1));
  for (const child of path) {
    const issuer = all.find((each) => child.checkIssued(each) && child.verify(each.publicKey));
    if (issuer) path.add(issuer);
  }
  return [...path];
}

function parseAll(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

export function issueAuthority(name: string, days: number, nowMs: number, key = pemOf(newKey())): Promise<Pair> {
  return selfSigned(new x509.Name(`O=pawl, CN=${name}`), key, days, nowMs);
}

/** The same authority for longer, so that what it has signed stays valid. */
export function reissueAuthority({ certificate, key }: Pair, days: number, nowMs: number): Promise<Pair> {
  return selfSigned(new x509.X509Certificate(certificate).subjectName, key, days, nowMs);
}

async function selfSigned(subject: x509.Name, key: string, days: number, nowMs: number): Promise<Pair> {
  const privateKey = createPrivateKey(key);
  const publicKey = publicOf(privateKey);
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
export function issueLeaf(
  ca: Pair,
  name: string,
  hosts: readonly string[],
  days: number,
  nowMs: number,
): Promise<Pair> {
  return issue(ca, `O=pawl, CN=${name}`, hosts, days, nowMs);
}

/** Its subject is the bare name, so it can never be that of a node or of pawl. */
export function issueUser(ca: Pair, name: string, days: number, nowMs: number): Promise<Pair> {
  return issue(ca, `CN=${name}`, [], days, nowMs);
}

/** As Kafka names whoever shows the certificate, unless it has rules of its own. */
export function principalOfCertificate(pem: string): string {
  return `User:${new X509Certificate(pem).subject.split('\n').reverse().join()}`;
}

async function issue(ca: Pair, subject: string, hosts: readonly string[], days: number, nowMs: number): Promise<Pair> {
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
      ? [new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIp(value) ? 'ip' : 'dns', value })))]
      : []),
  ];
  const content = {
    subject,
    issuer: issuer.subjectName,
    publicKey: publicOf(privateKey),
    extensions,
  };
  const endMs = Math.min(nowMs + days * DAY_MS, issuer.notAfter.getTime());
  // A client that trusts only the root must be shown the CAs in between.
  const intermediates = pathIn(ca.certificate).filter((each) => !each.checkIssued(each));
  const leaf = await sign(content, createPrivateKey(ca.key), nowMs, endMs);
  return { key: pemOf(privateKey), certificate: [leaf, ...intermediates].join('') };
}

async function sign(
  content: { subject: string | x509.Name; issuer: x509.Name; publicKey: x509.PublicKey; extensions: x509.Extension[] },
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
