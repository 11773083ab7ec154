// What each Secret of a cluster should hold, given what it holds now.
import { type Calendar, openings } from '../../windows/calendar.ts';
import { matches, parseQuartz, utcTime } from '../../windows/quartz.ts';
import { formatList } from '../format-list.ts';
import { exposedHostsOf } from './addresses.ts';
import { type AuthorityLayout, authorityOf } from './authority.ts';
import { type ClientsCaLayout, clientsTrustOf } from './clients-ca.ts';
import { hashOf } from './hash.ts';
import type { Upkeep } from './ledger.ts';
import { CLIENTS_CA, caNamesOf, hostOf, listenerStem, namesOf } from './names.ts';
import { CertificateProblem, type Content, checkedPair, leafIn, type WantedSecret } from './secrets.ts';
import { coversHosts, DAY_MS, expiryOf, isSignedBy, issueLeaf, type Pair, shareKey } from './x509.ts';

/** A window that opens later than this before a certificate's end leaves no time for a roll. */
export const ROLL_MS = 3_600_000;

/** Everything that a cluster's certificates follow from. */
export interface CertificateLayout extends AuthorityLayout, ClientsCaLayout {
  readonly namespace: string;
  readonly nodes: readonly { readonly id: number; readonly name: string; readonly broker: boolean }[];
  /** For a renewal, which a listener's Secret that cannot be used must not hold up: the nodes keep the copies that they have. */
  readonly keepsCopies?: boolean;
}

/**
 * `present` has the Secrets by name. Keys come before what depends on them, so that any prefix may be written.
 * `reissue` has the hashes of certificates that are renewed although they are not due.
 * `isUrgent` says that a certificate is renewed although the windows are closed, as none opens in time.
 */
export async function wantedSecrets(
  layout: CertificateLayout,
  present: ReadonlyMap<string, Content>,
  nowMs: number,
  reissue: readonly string[] = [],
): Promise<{ secrets: WantedSecret[]; warnings: string[]; isUrgent: boolean }> {
  const { cluster, upkeep } = layout;
  const { validityDays, renewalDays, maintenanceTimeWindows: windows } = upkeep;
  const isOpen = windows.length === 0 || windows.some((each) => matches(parseQuartz(each), utcTime(nowMs)));
  const isDue = (pem: string) => expiryOf(pem) - nowMs < renewalDays * DAY_MS;
  const postponed: string[] = [];
  let isUrgent = false;
  let deadlineMs: number | undefined;
  const renewsNow = (name: string, pem: string) => {
    if (!isDue(pem)) return false;
    if (isOpen) return true;
    if ((deadlineMs ??= windowDeadlineMs(upkeep, nowMs)) > expiryOf(pem)) return (isUrgent = true);
    postponed.push(`${name} (${dayOf(pem)})`);
    return false;
  };

  const ca = await authorityOf(layout, present, nowMs, renewsNow);
  const { successor } = ca;
  const stuck: string[] = [];
  // Clients that lack the new CA would be cut off by the expiry all the same.
  const needsSuccessor = (pem: string) => successor !== undefined && expiryOf(pem) - nowMs < ROLL_MS;
  const whyNew = (name: string, pem: string, hosts: readonly string[]) => {
    const isTrusted = [ca, successor].some((each) => each && isSignedBy(pem, each.certificate));
    if (!isTrusted || !coversHosts(pem, hosts)) return 'new certificate';
    if (expiryOf(pem) <= nowMs) return `renewed, as it expired on ${dayOf(pem)}`;
    if (reissue.includes(hashOf(pem))) return 'renewed';
    const canLastLonger = ca.key !== undefined && expiryOf(pem) < expiryOf(ca.certificate);
    if (successor && !canLastLonger && isDue(pem)) stuck.push(`${name} (${dayOf(pem)})`);
    // The admin's certificate restarts nothing, so it need not wait for a window.
    const isRenewed = canLastLonger ? (hosts.length > 0 ? renewsNow(name, pem) : isDue(pem)) : needsSuccessor(pem);
    return isRenewed ? `renewed, as it expires on ${dayOf(pem)}` : undefined;
  };
  const issue = (name: string, hosts: readonly string[], former?: Pair) => {
    const { certificate, key } = ca;
    const own = key && expiryOf(certificate) > nowMs && !needsSuccessor(certificate) ? { certificate, key } : undefined;
    const issuer = own ?? (former && needsSuccessor(former.certificate) ? successor : undefined);
    if (issuer) return issueLeaf(issuer, hosts.length > 0 ? `${cluster}-kafka` : 'pawl', hosts, validityDays, nowMs);
    throw new CertificateProblem(
      name,
      'needs a new certificate, but the CA is being replaced and the old one can no longer sign',
      `First finish the replacement: approve its operation, or run "pawl kafka replace-ca ${cluster}"`,
    );
  };
  const leaf = async (name: string, hosts: readonly string[]) => {
    const found = leafIn(present.get(name));
    const why = found ? whyNew(name, found.certificate, hosts) : 'new certificate';
    const pair = found && !why ? found : await issue(name, hosts, found);
    isUrgent ||= !isOpen && hosts.length > 0 && found !== undefined && expiryOf(found.certificate) <= nowMs;
    return { name, why, content: { 'tls.crt': pair.certificate, 'tls.key': pair.key, 'ca.crt': ca.trusted } };
  };

  const clientsTrust = async () => {
    const found = upkeep.clientsCa && (await clientsTrustOf(layout, present, nowMs, renewsNow));
    if (!found || !shareKey(found.trusted, ca.trusted)) return found;
    throw new CertificateProblem(
      caNamesOf(cluster, 'clients').caCertificate,
      "shares a certificate's key with the cluster CA, so any user could connect as a node does",
      'Give clients a CA of their own, and leave a common root out of both ca.crt',
    );
  };

  const unusable: string[] = [];
  const copies = (upkeep.listeners ?? []).map((listener) => {
    try {
      return listenerCertificate(listener, present, nowMs);
    } catch (error) {
      if (!layout.keepsCopies || !(error instanceof CertificateProblem)) throw error;
      unusable.push(`${error.message}, so the listener ${listener.name} keeps its certificate`);
      return {};
    }
  });
  const own = Object.fromEntries(copies.flatMap((copy) => Object.entries(copy)));
  const clients = await clientsTrust().catch((error: unknown) => {
    if (!layout.keepsCopies || !(error instanceof CertificateProblem)) throw error;
    return void unusable.push(`${error.message}, so the brokers keep the clients CA that they have`);
  });
  const isMutual = upkeep.listeners?.some(({ authentication }) => authentication === 'tls');
  const ofBrokers = { ...own, ...(clients && isMutual && { [CLIENTS_CA]: clients.trusted }) };
  const secrets: WantedSecret[] = [...ca.secrets, ...(clients?.secrets ?? []), await leaf(namesOf(cluster).admin, [])];
  for (const node of layout.nodes) {
    const hosts = new Set([...hostsOf(layout, node.name), ...exposedHostsOf(upkeep, node.id)]);
    const secret = await leaf(node.name, [...hosts]);
    const content = {
      ...(layout.keepsCopies && present.get(node.name)),
      ...secret.content,
      ...(node.broker && ofBrokers),
    };
    secrets.push({ ...secret, nodeId: node.id, content });
  }

  const ending = [
    ...(layout.isGenerated ? [] : [['the cluster CA', ca.certificate] as const]),
    ...(clients && !layout.generatesClientsCa ? [['the clients CA', clients.trusted] as const] : []),
    ...Object.entries(own).flatMap(([key, pem]) =>
      key.endsWith('.crt') ? [[`the ${key.slice(0, -4).replace('-', ' ')}`, pem] as const] : [],
    ),
  ].filter(([, pem]) => isDue(pem));
  const hasUnknownCopies =
    !upkeep.listeners &&
    secrets.some(({ content }) => Object.keys(content).some((key) => key.startsWith(listenerStem(''))));
  const warnings = [
    ...unusable,
    ...(hasUnknownCopies
      ? ["pawl does not know the Secret of a listener's own certificate until the cluster is applied once"]
      : []),
    ...(stuck.length > 0
      ? [`certificates expire soon, and only finishing the CA's replacement renews them: ${formatList(stuck)}`]
      : []),
    ...(postponed.length > 0
      ? [`certificates expire soon, and are renewed inside maintenanceTimeWindows: ${formatList(postponed)}`]
      : []),
    ...ending.map(([what, pem]) => `your certificate of ${what} expires on ${dayOf(pem)}`),
  ];
  return { secrets, warnings, isUrgent };
}

/** A certificate that ends before this cannot wait for the cluster's next window. */
export function windowDeadlineMs(
  { maintenanceTimeWindows: windows, renewalDays }: Upkeep,
  nowMs: number,
  calendar: Calendar = { windows, freezes: [], timeZone: 'UTC' },
): number {
  const [next] = openings(calendar, nowMs, { days: renewalDays });
  return next ? Math.max(next.startMs, nowMs) + ROLL_MS : nowMs + renewalDays * DAY_MS;
}

/** Each broker gets a copy, so that it never loads one that has not been checked. */
function listenerCertificate(
  { name, source }: NonNullable<Upkeep['listeners']>[number],
  present: ReadonlyMap<string, Content>,
  nowMs: number,
): Content {
  if (!source) return {};
  const need = (key: string) => {
    const content = present.get(source.secretName);
    if (content?.[key]) return content[key];
    throw new CertificateProblem(
      source.secretName,
      content ? `has no key ${key} that is text in UTF-8` : 'does not exist',
      `Check brokerCertChainAndKey of the listener ${name}`,
    );
  };
  const { certificate, key } = checkedPair(source.secretName, need(source.certificate), need(source.key));
  if (expiryOf(certificate) <= nowMs)
    throw new CertificateProblem(
      source.secretName,
      `holds a certificate that expired on ${dayOf(certificate)}`,
      `Renew it, as no client can use the listener ${name}`,
    );
  const stem = listenerStem(name);
  return { [`${stem}.crt`]: certificate, [`${stem}.key`]: key, [`${stem}.pem`]: key + certificate };
}

function hostsOf({ cluster, namespace }: CertificateLayout, node: string): string[] {
  const { bootstrap, headless } = namesOf(cluster);
  const services = [bootstrap, headless].flatMap((name) => [name, `${name}.${namespace}`, `${name}.${namespace}.svc`]);
  return [hostOf(cluster, namespace, node), ...services].flatMap((host) =>
    host.endsWith('.svc') ? [host, `${host}.cluster.local`] : [host],
  );
}

function dayOf(pem: string): string {
  return new Date(expiryOf(pem)).toISOString().slice(0, 10);
}
