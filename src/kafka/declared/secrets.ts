// The content of a declared cluster's Secrets.
import { hashOf } from './hash.ts';
import { CLIENTS_CA, LOADED } from './names.ts';
import { chainOf, OtherKey, type Pair, pairOf } from './x509.ts';

export type Content = Readonly<Record<string, string>>;

export interface WantedSecret {
  readonly name: string;
  readonly nodeId?: number;
  readonly content: Content;
  /** Why it differs from the present one, if it does. */
  readonly why?: string;
}

/** The annotations with the hashes of what a node's Secret holds. */
export type Stamps = Readonly<Record<typeof LOADED.certificate | typeof LOADED.ca, string>>;

export class CertificateProblem extends Error {
  readonly object: string;
  readonly nextStep: string;

  constructor(secret: string, problem: string, nextStep: string) {
    super(`the Secret ${secret} ${problem}`);
    this.object = `secret/${secret}`;
    this.nextStep = nextStep;
  }
}

export function contentsOf(secrets: readonly WantedSecret[]): Map<string, Content> {
  return new Map(secrets.map(({ name, content }) => [name, content]));
}

export function stampsOf(content: Content = {}): Stamps {
  const certificates = Object.entries(content).filter(
    ([key]) => key.endsWith('.crt') && key !== 'ca.crt' && key !== CLIENTS_CA,
  );
  return {
    [LOADED.certificate]: hashOf(Object.fromEntries(certificates)),
    [LOADED.ca]: hashOf((content['ca.crt'] ?? '') + (content[CLIENTS_CA] ?? '')),
  };
}

export function hasStamps({ metadata }: { metadata: { annotations: Content } }, stamps: Stamps): boolean {
  return Object.entries(stamps).every(([key, stamp]) => metadata.annotations[key] === stamp);
}

export function checkedPair(secret: string, certificate: string, key: string): Pair {
  try {
    return pairOf(chainOf(certificate, key), key);
  } catch (error) {
    const why = error instanceof OtherKey ? error.message : 'its certificate or its key cannot be read';
    throw new CertificateProblem(
      secret,
      `cannot be used (${why})`,
      'Store a certificate and its own unencrypted key, as PEM',
    );
  }
}

/** Undefined unless the Secret holds a certificate and its key. */
export function leafIn(content: Content = {}): Pair | undefined {
  try {
    return pairOf(content['tls.crt'] ?? '', content['tls.key'] ?? '');
  } catch {
    return undefined;
  }
}
