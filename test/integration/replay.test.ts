// A workflow that a deploy cannot replay is stranded. docs/testing.md says how histories are added.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { KINDS } from '../../src/operations/kinds.ts';
import { SCHEDULE_WORKFLOW } from '../../src/operations/schedule.ts';

const directory = new URL('../histories/', import.meta.url);
const files = readdirSync(directory).filter((name) => name.endsWith('.json'));
const read = (file) => readFileSync(new URL(file, directory), 'utf8');
const codePath = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));
const replay = (text) => Worker.runReplayHistory({ workflowBundle: { codePath } }, JSON.parse(text));

Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { filter: 'off' } } });

test.each(files)('%s replays', async (file) => {
  await expect(replay(read(file))).resolves.toBeUndefined();
});

test('every kind of operation has a history', () => {
  const kinds = files.map(
    (file) => JSON.parse(read(file)).events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  expect(new Set(kinds)).toEqual(new Set([...KINDS.map(({ name }) => name), SCHEDULE_WORKFLOW]));
});

test('a history with other steps than the workflow takes does not replay', async () => {
  await expect(replay(read('run-bundle.json').replace('"ensureOperatorGroup"', '"somethingElse"'))).rejects.toThrow(
    /Nondeterminism/,
  );
});
