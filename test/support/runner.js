import circus from 'jest-circus/runner';

/**
 * Jest refuses `import()` from the end of one test to the start of the next, even while concurrent tests still run.
 * pawl imports lazily, so such a test would pass or fail by the timing of its neighbours.
 */
export default function run(globalConfig, config, environment, runtime, ...rest) {
  runtime.leaveTestCode = () => {};
  return circus.default(globalConfig, config, environment, runtime, ...rest);
}
