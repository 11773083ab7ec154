export default {
  testEnvironment: 'node',
  roots: ['test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2024' } }] },
  setupFilesAfterEnv: ['./test/support/jest-setup.ts'],
  // A bound on hangs, never an assertion about speed.
  testTimeout: 720_000,
  // The lab's tests mostly wait, each in a namespace of its own. More at once would starve the brokers.
  maxWorkers: 2,
  // Installs side by side in one file. OLM works through them at five requests a second.
  maxConcurrency: 4,
  testRunner: './test/support/runner.js',
  testSequencer: './test/support/sequencer.js',
  reporters: ['./test/support/reporter.js'],
};
