import { afterEach, expect } from '@jest/globals';
import { cleanUp } from './wait.ts';

afterEach(cleanUp, 120_000);

expect.extend({
  /** Shows the command's stderr if the exit code is another. */
  toExitWith: ({ code, signal, stderr }, expected) => ({
    pass: code === expected,
    message: () => `expected exit code ${expected}, got ${code ?? signal}, with:\n${stderr}`,
  }),
});
