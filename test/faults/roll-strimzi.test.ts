import { afterAll, beforeAll } from '@jest/globals';
import { createStrimzi, NODES } from '../support/strimzi.ts';
import { sweep } from './harness.ts';
import { expectationsOfRoll, prepareRoll } from './roll.ts';

const pods = [NODES[0]];
const { writes, pivot, renewalsAfter, undisturbed } = expectationsOfRoll(pods);

let kafka;
beforeAll(async () => {
  kafka = await createStrimzi({ keep: true });
});
afterAll(() => kafka?.namespace.remove());

sweep('kafka roll under a stand-in for Strimzi', {
  prepare: (pawl) => prepareRoll(pawl, kafka, { pods, resource: 'shop' }),
  writes: [...writes, 'PATCH kafkas', 'PATCH kafkas #2'],
  pivot,
  renewalsAfter: [...renewalsAfter, 'PATCH kafkas'],
  undisturbed: { ...undisturbed, effectiveWrites: { ...undisturbed.effectiveWrites, 'PATCH kafkas': 2 } },
});
