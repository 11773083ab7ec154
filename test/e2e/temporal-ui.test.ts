// What someone who has read only docs/on-call.md finds in a browser.
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { openPage, textOn, visit } from '../support/browser.ts';
import { useScenarios } from '../support/olm.ts';
import { temporal } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const scenario = useScenarios();
const DAY_MS = 86_400_000;
const manual = readFileSync(new URL('../../docs/on-call.md', import.meta.url), 'utf8');
const queryFor = (question) => new RegExp(`^\\| ${question} +\\| \`(.+?)\` +\\|$`, 'm').exec(manual)[1];

scenario('the UI tells what waits and why, what was cancelled or ignored, and what a schedule does', async (t) => {
  const [bundle, page] = await Promise.all([t.push(), openPage()]);
  const base = `${t.server.ui}/namespaces/default`;
  const opening = new Date(Date.now() + 3 * DAY_MS);
  const day = (options) => opening.toLocaleDateString('en-US', { ...options, timeZone: 'UTC' });
  const window = `${day({ weekday: 'short' })} 02:00-04:00`;
  const install = (...flags) => t.install(bundle, '--window', window, ...flags);
  const byHand = (verb, id, ...flags) => temporal(t.server, 'workflow', verb, '-w', id, ...flags);
  for (const id of ['waiting', 'cancelled', 'terminated']) {
    await t.ok(install('--detach', '--request-id', id));
    await t.pawl.until(id, ({ blocker }) => blocker);
  }
  await t.ok(['ops', 'cancel', 'cancelled']);
  await byHand('terminate', 'terminated');
  await byHand('signal', 'waiting', '--name', 'aprove');

  const rowsFor = async (question) => {
    await visit(page, `${base}/workflows?query=${encodeURIComponent(queryFor(question))}`, page.getByText('Per Page'));
    const rows = await page.locator('tbody tr').allInnerTexts();
    return rows.map((row) => /(Running|Canceled|Terminated|Failed)\s+(\w+)/.exec(row)?.slice(1).join(' ')).toSorted();
  };
  await until('the index', async () => (await rowsFor('Was stopped by someone')).length === 2);
  expect(await rowsFor('Was stopped by someone')).toEqual(['Canceled cancelled', 'Terminated terminated']);
  expect((await t.pawl.json(['ops', 'get', 'terminated'])).failure.nextStep).toContain('No step was under way');
  expect(await rowsFor('Waits for its window')).toEqual(['Running waiting']);

  await page.getByRole('link', { name: 'waiting', exact: true }).click();
  await textOn(page, 'wait for the window: the maintenance window is closed until');
  await page.getByText('User Metadata').click();
  const details = await textOn(page, 'Waits for:');
  expect(details).toContain(`May disrupt: in the window ${window}`);
  expect(details).toMatch(/Last signal: .aprove. \(ignored/);
  expect(details).toContain(`from ${(await t.pawl.json(['ops', 'get', 'waiting'])).plan.runBundle.image}\n`);

  await t.ok(['schedule', 'create', 'weekly', ...install()]);
  await visit(page, `${base}/schedules/weekly`, page.getByText('Upcoming Runs'));
  const schedule = await textOn(
    page,
    `RunBundle ${bundle.image} in lab/${t.namespace.name}, once per opening in the window ${window}`,
  );
  expect(schedule).toMatch(new RegExp(`Upcoming Runs\\s+${day({ dateStyle: 'medium' })}, 2:00:00`));
  await page.locator('#schedule-actions-menu-button').click();
  await page.getByRole('menuitem', { name: 'Trigger' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Trigger' }).click();
  const started = page.getByRole('link', { name: /^start-run-of-weekly/ });
  const [run] = await until('the run', async () => (await t.pawl.json(['schedule', 'describe', 'weekly'])).runs);
  await visit(page, `${base}/schedules/weekly`, started);
  await started.click();
  await textOn(page, `started ${run.id}`);
  expect(await t.objects()).toEqual([]);
});
