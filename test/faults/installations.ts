// The installations that run the operations of a sweep.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { DevServer } from '../../src/worker/dev-server.ts';
import { installation } from '../support/pawl.ts';
import { expectNoSecretInState } from '../support/secrets.ts';

const idle = [];
const endings = [];
afterAll(() => Promise.all(endings.map((end) => end())));

/** Adds `operations()`, which lists those that no earlier run has left in the same Temporal. */
function listing(pawl, seen = new Set()) {
  const earlier = new Set(seen);
  return Object.assign(pawl, {
    async operations() {
      const { operations } = await pawl.json(['ops', 'list']);
      for (const { id } of operations) seen.add(id);
      return operations.filter(({ id }) => !earlier.has(id));
    },
  });
}

async function startTemporal() {
  const stateDir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  const server = await DevServer.join({ stateDir, temporalBin: 'temporal' });
  endings.push(async () => {
    await server.leave();
    expectNoSecretInState(stateDir);
    rmSync(stateDir, { recursive: true });
  });
  return { stateDir, seen: new Set() };
}

/** For work that must have Temporal to itself. */
export const onNewInstallation = (work) => work(listing(installation()));

/** Saves two starts of Temporal. After a failure it is not used again, as an operation may be left in it. */
export async function onStandingInstallation(work) {
  const temporal = idle.pop() ?? (await startTemporal());
  const result = await work(listing(installation({}, temporal.stateDir, { keepTemporal: true }), temporal.seen));
  idle.push(temporal);
  return result;
}
