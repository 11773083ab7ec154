export default {
  testEnvironment: 'node',
  roots: ['test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2024' } }] },
  setupFilesAfterEnv: ['./test/support/jest-setup.ts'],
  // A bound on hangs, never an assertion about speed.
  testTimeout: 420_000,
  // The lab's tests share one cluster and its few cores.
  maxWorkers: 1,
  reporters: ['./test/support/reporter.js'],
};
