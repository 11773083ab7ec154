// The installations that run the operations of a sweep.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toJson } from '@bufbuild/protobuf';
import { afterAll } from '@jest/globals';
import { Store } from '../../src/api/store.ts';
import { OperationSchema } from '../../src/gen/pawl/v1/operations_pb.ts';
import { openLocalTemporal } from '../../src/worker/local-temporal.ts';
import { installation } from '../support/pawl.ts';
import { expectNoSecretInState } from '../support/secrets.ts';

const idle = [];
const endings = [];
afterAll(() => Promise.all(endings.map((end) => end())));

async function startTemporal() {
  const stateDir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  const temporal = await openLocalTemporal({ stateDir, temporalBin: 'temporal' });
  endings.push(async () => {
    await temporal.close();
    expectNoSecretInState(stateDir);
    rmSync(stateDir, { recursive: true });
  });
  return { stateDir, store: new Store(temporal.client) };
}

/** For work that must have Temporal to itself. Installations here also have `operations()`, which lists their own. */
export function onNewInstallation(work) {
  const pawl = installation();
  return work(Object.assign(pawl, { operations: async () => (await pawl.json(['ops', 'list'])).operations }));
}

/** Saves two starts of Temporal and one of pawl. After a failure it is not used again, as an operation may be left in it. */
export async function onStandingInstallation(work) {
  const temporal = idle.pop() ?? (await startTemporal());
  const since = `StartTime >= '${new Date().toISOString()}'`;
  const operations = async () =>
    (await temporal.store.list({ pageSize: 50 }, since)).items.map(({ operation }) =>
      toJson(OperationSchema, operation),
    );
  const result = await work(Object.assign(installation({}, temporal.stateDir, { keepTemporal: true }), { operations }));
  idle.push(temporal);
  return result;
}
