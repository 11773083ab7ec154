// Writes what the command line and the worker need of each kind in the registry.
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { STATUS_COMMAND } from '../src/operations/kafka-status.ts';
import { KINDS } from '../src/operations/kinds.ts';

const pathOf = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

await writeFile(
  pathOf('dist/commands.json'),
  JSON.stringify(Object.fromEntries(KINDS.map(({ name, command }) => [name, command]))),
);

await writeFile(pathOf('dist/status-command.json'), JSON.stringify(STATUS_COMMAND));

const exports = KINDS.map(({ name, slug }) => `export { ${name} } from './workflows/${slug}.js';\n`);
await writeFile(pathOf('dist/workflows.js'), `${exports.join('')}export * from './workflows/schedule.js';\n`);
// Bundling at build time saves a worker two seconds and 180 MB at every start.
const { code } = await bundleWorkflowCode({
  workflowsPath: pathOf('dist/workflows.js'),
  logger: new DefaultLogger('WARN'),
});
await writeFile(pathOf('dist/workflow-bundle.js'), code);
