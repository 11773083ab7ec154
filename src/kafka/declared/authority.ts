// A cluster's CA: which one signs, and which ones the nodes trust.
import { randomBytes } from 'node:crypto';
import { namesOf } from './names.ts';
import { CertificateProblem, type Content, checkedPair, leafIn, type WantedSecret } from './secrets.ts';
import {
  expiryOf,
  isAuthority,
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
  /** Whether pawl makes and renews the CA. */
  readonly isGenerated: boolean;
}

type Contents = ReadonlyMap<string, Content>;

export function replacementIn(cluster: string, present: Contents): Replacement | undefined {
  const { caReplacement: name } = namesOf(cluster);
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
  const { phase } = present.get(namesOf(cluster).caReplacement) ?? {};
  const advice = `Unless an operation is at it, "pawl kafka replace-ca ${cluster}" finishes it`;
  return phase ? [`the CA's replacement is in the phase "${phase}". ${advice}`] : [];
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
  const { cluster, isGenerated } = layout;
  const replacement = replacementIn(cluster, present);
  if (replacement) return authorityDuring(cluster, replacement);
  const { caKey, caCertificate } = namesOf(cluster);
  const found = storedAuthority(layout, present);
  const key = present.get(caKey)?.['ca.key'];
  const leaves = validLeaves(layout, present, nowMs);
  const advice = `Restore it from a backup, or move the cluster to another CA with "pawl kafka replace-ca ${cluster}"`;
  if (!key && leaves.length > 0) throw new CertificateProblem(caKey, "no longer holds the CA's key", advice);
  const isRenewed = found && isGenerated && renews(caCertificate, found.certificate);
  const ca = isRenewed
    ? await reissueAuthority(found, AUTHORITY_DAYS, nowMs)
    : (found ?? (await issueAuthority(`${cluster} cluster CA`, AUTHORITY_DAYS, nowMs, key)));
  expectUsable(caCertificate, ca, nowMs);
  if (leaves.length > 0 && !leaves.some((leaf) => isSignedBy(leaf.certificate, ca.certificate)))
    throw new CertificateProblem(caKey, "holds another CA than the one that signed the nodes' certificates", advice);
  const why = isRenewed ? 'renewed with the same key' : undefined;
  const secrets = isGenerated ? secretsOf(cluster, key ?? ca.key, ca.certificate, why) : [];
  return { ...ca, trusted: ca.certificate, secrets };
}

/** A CA in the CA's Secrets that has not signed the nodes is the one to move to. Otherwise pawl makes one. */
export async function newReplacement(layout: AuthorityLayout, present: Contents, nowMs: number): Promise<Replacement> {
  const { cluster, nodes } = layout;
  const { caKey, caCertificate } = namesOf(cluster);
  const stored = storedAuthority(layout, present);
  const [held] = nodes.flatMap(({ name }) => {
    const [leaf, trusted] = [leafIn(present.get(name)), present.get(name)?.['ca.crt']];
    return leaf && trusted ? [{ leaf, trusted }] : [];
  });
  if (!held)
    throw new CertificateProblem(
      nodes[0]?.name ?? cluster,
      'holds no certificate, so it is not known which CA the nodes trust',
      `Run "pawl kafka renew ${cluster}" first`,
    );
  const isPresent = stored && isSignedBy(held.leaf.certificate, stored.certificate);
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
  const next = await issueAuthority(`${cluster} cluster CA ${randomBytes(4).toString('hex')}`, AUTHORITY_DAYS, nowMs);
  return { ...start, oldKey: stored?.key, next, isGenerated: true };
}

/** Once the replacement is over, the nodes trust whatever the user's Secret holds. */
export function expectOldCaGone(layout: AuthorityLayout, present: Contents, replacement: Replacement): void {
  const stored = replacement.isGenerated ? undefined : storedAuthority(layout, present)?.certificate;
  if (stored && stored !== withoutFormer(stored, replacement.oldCertificate))
    throw new CertificateProblem(
      namesOf(layout.cluster).caCertificate,
      'still holds the old CA, which the nodes would trust again',
      'Take it out of ca.crt',
    );
}

function authorityDuring(
  cluster: string,
  { phase, oldCertificate, oldKey, next, isGenerated }: Replacement,
): Authority {
  const trusted = phase === 'drop' ? next.certificate : oldCertificate + next.certificate;
  const { certificate, key } = phase === 'trust' ? { certificate: oldCertificate, key: oldKey } : next;
  const secrets = isGenerated ? secretsOf(cluster, key ?? next.key, trusted, 'the CA is being replaced') : [];
  return { certificate, key, successor: phase === 'trust' ? next : undefined, trusted, secrets };
}

function secretsOf(cluster: string, key: string, certificates: string, why?: string): WantedSecret[] {
  const { caKey, caCertificate } = namesOf(cluster);
  return [
    { name: caKey, content: { 'ca.key': key }, why },
    { name: caCertificate, content: { 'ca.crt': certificates }, why },
  ];
}

function storedAuthority({ cluster, isGenerated }: AuthorityLayout, present: Contents): Pair | undefined {
  const { caKey, caCertificate } = namesOf(cluster);
  const [key, certificate] = [present.get(caKey)?.['ca.key'], present.get(caCertificate)?.['ca.crt']];
  if (key && certificate) return checkedPair(caCertificate, certificate, key);
  if (isGenerated) return undefined;
  throw new CertificateProblem(
    key ? caCertificate : caKey,
    `does not exist or has no ${key ? 'ca.crt' : 'ca.key'} that is text in UTF-8`,
    'Create it, or set generateCertificateAuthority to true',
  );
}

/** Once every certificate has expired, no connection is left that another CA could break. */
function validLeaves({ nodes }: AuthorityLayout, present: Contents, nowMs: number): Pair[] {
  return nodes
    .flatMap(({ name }) => leafIn(present.get(name)) ?? [])
    .filter(({ certificate }) => expiryOf(certificate) > nowMs);
}

function expectUsable(secret: string, { certificate }: Pair, nowMs: number): void {
  if (isAuthority(certificate) && expiryOf(certificate) > nowMs) return;
  throw new CertificateProblem(
    secret,
    'does not hold a valid CA certificate with an RSA or EC key',
    'Store one in ca.crt',
  );
}
