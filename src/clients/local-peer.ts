// Which user is at the other end of a TCP connection within this machine. TCP has no SO_PEERCRED, so the kernel's tables tell.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { BlockList, isIP } from 'node:net';
import { endianness } from 'node:os';
import { promisify } from 'node:util';

export const SOCKET_TABLES = ['/proc/net/tcp', '/proc/net/tcp6'];

/** A process in a namespace of its own must say whose peers it means, and how to read the tables outside. */
export interface Owner {
  readonly uid?: number;
  readonly readTables?: () => string;
}

const ESTABLISHED = '01';
/** A table is read in pieces, so a row can be missed while other sockets come and go. */
const LOOKS = 3;

/** Whether `peer` ("ip:port"), connected to our `localPort`, is a socket of this user or of root. In doubt it is not. */
export async function isOwnPeer(peer: string, localPort: number, owner: Owner = {}): Promise<boolean> {
  const { uid = process.geteuid?.(), readTables = readOwnTables } = owner;
  const [, ip = '', port] = /^\[?(.+?)\]?:(\d+)$/.exec(peer) ?? [];
  if (!isIP(ip) || uid === undefined) return false;
  const isPeer = matcherOf(ip);
  if (process.platform !== 'linux') return isListedByLsof(uid, isPeer, Number(port), localPort);

  const ports = new RegExp(`^ *\\d+: (\\w+):${hex(Number(port))} \\w+:${hex(localPort)} (.*)$`, 'gm');
  for (let look = 0; look < LOOKS; look++) {
    const rows = [...(await readTables()).matchAll(ports)].filter(([, address = '']) => isPeer(parseAddress(address)));
    if (rows.length === 0) continue;
    return rows.every(([, , rest = '']) => {
      const [state, , , , user, , inode] = rest.split(/ +/);
      // A socket that its process has closed has no inode, and shows as root's.
      return state === ESTABLISHED && inode !== '0' && (user === String(uid) || user === '0');
    });
  }
  return false;
}

async function readOwnTables(): Promise<string> {
  // A kernel without IPv6 lacks the second table.
  return (await Promise.all(SOCKET_TABLES.map((path) => readFile(path, 'latin1').catch(() => '')))).join('');
}

/** Only root can list the sockets of another user, so here root's own calls are refused too. */
async function isListedByLsof(uid: number, isPeer: (ip: string) => boolean, port: number, localPort: number) {
  const flags = ['-nP', '-a', `-u${uid}`, `-iTCP:${port}`, '-sTCP:ESTABLISHED', '-Fn'];
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const { stdout } = await promisify(execFile)('lsof', flags, { env }).catch(() => ({ stdout: '' }));
  const ports = new RegExp(`^n\\[?(.+?)\\]?:${port}->.+:${localPort}$`, 'gm');
  return [...stdout.matchAll(ports)].some(([, ip = '']) => isPeer(ip));
}

/** An IPv4 address also matches its IPv4-mapped form. */
function matcherOf(ip: string): (other: string) => boolean {
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const list = new BlockList();
  list.addAddress(ip, familyOf(ip));
  return (other) => list.check(other, familyOf(other));
}

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function parseAddress(words: string): string {
  const bytes = Buffer.from(words, 'hex');
  if (endianness() === 'LE') bytes.swap32();
  return bytes.length === 4 ? bytes.join('.') : bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:');
}

function hex(port: number): string {
  return port.toString(16).toUpperCase().padStart(4, '0');
}
