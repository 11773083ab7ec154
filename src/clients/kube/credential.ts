import { readFileSync } from 'node:fs';
import { decodeText } from '../text.ts';

/** What one request proves its user with. */
export interface Credential {
  readonly authorization?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly expiresAtMs?: number;
}

/** Its message ends up in history, so it must quote no credential and nothing that a plugin or an issuer said. */
export class CredentialError extends Error {
  /** Whether the cause may pass by itself. */
  readonly isTransient: boolean;

  constructor(message: string, { isTransient = false } = {}) {
    super(message);
    this.isTransient = isTransient;
  }
}

export function isSame(a: Credential, b: Credential): boolean {
  return a.authorization === b.authorization && a.cert === b.cert && a.key === b.key;
}

export function bearer(token: string): string {
  if (/^[ -~]*$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw new CredentialError('the token has a line break or another character that HTTP does not allow');
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function readCredentialFile(field: string, path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    // A key that was pasted into the field for its file must not be shown as a path.
    const shown = path.length > 200 || path.includes('\n') ? 'file' : path;
    const why = error instanceof TypeError ? 'it is not text' : (error as NodeJS.ErrnoException).code;
    throw new CredentialError(`the ${field} ${shown} cannot be read (${why})`);
  }
}

/** The PEM text that a kubeconfig gives either in `FIELD-data`, or in the file that `FIELD` names. */
export function readPem<Field extends string>(
  fields: Partial<Record<NoInfer<Field | `${Field}-data`>, string>>,
  field: Field,
): string | undefined {
  const [data, path] = [fields[`${field}-data`], fields[field]];
  if (!data && !path) return undefined;
  const pem = data ? textIn(data) : readCredentialFile(field, path ?? '');
  // OpenSSL skips what it cannot read, and the server would get the blame.
  if (pem.includes('-----BEGIN ')) return pem;
  throw new CredentialError(data ? `${field}-data is not PEM in base64` : `the ${field} ${path} is not in PEM`);
}

/** Empty for what is not text, such as a certificate in DER. */
function textIn(base64: string): string {
  try {
    return decodeText(Buffer.from(base64, 'base64'));
  } catch {
    return '';
  }
}
