// What people see and do: approvals, the Temporal UI, a terminal, and the doctor.
import { expect, test } from '@jest/globals';
import { openPage, visit, textOn } from '../support/browser.ts';
import { PODS, quickSessions } from '../support/kafka.ts';
import { apiServer, kubeconfigFor } from '../support/kube.ts';
import { installation, PAWL } from '../support/pawl.ts';
import { run, start } from '../support/process.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { historyOf, offerHistory, temporal } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const kafka = useKafka({
  edit: (yaml) => quickSessions(yaml).replace('  replicas: 3', '$&\n  updateStrategy: { type: OnDelete }'),
});
const roll = (...args) => [...kafka.roll, '--settle', '0', ...args];
const requestRestart = (pod) =>
  kafka.namespace.patch('pods', pod, { metadata: { annotations: { 'pawl.dev/restart': 'true' } } });

test('[extended] an approval is bound to its plan, a canary stops again, and each act is recorded with who and why', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const asks = (text) => pawl.until('roll', ({ blocker }) => blocker?.message.includes(text));
  const approve = (...flags) => pawl.run(['ops', 'approve', 'roll', '--by', 'owner', ...flags]);
  const fromUi = (input) =>
    temporal(
      server,
      'workflow',
      'signal',
      '--workflow-id',
      'roll',
      '--name',
      'approve',
      '--input',
      JSON.stringify(input),
    );
  await requestRestart(PODS[0]);
  const command = pawl.start(roll('--require-approval', '--canary', '--request-id', 'roll'));

  const first = await asks('needs approval');
  await command.says(new RegExp(`${PODS[0]}[^]*pawl ops approve roll --plan ${first.planDigest}`));
  await requestRestart(PODS[1]);
  expect(await approve('--plan', first.planDigest, '--reason', 'ticket 12')).toExitWith(0);

  const second = await asks('has changed');
  expect(second.plan.rollKafka.pods).toHaveLength(2);
  expect((await approve('--plan', 'another')).stderr).toContain(`waits with the plan ${second.planDigest}`);
  await fromUi({ by: 'on-call', plan: first.planDigest });
  await pawl.until('roll', ({ actions }) => actions.length === 2);
  expect([kafka.deleted(), await kafka.namespace.names('leases')]).toEqual([[], []]);
  await fromUi({ by: 'on-call', reason: 'both', plan: second.planDigest });

  expect(await asks('is back in sync')).toMatchObject({ state: 'AWAITING_APPROVAL' });
  expect([kafka.deleted().length, await kafka.namespace.names('leases')]).toEqual([1, []]);
  expect((await approve('--plan', second.planDigest)).stderr).toContain('-canary, not');
  const template = { metadata: { annotations: { edited: 'after the canary' } } };
  await kafka.namespace.patch('statefulsets', 'kafka', { spec: { template } });
  await approve();
  await asks('has changed since, so');
  expect(kafka.deleted()).toHaveLength(1);
  await approve();

  expect(await command.ended).toExitWith(0);
  expect(kafka.deleted().toSorted()).toEqual(PODS.slice(0, 2));
  expect((await pawl.run(['ops', 'get', 'roll'])).stdout).toMatch(
    /by owner: ticket 12\n.*ignored.* by on-call \(unverified\)\n.* by on-call \(unverified\): both\n.*-canary by owner\n/,
  );
  await offerHistory(server, 'roll', 'roll-kafka-approved');
});

test('[extended] a Reset of a roll restarts no pod a second time', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  expect(await pawl.run(roll('--pod', PODS[0], '--request-id', 'roll'))).toExitWith(0);
  const { events } = await historyOf(server, 'roll');
  const runId = events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;
  const tasks = events.filter((event) => event.workflowTaskCompletedEventAttributes);

  for (const { eventId } of [tasks[0], tasks[3]]) {
    await temporal(server, 'workflow', 'reset', '-w', 'roll', '-r', runId, '--event-id', eventId, '--reason', 'again');
    const { failure } = await pawl.until('roll', ({ endTime }) => endTime);
    expect(failure.message).toContain('was reset in Temporal');
    expect(failure.nextStep).toMatch(/start a new operation for the rest$/);
  }
  expect(kafka.deleted()).toEqual([PODS[0]]);
});

test('[extended] the Temporal UI lists a blocked roll and shows its blocker', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const page = await openPage();
  kafka.freeze(PODS[2]);
  const { id } = await pawl.json(roll('--pod', 'kafka-0,kafka-1', '--requester', 'on-call', '--detach'));
  const workflows = `${server.ui}/namespaces/default/workflows`;
  await pawl.until(id, ({ blocker }) => blocker?.message.includes('kafka-2'));

  // The list does not refresh itself, and Temporal's index lags.
  const link = page.getByRole('link', { name: /^roll-kafka-kafka-/ });
  await visit(page, `${workflows}?query=${encodeURIComponent("`PawlRequester`='on-call'")}`, link);
  await link.click();
  await page
    .getByRole('tab', { name: 'User Metadata' })
    .or(page.getByRole('link', { name: 'User Metadata' }))
    .click();

  const text = await textOn(page, 'Waits for:');
  expect(text).toMatch(/Waits for: .*kafka-2/);
  expect(text).toContain(`RollKafka kafka in lab/${kafka.namespace.name} for on-call`);
  expect(text).toContain('restart kafka-1: requested');
  expect(kafka.deleted()).toEqual([]);
  if (process.env.PAWL_SCREENSHOT) await page.screenshot({ path: process.env.PAWL_SCREENSHOT });
});

test('[extended] progress is one live line on a terminal, and plain lines elsewhere', async () => {
  const pawl = installation();
  // A state that lasts is sure to be seen.
  const args = roll('--all', '--require-approval');
  const env = { PAWL_STATE_DIR: pawl.stateDir, TERM: 'xterm' };

  const terminal = start('script', ['-qec', [PAWL, ...args].join(' '), '/dev/null'], { env });
  await until('the live line', () => /\[K\[0:\d\d\] awaiting_approval: /.test(terminal.stdout));
  const [{ id }] = (await pawl.json(['ops', 'list'])).operations;
  const piped = pawl.start(['ops', 'watch', id]);
  await piped.says(/awaiting_approval: /);
  await pawl.run(['ops', 'cancel', id]);

  expect((await piped.ended).stderr).not.toContain('\u001b');
  expect((await terminal.ended).code).toBe(1);
});

test('[extended] doctor passes on the lab, and names the rights that an account lacks', async () => {
  const { name } = kafka.namespace;
  const token = (await run('kubectl', ['create', 'token', 'default', '-n', name])).trim();
  const doctor = (...args) => installation().run(['doctor', '-n', name, ...args]);

  const healthy = await doctor();
  expect(healthy).toExitWith(0);
  expect(healthy.stdout).toMatch(/^ok +Temporal[^]*^ok +OLM[^]*^ok +rights: kafka roll/m);

  const powerless = await doctor('--kubeconfig', kubeconfigFor(apiServer().server, { ...apiServer(), token }));
  expect(powerless).toExitWith(1);
  expect(powerless.stdout).toMatch(/^failed +rights: every operation +may not get leases/m);

  const { grpc } = await installation().serve();
  expect((await doctor('--server', grpc)).stdout).toContain("all granted (your kubeconfig's rights, not the server's)");
});
