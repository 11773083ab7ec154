// Windows, schedules, lists and metrics with a real Temporal. No cluster answers, so every operation fails at once, or in an opening waits.
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { createProgram } from '../../src/cli/program.ts';
import { connect } from '../../src/index.ts';
import { runId } from '../../src/operations/schedule.ts';
import { installation, offline } from '../support/pawl.ts';
import { offerHistory, clientOf } from '../support/temporal.ts';
import { later, sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const ROLL = ['kafka', 'roll', 'kafka', '--all'];
const refused = (message) => ({ code: 2, stderr: expect.stringContaining(message) });

test('every --help has an example of its own command', () => {
  const helpOf = (command) => {
    let text = '';
    command.configureOutput({ writeOut: (more) => (text += more) }).outputHelp();
    return text;
  };
  const lacking = (command, name) => [
    ...(helpOf(command).split('Examples:')[1]?.includes(name) ? [] : [name]),
    ...command.commands.flatMap((each) => lacking(each, `${name} ${each.name()}`)),
  ];
  expect(lacking(createProgram({}), 'pawl')).toEqual([]);
});

test('window check tells by its exit code, and lists the next openings', async () => {
  const check = (at, ...more) =>
    offline().run(['window', 'check', 'Sat,Sun 22:00-04:00', '--time-zone', 'Europe/Berlin', '--at', at, ...more]);

  expect(await check('2026-12-28T03:59', '--count', '1')).toMatchObject({
    code: 0,
    stdout: `Open until 2026-12-28 04:00 Europe/Berlin
Next openings:
  2027-01-02 22:00 Europe/Berlin until 2027-01-03 04:00 Europe/Berlin\n`,
  });
  const closed = await check('2026-12-28T03:00Z', '--freeze', '2027-01-01..2027-01-04', '-o', 'json');
  expect([closed.code, JSON.parse(closed.stdout).next[0].start]).toEqual([1, '2027-01-09T21:00:00.000Z']);
  expect(await check('tomorrow')).toMatchObject(refused('"tomorrow" is no date'));
});

test('no command that is to get a failed operation going exits as if it had', async () => {
  const pawl = offline();
  await pawl.serve();
  const command = [...ROLL, '--request-id', 'first'];
  expect(await pawl.run(command)).toExitWith(1);

  const [detached, resumed] = await Promise.all([
    pawl.run([...command, '--detach']),
    pawl.run(['ops', 'resume', 'first']),
  ]);

  expect(detached).toMatchObject({
    code: 1,
    stdout: 'first\n',
    stderr: expect.stringContaining('another --request-id'),
  });
  expect(resumed).toMatchObject({ code: 1, stdout: 'first had already ended as FAILED\n' });
});

test('[extended] a window that cannot be used is refused, and so is a schedule without one', async () => {
  const pawl = offline();
  expect(await pawl.run(['schedule', 'list'])).toMatchObject(refused('need a lasting server'));
  await pawl.serve();

  for (const [args, message] of [
    [[...ROLL, '--window', '* * * 31 4 ?'], 'never opens'],
    [[...ROLL, '--window', '0 0 2 * * ?'], 'never open for a minute'],
    [['cleanup', 'a', '--window', 'Caturday 01:00-02:00'], '"Caturday" is no day'],
    [[...ROLL, '--window', '01:00-02:00', '--time-zone', 'CET'], '--time-zone must be an IANA time zone'],
    [['schedule', 'create', 'a', ...ROLL], 'Pass --window'],
    [['schedule', 'create', 'a', ...ROLL, '--window', '00:00-24:00'], 'never closes'],
  ])
    expect(await pawl.run(args)).toMatchObject(refused(message));
  expect(await pawl.json(['ops', 'list'])).toEqual({ operations: [] });
});

test('[extended] a schedule runs once in an opening, not while it is paused, and again when it is triggered', async () => {
  const pawl = offline();
  await pawl.serve();
  const window = windowIn(20, 3600);
  const create = (...more) => pawl.run(['schedule', 'create', 'nightly', ...ROLL, ...window.flags, ...more]);
  const schedule = (verb, ...more) => pawl.json(['schedule', verb, 'nightly', ...more]);
  const runs = async () => (await schedule('describe')).runs ?? [];

  expect(await create('--requester', 'owner')).toExitWith(0);
  expect(await schedule('pause', '--by', 'on-call', '--reason', 'audit')).toMatchObject({
    paused: true,
    note: 'paused by on-call: audit',
  });
  expect(await create()).toExitWith(0);
  expect(await create('--settle', '1s')).toMatchObject(refused('exists, with another request'));
  await sleep(window.opensAtMs + 2000 - Date.now());
  expect(await runs()).toEqual([]);

  await schedule('resume');
  await pawl.run(['ops', 'cancel', await until('the run', async () => (await runs())[0].id, { intervalMs: 1000 })]);
  await until('the run to end', async () => (await runs())[0].endTime, { intervalMs: 1000 });
  await schedule('pause');
  await schedule('resume');
  await sleep(3000);
  expect(await runs()).toMatchObject([{ schedule: 'nightly', requester: 'owner', target: 'kafka' }]);

  const { id } = await schedule('trigger');
  await pawl.until(id, ({ endTime }) => endTime);
  expect(await runs()).toHaveLength(2);
  expect((await pawl.run(['schedule', 'list'])).stdout).toMatch(/^nightly +RollKafka .* FAILED$/m);

  await schedule('delete');
  await until('the list', async () => (await pawl.json(['schedule', 'list'])).schedules.length === 0);
});

test("Temporal lists a schedule's true openings, starts a run at one, and says what came of its own trigger", async () => {
  const pawl = offline();
  const server = await pawl.serve();
  const client = await clientOf(server);
  const { opensAtMs, flags } = windowIn(8, 3600);
  await pawl.run(['schedule', 'create', 'nightly', ...ROLL, ...flags]);
  const schedule = client.schedule.getHandle('nightly');
  const actions = async () => (await schedule.describe()).info.recentActions;
  const resultOf = async (index) => {
    const { workflowId } = await until('the action', async () => (await actions())[index].action.workflow);
    return {
      workflowId,
      text: await client.workflow
        .getHandle(workflowId)
        .result()
        .catch(({ cause }) => cause.message),
    };
  };
  const trigger = async () => {
    const { length } = await actions();
    await schedule.trigger();
    return (await resultOf(length)).text;
  };

  const opening = await resultOf(0);
  const id = runId('nightly', opensAtMs);
  // A worker's own round may have been quicker.
  expect(opening.text).toMatch(new RegExp(`^started ${id}$|has had its run`));
  await offerHistory(server, opening.workflowId, 'start-scheduled-run');
  const days = Array.from({ length: 10 }, (_, day) => opensAtMs + (day + 1) * 86_400_000);
  await until(
    'the next ten openings',
    async () => String((await schedule.describe()).info.nextActionTimes.map(Number)) === String(days),
  );

  await sleep(1000);
  expect(await trigger()).toContain(`the run ${id} has not finished`);
  await pawl.run(['ops', 'cancel', id]);
  await pawl.until(id, ({ endTime }) => endTime);
  const [, triggered] = /^started (\S+),/.exec(await trigger());
  expect(await pawl.json(['ops', 'get', triggered])).toMatchObject({
    schedule: 'nightly',
    requester: expect.stringContaining('unverified'),
  });
});

test('[extended] no pause or resume is lost when many schedules are steered at once', async () => {
  const api = connect((await offline().serve()).grpc);
  later(() => api.close());
  const request = {
    kind: { case: 'cleanup', value: { package: 'widgets', window: windowIn(3600, 7200).flags.slice(1) } },
  };
  const steer = async (id) => {
    await api.createSchedule({ id, request });
    const paused = [];
    for (const verb of ['pause', 'resume', 'pause', 'resume'])
      paused.push((await api[`${verb}Schedule`]({ id })).paused);
    return paused;
  };
  const ids = ['a', 'b', 'c', 'd', 'e'];

  expect(await Promise.all(ids.map(steer))).toEqual(ids.map(() => [true, false, true, false]));
});

test('[extended] triggers that come faster than the index, and just as the window opens, start no runs that overlap', async () => {
  const pawl = offline();
  const api = connect((await pawl.serve()).grpc);
  later(() => api.close());
  const { opensAtMs, flags } = windowIn(-60, 3600);
  const request = { kind: { case: 'cleanup', value: { package: 'widgets', window: flags.slice(1) } } };

  await api.createSchedule({ id: 'busy', request });
  await until('the run of this opening', () => api.getOperation({ id: runId('busy', opensAtMs) }), { intervalMs: 5 });
  await api.cancelOperation({ id: runId('busy', opensAtMs) });
  const triggered = new Set();
  await until(
    'two triggered runs',
    async () => {
      for (const { value } of await Promise.allSettled([1, 2].map(() => api.triggerSchedule({ id: 'busy' }))))
        if (value) triggered.add(value.id);
      return triggered.size >= 2;
    },
    { intervalMs: 50 },
  );

  const runs = await Promise.all(
    [runId('busy', opensAtMs), ...triggered].map((id) => pawl.until(id, ({ endTime }) => endTime)),
  );
  for (const [index, { createTime }] of runs.slice(1).entries())
    expect(Date.parse(createTime)).toBeGreaterThanOrEqual(Date.parse(runs[index].endTime));
});

test('[extended] ops list filters and pages, and the metrics count what it lists and hold what the alerts ask for', async () => {
  const pawl = offline();
  const server = await pawl.serve(['--no-leader-election', '--metrics-listen', '127.0.0.1:0']);
  await Promise.all([
    pawl.run([...ROLL, '--request-id', 'a', '--requester', "o'clock"]),
    pawl.run([...ROLL, '--request-id', 'b', '-n', 'other']),
    pawl.run(['cleanup', 'widgets', '--request-id', 'c']),
  ]);
  const ids = ({ operations }) => operations.map(({ id }) => id);
  const listed = async (...flags) => ids(await pawl.json(['ops', 'list', ...flags])).toSorted();
  await until('the index', async () => (await listed('--state', 'failed')).length === 3);

  expect(await listed('--requester', "o'clock")).toEqual(['a']);
  expect(await listed('--kind', 'roll-kafka', '-n', 'other')).toEqual(['b']);
  expect(await listed('--target', 'widgets', '--context', 'lab')).toEqual(['c']);
  expect(await listed('--state', 'WAITING,PAUSED')).toEqual([]);
  const first = await pawl.json(['ops', 'list', '--limit', '2']);
  expect([...ids(first), ...(await listed('--page-token', first.nextPageToken))].toSorted()).toEqual(['a', 'b', 'c']);
  expect(await pawl.run(['ops', 'list', '--state', 'DONE'])).toMatchObject(refused('--state must be among'));

  const metrics = await (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text();
  expect(metrics).toContain('pawl_operations{state="FAILED"} 3');
  expect(metrics).toMatch(/pawl_step_duration_seconds_count\{kind="Cleanup",step="planCleanup"\} [1-9]/);
  const alerts = readFileSync(new URL('../../examples/alerts.yaml', import.meta.url), 'utf8');
  for (const name of alerts.match(/pawl_\w+/g)) expect(metrics).toContain(`# TYPE ${name} `);
});

test('[extended] with every worker down, ops get and ops list ask Temporal itself, and say that nothing moves', async () => {
  const pawl = offline();
  const server = await pawl.serve();
  await pawl.run([...ROLL, '--detach', '--request-id', 'roll']);
  await server.says(/will retry/);
  await server.kill();
  const onCall = installation({ TEMPORAL_ADDRESS: server.temporal });

  await onCall.until('roll', ({ stalled }) => stalled);

  expect((await onCall.run(['ops', 'get', 'roll'])).stdout).toMatch(/no worker is making progress[^]*plan the roll/);
  expect((await onCall.run(['ops', 'list'])).stdout).toMatch(/^roll .*no worker is making progress.*plan the roll/m);
  await onCall.run(['ops', 'pause', 'roll']);
  await onCall.until('roll', ({ requested }) => requested === 'pause');

  // A hold has no work that could be overdue.
  const next = await pawl.serve();
  await pawl.until('roll', ({ state, stalled }) => state === 'PAUSED' && !stalled);
  await next.kill();
  await until('the hold to show it', async () => (await onCall.json(['ops', 'get', 'roll'])).stalled, {
    intervalMs: 10_000,
  });
});

test('[extended] doctor fails for a Temporal or a cluster that does not answer', async () => {
  const { code, stdout } = await offline({ TEMPORAL_ADDRESS: '127.0.0.1:2' }).run(['doctor']);

  expect(code).toBe(1);
  expect(stdout).toMatch(/^failed +Temporal .*does not answer.*\nfailed +cluster .*connection refused/);
});
