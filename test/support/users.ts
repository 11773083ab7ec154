// Other users of this machine. Only root can act as them.
import { chmodSync, chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installation, PAWL } from './pawl.ts';
import { start, tempDir } from './process.ts';

export const IS_ROOT = process.getuid() === 0;

/** A user with no privileges, who sees the checkout and its tools in a directory of their own, as root's home is closed. */
export function user(uid) {
  const [home, checkout] = [tempDir(), dirname(dirname(PAWL))];
  const parts = ['bin', 'dist', 'node_modules', '.tools'];
  for (const part of parts) mkdirSync(join(home, part));
  copyFileSync(join(checkout, 'package.json'), join(home, 'package.json'));
  chownSync(home, uid, uid);
  const script = (name, command) => {
    const mounts = parts.map(
      (part) => `[ ! -e "${checkout}/${part}" ] || mount --bind "${checkout}/${part}" ${home}/${part}`,
    );
    const text = `#!/usr/bin/env -S unshare --mount /bin/sh
${mounts.join('\n')}
unset KUBECONFIG
export OPENSSL_CONF=/dev/null
HOME=${home} PATH=${home}/.tools/bin:$PATH exec setpriv --reuid=${uid} --regid=${uid} --clear-groups ${command} "$@"
`;
    writeFileSync(join(home, name), text);
    chmodSync(join(home, name), 0o755);
    return join(home, name);
  };
  const [runAs, program] = [script('run', 'env'), script('pawl', `${home}/bin/pawl`)];
  return {
    run: (...command) => start(runAs, command, { cwd: '/' }).ended,
    pawl: installation({}, join(home, 'state'), { program }),
  };
}
