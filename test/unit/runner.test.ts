import { setTimeout } from 'node:timers/promises';
import { expect, test } from '@jest/globals';

// Whichever starts first, the slower one imports when the other has ended.
test.concurrent.each([0, 100])('a test may import %d ms after another began beside it', async (delay) => {
  await setTimeout(delay);

  await expect(import('node:path')).resolves.toHaveProperty('join');
});
