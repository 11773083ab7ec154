// Every secret that a test hands to pawl is recognisable, so that each process and history can be searched for all.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LOGINS = ['me:s3cret', 'robot:hunter2'].map((login) => btoa(login).slice(0, 12));
const PEM_KEY = ['-----BEGIN PRIVATE KEY', '-----BEGIN RSA PRIVATE', '-----BEGIN EC PRIVATE'];
/** The start of a service account's token. */
const JWT = 'eyJhbGciOi';
const MARKS = [
  's3cret',
  'hunter2',
  'lab-admin',
  JWT,
  ...LOGINS,
  ...PEM_KEY,
  ...PEM_KEY.map((head) => btoa(head).slice(0, 28)),
];

/** `content` is text or a Buffer. `more` are secrets that pawl has made up. */
export function expectNoSecret(where, content, more = []) {
  for (const mark of [...MARKS, ...more]) {
    const at = content.indexOf(mark);
    if (at >= 0) throw new Error(`${where} holds a secret: ${String(content.slice(Math.max(at - 200, 0), at + 20))}`);
  }
}

/** Temporal stores payloads as they are, so its database shows what any history holds. */
export function expectNoSecretInState(stateDir, more = []) {
  for (const name of ['temporal.db', 'temporal.db-wal', 'temporal.log']) {
    const path = join(stateDir, name);
    if (existsSync(path)) expectNoSecret(name, readFileSync(path), more);
  }
}
