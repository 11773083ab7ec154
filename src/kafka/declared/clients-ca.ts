// The CA that signs users' certificates, and that listeners with mutual TLS trust.
import type { ClientsCa } from '../entities/user-secret.ts';
import { type AuthorityLayout, authorityOf, replacementIn } from './authority.ts';
import type { Upkeep } from './ledger.ts';
import { caNamesOf } from './names.ts';
import { CertificateProblem, type Content, type WantedSecret } from './secrets.ts';
import { certificatesIn } from './x509.ts';

type Contents = ReadonlyMap<string, Content>;

export interface ClientsCaLayout extends Pick<AuthorityLayout, 'cluster' | 'nodes'> {
  readonly upkeep: Upkeep;
  /** Whether pawl makes and renews the clients CA. */
  readonly generatesClientsCa?: boolean;
}

export function clientsLayoutOf({ cluster, nodes, generatesClientsCa = false }: ClientsCaLayout): AuthorityLayout {
  return { cluster, nodes, role: 'clients', isGenerated: generatesClientsCa };
}

/** What the brokers should trust. A CA of the user's needs no key if someone else signs with it. */
export async function clientsTrustOf(
  layout: ClientsCaLayout,
  present: Contents,
  nowMs: number,
  renews: Parameters<typeof authorityOf>[3],
): Promise<{ trusted: string; secrets: readonly WantedSecret[] }> {
  const names = caNamesOf(layout.cluster, 'clients');
  if (layout.generatesClientsCa || present.has(names.caKey) || present.has(names.caReplacement))
    return authorityOf(clientsLayoutOf(layout), present, nowMs, renews);
  try {
    const trusted = certificatesIn(present.get(names.caCertificate)?.['ca.crt'] ?? '');
    if (trusted) return { trusted, secrets: [] };
  } catch {
    // The advice below fits a certificate that cannot be read, too.
  }
  throw new CertificateProblem(
    names.caCertificate,
    'does not exist or has no certificate in ca.crt',
    'Create it, or set clientsCa.generateCertificateAuthority to true',
  );
}

/** Undefined unless the cluster has a clients CA whose key pawl has. It throws for one that the nodes do not trust. */
export async function clientsCaOf(
  layout: ClientsCaLayout,
  present: Contents,
  nowMs: number,
): Promise<ClientsCa | undefined> {
  const names = caNamesOf(layout.cluster, 'clients');
  const replacement = replacementIn(layout.cluster, present, 'clients');
  const isStored = present.has(names.caKey) && present.has(names.caCertificate);
  if (!layout.upkeep.clientsCa || !(replacement ?? isStored)) return undefined;
  const { certificate, key, trusted } = await authorityOf(clientsLayoutOf(layout), present, nowMs, () => false);
  const replacesOthers = replacement !== undefined && replacement.phase !== 'trust';
  return key === undefined
    ? undefined
    : { ...layout.upkeep.clientsCa, signer: { certificate, key }, trusted, replacesOthers };
}
