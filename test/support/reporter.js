import { relative } from 'node:path';

const indented = (text) => text.replace(/^/gm, '     ');

/** Prints each result as it comes, since a file of lab tests runs for minutes, and the failures again at the end. */
export default class Reporter {
  #failures = [];

  onTestCaseResult({ path }, { status, fullName, duration, failureMessages }) {
    const mark = { passed: 'ok  ', failed: 'FAIL' }[status] ?? 'skip';
    const line = `${mark} ${relative('test', path)}: ${fullName} (${((duration ?? 0) / 1000).toFixed(1)} s)`;
    this.#print(line, failureMessages);
  }

  onTestResult({ path }, { testExecError, failureMessage }) {
    if (testExecError) this.#print(`FAIL ${relative('test', path)}`, [failureMessage]);
  }

  onRunComplete(_contexts, { numPassedTests, numFailedTests, numRuntimeErrorTestSuites, numPendingTests }) {
    for (const failure of this.#failures) console.log(failure);
    const skipped = numPendingTests > 0 ? `, ${numPendingTests} skipped` : '';
    console.log(`${numPassedTests} passed, ${numFailedTests + numRuntimeErrorTestSuites} failed${skipped}`);
  }

  #print(line, messages) {
    console.log([line, ...messages.map(indented)].join('\n'));
    if (messages.length > 0)
      this.#failures.push(`${line}\n${indented(messages[0].replace(/\s+/g, ' ').slice(0, 400))}`);
  }
}
