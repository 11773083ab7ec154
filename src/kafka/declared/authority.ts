// Each of a cluster's CAs: which one signs, and which ones the nodes trust.
import { randomBytes } from 'node:crypto';
import { type CaRole, CLIENTS_CA, caNamesOf } from './names.ts';
import { CertificateProblem, type Content, checkedPair, leafIn, type WantedSecret } from './secrets.ts';
import {
  expiryOf,
  isAuthority,
  isSameAuthority,
  isSignedBy,
  issueAuthority,
  type Pair,
  reissueAuthority,
  withoutFormer,
} from './x509.ts';

const AUTHORITY_DAYS = 3650;

/** In this order, the nodes trust both CAs, show certificates of the new one, and trust only that. */
export const PHASES = ['trust', 'sign', 'drop'] as const;
export type Phase = (typeof PHASES)[number];

/** One Secret holds all of it, so that a crash leaves no half of a phase. This is a stored format. */
export interface Replacement {
  readonly phase: Phase;
  readonly oldCertificate: string;
  /** Absent if it was lost, or the user has overwritten it. */
  readonly oldKey?: string;
  readonly next: Pair;
  /** pawl made the new CA, and so keeps the CA's two Secrets. */
  readonly isGenerated: boolean;
}

export interface Authority {
  readonly certificate: string;
  /** Without it, no certificate can be issued just now. */
  readonly key?: string;
  /** The new CA, while clients need not trust it yet. */
  readonly successor?: Pair;
  /** What the nodes have as `ca.crt`. */
  readonly trusted: string;
  readonly secrets: readonly WantedSecret[];
}

export interface AuthorityLayout {
  readonly cluster: string;
  readonly nodes: readonly { readonly name: string }[];
  /** By default the cluster CA. */
  readonly role?: CaRole;
  /** Whether pawl makes and renews the CA. */
  readonly isGenerated: boolean;
}

type Contents = ReadonlyMap<string, Content>;

export function replacementIn(cluster: string, present: Contents, role?: CaRole): Replacement | undefined {
  const { caReplacement: name } = caNamesOf(cluster, role);
  const content = present.get(name);
  if (!content) return undefined;
  const phase = PHASES.find((each) => each === content.phase);
  if (!phase || !content['old.crt']) throw new CertificateProblem(name, 'cannot be used', 'Restore it from a backup');
  return {
    phase,
    oldCertificate: content['old.crt'],
    oldKey: content['old.key'],
    next: checkedPair(name, content['new.crt'] ?? '', content['new.key'] ?? ''),
    isGenerated: content.generated === 'true',
  };
}

/** A cancelled replacement harms nothing, and so nothing else would tell of it. */
export function replacementWarnings(cluster: string, present: Contents): string[] {
  return (['cluster', 'clients'] as const).flatMap((role) => {
    const { phase } = present.get(caNamesOf(cluster, role).caReplacement) ?? {};
    const advice = `Unless an operation is at it, ${commandFor(cluster, role)} finishes it`;
    return phase
      ? [`the ${role === 'clients' ? 'clients ' : ''}CA's replacement is in the phase "${phase}". ${advice}`]
      : [];
  });
}

function commandFor(cluster: string, role: CaRole): string {
  return `"pawl kafka replace-ca ${cluster}${role === 'clients' ? ' --clients' : ''}"`;
}

export function contentOf({ phase, oldCertificate, oldKey, next, isGenerated }: Replacement): Content {
  return {
    phase,
    generated: String(isGenerated),
    'old.crt': oldCertificate,
    ...(oldKey && { 'old.key': oldKey }),
    'new.crt': next.certificate,
    'new.key': next.key,
  };
}

/** `renews` says whether a certificate of the CA's is to be renewed now. */
export async function authorityOf(
  layout: AuthorityLayout,
  present: Contents,
  nowMs: number,
  renews: (secret: string, certificate: string) => boolean,
): Promise<Authority> {
  const { cluster, isGenerated, role = 'cluster' } = layout;
  const replacement = replacementIn(cluster, present, role);
  if (replacement) return authorityDuring(layout, replacement);
  const { caKey, caCertificate } = caNamesOf(cluster, role);
  const found = storedAuthority(layout, present);
  const key = present.get(caKey)?.['ca.key'];
  // Once every certificate has expired, no connection is left that another CA could break.
  const held = heldByNodes(layout, present).filter(({ certificate }) => expiryOf(certificate) > nowMs);
  const advice = `Restore it from a backup, or move the cluster to another CA with ${commandFor(cluster, role)}`;
  if (!key && held.length > 0) throw new CertificateProblem(caKey, "no longer holds the CA's key", advice);
  const isRenewed = found && isGenerated && renews(caCertificate, found.certificate);
  const ca = isRenewed
    ? await reissueAuthority(found, AUTHORITY_DAYS, nowMs)
    : (found ?? (await issueAuthority(`${cluster} ${role} CA`, AUTHORITY_DAYS, nowMs, key)));
  expectUsable(caCertificate, ca, nowMs);
  if (held.length > 0 && !held.some(({ isOf }) => isOf(ca.certificate))) {
    const which = role === 'clients' ? 'the brokers trust' : "signed the nodes' certificates";
    throw new CertificateProblem(caKey, `holds another CA than the one that ${which}`, advice);
  }
  const why = isRenewed ? 'renewed with the same key' : undefined;
  const secrets = isGenerated ? secretsOf(layout, key ?? ca.key, ca.certificate, why) : [];
  return { ...ca, trusted: ca.certificate, secrets };
}

/** A CA in the CA's Secrets that has not signed the nodes is the one to move to. Otherwise pawl makes one. */
export async function newReplacement(layout: AuthorityLayout, present: Contents, nowMs: number): Promise<Replacement> {
  const { cluster, nodes, role = 'cluster' } = layout;
  const { caKey, caCertificate } = caNamesOf(cluster, role);
  const stored = storedAuthority(layout, present);
  // While no listener has mutual TLS, no broker has a copy of the clients CA.
  const unused = role === 'clients' && stored ? copyOf(stored.certificate) : undefined;
  const held = heldByNodes(layout, present).find(({ trusted }) => trusted) ?? unused;
  if (!held)
    throw new CertificateProblem(
      nodes[0]?.name ?? cluster,
      'holds no certificate, so it is not known which CA the nodes trust',
      `Run "pawl kafka renew ${cluster}" first`,
    );
  const isPresent = stored && held.isOf(stored.certificate);
  const start = { phase: 'trust', oldCertificate: isPresent ? stored.certificate : held.trusted } as const;
  if (stored && !isPresent) {
    expectUsable(caCertificate, stored, nowMs);
    // The user's Secret may hold both for the sake of clients.
    const next = { ...stored, certificate: withoutFormer(stored.certificate, held.trusted) };
    return { ...start, next, isGenerated: false };
  }
  if (!layout.isGenerated)
    throw new CertificateProblem(
      caKey,
      'holds the key that is in use, and the CA is your own',
      `Store the new CA's key there, and its certificate in ${caCertificate}. Then run this again`,
    );
  // A client picks among trusted CAs by their subjects, so the new one has another.
  const next = await issueAuthority(`${cluster} ${role} CA ${randomBytes(4).toString('hex')}`, AUTHORITY_DAYS, nowMs);
  return { ...start, oldKey: stored?.key, next, isGenerated: true };
}

/** Once the replacement is over, the nodes trust whatever the user's Secret holds. */
export function expectOldCaGone(layout: AuthorityLayout, present: Contents, replacement: Replacement): void {
  const stored = replacement.isGenerated ? undefined : storedAuthority(layout, present)?.certificate;
  if (stored && stored !== withoutFormer(stored, replacement.oldCertificate))
    throw new CertificateProblem(
      caNamesOf(layout.cluster, layout.role).caCertificate,
      'still holds the old CA, which the nodes would trust again',
      'Take it out of ca.crt',
    );
}

function authorityDuring(
  layout: AuthorityLayout,
  { phase, oldCertificate, oldKey, next, isGenerated }: Replacement,
): Authority {
  const trusted = phase === 'drop' ? next.certificate : oldCertificate + next.certificate;
  const { certificate, key } = phase === 'trust' ? { certificate: oldCertificate, key: oldKey } : next;
  const secrets = isGenerated ? secretsOf(layout, key ?? next.key, trusted, 'the CA is being replaced') : [];
  return { certificate, key, successor: phase === 'trust' ? next : undefined, trusted, secrets };
}

function secretsOf(
  { cluster, role }: AuthorityLayout,
  key: string,
  certificates: string,
  why?: string,
): WantedSecret[] {
  const { caKey, caCertificate } = caNamesOf(cluster, role);
  return [
    { name: caKey, content: { 'ca.key': key }, why },
    { name: caCertificate, content: { 'ca.crt': certificates }, why },
  ];
}

function storedAuthority({ cluster, role, isGenerated }: AuthorityLayout, present: Contents): Pair | undefined {
  const { caKey, caCertificate } = caNamesOf(cluster, role);
  const [key, certificate] = [present.get(caKey)?.['ca.key'], present.get(caCertificate)?.['ca.crt']];
  if (key && certificate) return checkedPair(caCertificate, certificate, key);
  if (isGenerated) return undefined;
  throw new CertificateProblem(
    key ? caCertificate : caKey,
    `does not exist or has no ${key ? 'ca.crt' : 'ca.key'} that is text in UTF-8`,
    'Create it, or set generateCertificateAuthority to true',
  );
}

/** What a node's Secret shows of the CA that is in use: a certificate of its making, or a copy of its own. */
interface Held {
  readonly certificate: string;
  readonly trusted: string;
  readonly isOf: (authority: string) => boolean;
}

function heldByNodes({ nodes, role }: AuthorityLayout, present: Contents): Held[] {
  return nodes.flatMap(({ name }) => {
    const content = present.get(name) ?? {};
    if (role === 'clients') return content[CLIENTS_CA] ? [copyOf(content[CLIENTS_CA])] : [];
    const { certificate } = leafIn(content) ?? {};
    return certificate
      ? [{ certificate, trusted: content['ca.crt'] ?? '', isOf: (authority) => isSignedBy(certificate, authority) }]
      : [];
  });
}

function copyOf(trusted: string): Held {
  return { certificate: trusted, trusted, isOf: (authority) => isSameAuthority(trusted, authority) };
}

function expectUsable(secret: string, { certificate }: Pair, nowMs: number): void {
  if (isAuthority(certificate) && expiryOf(certificate) > nowMs) return;
  throw new CertificateProblem(
    secret,
    'does not hold a valid CA certificate with an RSA or EC key',
    'Store one in ca.crt',
  );
}
