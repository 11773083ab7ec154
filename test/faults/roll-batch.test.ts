import { afterAll, beforeAll } from '@jest/globals';
import { createRacks } from '../support/layouts.ts';
import { sweep } from './harness.ts';
import { expectationsOfRoll, prepareRoll } from './roll.ts';

const pods = ['kafka-broker-0', 'kafka-broker-3'];

let kafka;
beforeAll(async () => {
  kafka = await createRacks({ keep: true });
});
afterAll(() => kafka?.namespace.remove());

sweep('kafka roll of a batch', {
  prepare: (pawl) => prepareRoll(pawl, kafka, { pods, flags: ['--max-parallel', '2'] }),
  ...expectationsOfRoll(pods),
  // Half of the batch is gone, and the other half is not.
});
