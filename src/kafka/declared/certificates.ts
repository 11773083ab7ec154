// What each Secret of a cluster should hold, given what it holds now.
import { X509Certificate } from 'node:crypto';
import type { Validity } from '../../clients/kafka/answers.ts';
import { openings } from '../../windows/calendar.ts';
import { matches, parseQuartz, utcTime } from '../../windows/quartz.ts';
import { formatList } from '../format-list.ts';
import { hashOf } from './hash.ts';
import type { Node } from './ledger.ts';
import { namesOf } from './names.ts';
import type { Stamps } from './pod.ts';
import { certificateStem, hostOf, type Layout } from './properties.ts';
import type { Objection } from './refusals.ts';
import { chainOf, DAY_MS, issueAuthority, issueLeaf, type Pair, pairOf } from './x509.ts';

export type Content = Readonly<Record<string, string>>;

export interface WantedSecret {
  readonly name: string;
  readonly nodeId?: number;
  readonly content: Content;
  /** Why it differs from the present one, if it does. */
  readonly why?: string;
}

export class CertificateProblem extends Error implements Objection {
  readonly object: string;
  readonly nextStep: string;

  constructor(secret: string, problem: string, nextStep: string) {
    super(`the Secret ${secret} ${problem}`);
    this.object = `secret/${secret}`;
    this.nextStep = nextStep;
  }
}

const AUTHORITY_DAYS = 3650;
/** A window that opens later than this before a certificate's end leaves no time for a roll. */
const ROLL_MS = 3_600_000;

export function stampsOf(content: Content = {}): Stamps {
  const certificates = Object.entries(content).filter(([key]) => key.endsWith('.crt') && key !== 'ca.crt');
  return { certificate: hashOf(Object.fromEntries(certificates)), ca: hashOf(content['ca.crt'] ?? '') };
}

/**
 * `present` has the Secrets by name. Keys come before what depends on them, so that any prefix may be written.
 * `isUrgent` says that a certificate is renewed although the windows are closed, as none opens in time.
 */
export async function wantedSecrets(
  layout: Layout,
  present: ReadonlyMap<string, Content>,
  nowMs: number,
): Promise<{ secrets: WantedSecret[]; warnings: string[]; isUrgent: boolean }> {
  const { name: cluster, kafka } = layout.declaration;
  const { clusterCa, maintenanceTimeWindows: windows } = kafka.spec;
  const names = namesOf(cluster);
  const isOpen = windows.length === 0 || windows.some((each) => matches(parseQuartz(each), utcTime(nowMs)));
  const isDue = (pem: string) => expiryOf(pem) - nowMs < clusterCa.renewalDays * DAY_MS;
  const postponed: string[] = [];
  let isUrgent = false;
  let deadlineMs: number | undefined;
  const renewsNow = (name: string, pem: string) => {
    if (!isDue(pem)) return false;
    if (isOpen) return true;
    if ((deadlineMs ??= windowDeadlineMs(layout, nowMs)) > expiryOf(pem)) return (isUrgent = true);
    postponed.push(`${name} (${dayOf(pem)})`);
    return false;
  };

  const { ca, secrets } = await authority(layout, present, nowMs, renewsNow);
  const leaf = async (name: string, hosts: readonly string[]) => {
    const found = tryPair(present.get(name));
    // The admin's certificate restarts nothing, so it need not wait for a window.
    const isRenewed = (pem: string) =>
      expiryOf(pem) < expiryOf(ca.certificate) && (hosts.length > 0 ? renewsNow(name, pem) : isDue(pem));
    const why =
      !found || !fits(found, ca, hosts)
        ? 'new certificate'
        : expiryOf(found.certificate) <= nowMs
          ? `renewed, as it expired on ${dayOf(found.certificate)}`
          : isRenewed(found.certificate)
            ? `renewed, as it expires on ${dayOf(found.certificate)}`
            : undefined;
    const pair =
      found && !why
        ? found
        : await issueLeaf(ca, hosts.length > 0 ? `${cluster}-kafka` : 'pawl', hosts, clusterCa.validityDays, nowMs);
    isUrgent ||= !isOpen && hosts.length > 0 && found !== undefined && expiryOf(found.certificate) <= nowMs;
    return {
      name,
      why,
      content: { 'tls.crt': pair.certificate, 'tls.key': pair.key, 'ca.crt': ca.certificate },
    };
  };
  const own = listenerCertificates(layout, present, nowMs);
  secrets.push(await leaf(names.admin, []));
  for (const node of layout.nodes) {
    const secret = await leaf(node.name, hostsOf(layout, node));
    secrets.push({ ...secret, nodeId: node.id, content: { ...secret.content, ...(node.broker && own) } });
  }

  const ending = [
    ...(clusterCa.generateCertificateAuthority ? [] : [['the cluster CA', ca.certificate] as const]),
    ...Object.entries(own).flatMap(([key, pem]) =>
      key.endsWith('.crt') ? [[`the ${key.slice(0, -4).replace('-', ' ')}`, pem] as const] : [],
    ),
  ].filter(([, pem]) => isDue(pem));
  const warnings = [
    ...(postponed.length > 0
      ? [
          `certificates expire soon, and need an apply inside maintenanceTimeWindows or after the last of them: ${formatList(postponed)}`,
        ]
      : []),
    ...ending.map(([what, pem]) => `your certificate of ${what} expires on ${dayOf(pem)}`),
  ];
  return { secrets, warnings, isUrgent };
}

/** A certificate that ends before this cannot wait for the cluster's next window. */
export function windowDeadlineMs({ declaration }: Layout, nowMs: number): number {
  const { maintenanceTimeWindows: windows, clusterCa } = declaration.kafka.spec;
  const calendar = { windows, freezes: [], timeZone: 'UTC' };
  const [next] = openings(calendar, nowMs, { days: clusterCa.renewalDays });
  return next ? next.startMs + ROLL_MS : nowMs + clusterCa.renewalDays * DAY_MS;
}

async function authority(
  { declaration, nodes }: Layout,
  present: ReadonlyMap<string, Content>,
  nowMs: number,
  renewsNow: (name: string, pem: string) => boolean,
): Promise<{ ca: Pair; secrets: WantedSecret[] }> {
  const { caKey, caCertificate } = namesOf(declaration.name);
  const isOurs = declaration.kafka.spec.clusterCa.generateCertificateAuthority;
  const [key, certificate] = [present.get(caKey)?.['ca.key'], present.get(caCertificate)?.['ca.crt']];
  const trusted = nodes.flatMap(({ name }) => tryPair(present.get(name)) ?? []);
  const restore = 'Restore it from a backup: replacing the key of a running cluster is not supported';
  if (!isOurs && !(key && certificate))
    throw new CertificateProblem(
      key ? caCertificate : caKey,
      `does not exist or has no ${key ? 'ca.crt' : 'ca.key'} that is text in UTF-8`,
      'Create it, or set generateCertificateAuthority to true',
    );
  if (!key && trusted.length > 0) throw new CertificateProblem(caKey, "no longer holds the CA's key", restore);

  const found = key && certificate ? checkedPair(caCertificate, certificate, key) : undefined;
  const isNew = !found || (isOurs && renewsNow(caCertificate, found.certificate));
  const ca = isNew ? await issueAuthority(`${declaration.name} cluster CA`, AUTHORITY_DAYS, nowMs, key) : found;
  const issuer = new X509Certificate(ca.certificate);
  if (
    !issuer.ca ||
    !['ec', 'rsa'].includes(issuer.publicKey.asymmetricKeyType ?? '') ||
    expiryOf(ca.certificate) <= nowMs
  )
    throw new CertificateProblem(
      caCertificate,
      'does not hold a valid CA certificate with an RSA or EC key',
      'Store one in ca.crt',
    );
  if (trusted.length > 0 && !trusted.some((each) => fits(each, ca, [])))
    throw new CertificateProblem(caKey, "holds another CA than the one that signed the nodes' certificates", restore);

  const secrets: WantedSecret[] = [
    { name: caKey, content: { 'ca.key': key ?? ca.key } },
    {
      name: caCertificate,
      content: { 'ca.crt': ca.certificate },
      why: isNew && found ? 'renewed with the same key' : undefined,
    },
  ];
  return { ca, secrets: isOurs ? secrets : [] };
}

/** Copied into each broker's Secret, so that a new one reaches a broker only by an apply. */
function listenerCertificates({ declaration }: Layout, present: ReadonlyMap<string, Content>, nowMs: number): Content {
  const entries = declaration.kafka.spec.kafka.listeners.flatMap((listener) => {
    const source = listener.configuration?.brokerCertChainAndKey;
    if (!source) return [];
    const need = (key: string) => {
      const content = present.get(source.secretName);
      if (content?.[key]) return content[key];
      throw new CertificateProblem(
        source.secretName,
        content ? `has no key ${key} that is text in UTF-8` : 'does not exist',
        `Check brokerCertChainAndKey of the listener ${listener.name}`,
      );
    };
    const { certificate, key } = checkedPair(source.secretName, need(source.certificate), need(source.key));
    if (expiryOf(certificate) <= nowMs)
      throw new CertificateProblem(
        source.secretName,
        `holds a certificate that expired on ${dayOf(certificate)}`,
        `Renew it, as no client can use the listener ${listener.name}`,
      );
    const stem = certificateStem(listener);
    return [[`${stem}.crt`, certificate] as const, [`${stem}.key`, key] as const];
  });
  return Object.fromEntries(entries);
}

function hostsOf(layout: Layout, node: Node): string[] {
  const { bootstrap, headless } = namesOf(layout.declaration.name);
  const services = [bootstrap, headless].flatMap((name) => [
    name,
    `${name}.${layout.namespace}`,
    `${name}.${layout.namespace}.svc`,
  ]);
  return [hostOf(layout, node), ...services].flatMap((host) =>
    host.endsWith('.svc') ? [host, `${host}.cluster.local`] : [host],
  );
}

function fits({ certificate }: Pair, ca: Pair, hosts: readonly string[]): boolean {
  const [leaf, issuer] = [new X509Certificate(certificate), new X509Certificate(ca.certificate)];
  return leaf.checkIssued(issuer) && leaf.verify(issuer.publicKey) && hosts.every((host) => leaf.checkHost(host));
}

function checkedPair(secret: string, certificate: string, key: string): Pair {
  try {
    return pairOf(chainOf(certificate, key), key);
  } catch {
    throw new CertificateProblem(secret, 'cannot be used', 'Store a certificate and its own unencrypted key, as PEM');
  }
}

function tryPair(content: Content = {}): Pair | undefined {
  try {
    return pairOf(content['tls.crt'] ?? '', content['tls.key'] ?? '');
  } catch {
    return undefined;
  }
}

export function validityOf(pem: string): Validity {
  const { validFromDate, validToDate } = new X509Certificate(pem);
  return { startMs: validFromDate.getTime(), endMs: validToDate.getTime() };
}

function expiryOf(pem: string): number {
  return validityOf(pem).endMs;
}

function dayOf(pem: string): string {
  return new Date(expiryOf(pem)).toISOString().slice(0, 10);
}
