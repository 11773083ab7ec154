import { afterEach, expect } from '@jest/globals';
import { cleanUp } from './wait.ts';

afterEach(cleanUp, 120_000);

expect.extend({
  /** Shows the command's output if the exit code is another. */
  toExitWith: ({ code, signal, stdout, stderr }, expected) => ({
    pass: code === expected,
    message: () => `expected exit code ${expected}, got ${code ?? signal}, with:\n${stderr}${stdout}`,
  }),
});
