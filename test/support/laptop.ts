import { chownSync } from 'node:fs';
import { PAWL } from './pawl.ts';
import { run, start, tempDir } from './process.ts';
import { later } from './wait.ts';

/** Runs commands as a user id that has no route to the pods, but keeps the node and the files of root. */
export async function laptop(uid) {
  const rule = ['to', '10.244.0.0/24', 'uidrange', `${uid}-${uid}`, 'unreachable'];
  await run('ip', ['rule', 'add', ...rule]);
  later(() => run('ip', ['rule', 'del', ...rule]));
  const stateDir = tempDir();
  chownSync(stateDir, uid, 0);
  const command = (...args) =>
    start('setpriv', [`--reuid=${uid}`, '--inh-caps=+dac_override', '--ambient-caps=+dac_override', ...args], {
      env: { PAWL_STATE_DIR: stateDir },
    }).ended;
  return { command, pawl: (args) => command(PAWL, ...args) };
}
