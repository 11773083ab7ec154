import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createKafka, PODS, quickSessions } from '../support/kafka.ts';
import { start } from '../support/process.ts';
import { sweep } from './harness.ts';
import { onNewInstallation } from './installations.ts';
import { observe } from './observe.ts';
import { expectationsOfRoll, prepareRoll } from './roll.ts';

let kafka;
beforeAll(async () => {
  kafka = await createKafka({ keep: true, edit: quickSessions });
});
afterAll(() => kafka?.namespace.remove());

const prepare = (pawl) => prepareRoll(pawl, kafka, { pods: PODS });
const expectations = expectationsOfRoll(PODS);
const afterDelete = { write: 'DELETE pods/kafka-1', kind: 'killed after' };

sweep('kafka roll', { prepare, ...expectations });

test('[extended] a naive roller fails the harness: killed after a delete, it replaces pods twice', async () => {
  const roller = fileURLToPath(new URL('naive-roller.ts', import.meta.url));
  const naive = { start: (kubeconfig) => start(process.execPath, [roller, kubeconfig, kafka.namespace.name]) };

  const { outcome } = await onNewInstallation(async (pawl) =>
    observe({ ...(await prepare(pawl)), ...naive }, afterDelete),
  );

  expect(outcome.effectiveWrites).toEqual({
    ...expectations.undisturbed.effectiveWrites,
    'DELETE pods/kafka-0': 2,
    'DELETE pods/kafka-1': 2,
  });
  expect(outcome.endState.deleted).toEqual(['kafka-0', 'kafka-0', 'kafka-1', 'kafka-1', 'kafka-2']);
});
