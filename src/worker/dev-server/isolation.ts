// Temporal's development server listens on seven ports and asks nobody who they are. A network namespace hides them all.
import { spawnSync } from 'node:child_process';

const LOOPBACK_UP = ['/bin/sh', '-c', 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', 'sh'];

/** The prefix that runs a command in a network namespace of its own, if one can be made from which `files` can be read. */
export function findIsolation(files: readonly string[]): string[] | undefined {
  if (process.platform !== 'linux') return undefined;
  // Root needs no user namespace, and in one it could no longer read the files of other users.
  const choices = [...(process.geteuid?.() === 0 ? [['--net']] : []), ['--user', '--map-root-user', '--net']];
  const probe = ['/bin/sh', '-c', 'for file; do test -r "$file" || exit; done', 'sh', ...files];
  const flags = choices.find((each) => spawnSync('unshare', [...each, ...LOOPBACK_UP, ...probe]).status === 0);
  return flags && ['unshare', ...flags, ...LOOPBACK_UP];
}
