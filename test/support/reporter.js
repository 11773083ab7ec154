import { relative } from 'node:path';

/** Prints each result as it comes, since a file of lab tests runs for minutes. */
export default class Reporter {
  onTestCaseResult({ path }, { status, fullName, duration, failureMessages }) {
    const mark = { passed: 'ok  ', failed: 'FAIL' }[status] ?? 'skip';
    console.log(`${mark} ${relative('test', path)}: ${fullName} (${((duration ?? 0) / 1000).toFixed(1)} s)`);
    for (const message of failureMessages) console.log(message.replace(/^/gm, '     '));
  }

  onTestResult({ path }, { testExecError, failureMessage }) {
    if (testExecError) console.log(`FAIL ${relative('test', path)}\n${failureMessage}`);
  }

  onRunComplete(_contexts, { numPassedTests, numFailedTests, numRuntimeErrorTestSuites, numPendingTests }) {
    const skipped = numPendingTests > 0 ? `, ${numPendingTests} skipped` : '';
    console.log(`${numPassedTests} passed, ${numFailedTests + numRuntimeErrorTestSuites} failed${skipped}`);
  }
}
