import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { omissionObjection, policyObjection } from '../../src/kafka/declared/durability.ts';
import { foreignOverrides, overrideObjection } from '../../src/kafka/declared/foreign-overrides.ts';
import { deviationsOf, loadedBy } from '../../src/kafka/declared/in-force.ts';
import { migrated } from '../../src/kafka/declared/migration.ts';
import { unworkableObjection } from '../../src/kafka/declared/option-checks.ts';
import { changedOptions } from '../../src/kafka/declared/options.ts';
import { planReconfiguration, recordFor, validatorsAmong, trialOn } from '../../src/kafka/declared/reconfiguration.ts';
import { behaviourOf, ModelCluster, resolved } from './options-model.ts';

const IDS = [0, 1, 2];
const THREADS = 'num.io.threads';

/** A declared cluster on the model. `apply` takes the steps of the real one, and yields after each write. */
function declare(first) {
  const kafka = new ModelCluster();
  const state = { files: first, loaded: [], recorded: [], restarts: 0 };
  const restart = (id) => {
    kafka.start(id, state.files);
    state.loaded[id] = state.files;
    state.restarts++;
  };
  IDS.forEach(restart);
  // Kafka does this itself in a new cluster.
  kafka.alter([{ name: 'min.insync.replicas', value: behaviourOf(resolved(first))['min.insync.replicas'] }], {});

  const running = (wanted = state.files, silent) => ({
    nodes: IDS.filter((id) => id !== silent).map((id) => ({
      name: `node-${id}`,
      id,
      broker: true,
      loaded: state.loaded[id],
      wanted,
      settings: kafka.describe(id),
    })),
    isComplete: silent === undefined,
    overrides: kafka.overrides,
    recorded: state.recorded,
  });
  const via = (silent) => validatorsAmong(running(state.files, silent).nodes)[0].id;
  const plan = (wanted, silent) =>
    planReconfiguration(running(wanted, silent), async (changes) =>
      kafka.alter(changes, { via: via(silent), validateOnly: true }),
    );

  async function* reconfigure(silent) {
    for (let round = 0; ; round++) {
      const { alterations, invalid } = await plan(state.files, silent);
      expect([invalid, round < 10]).toEqual([undefined, true]);
      state.recorded = recordFor(running(state.files, silent), alterations);
      yield;
      if (alterations.length === 0) break;
      for (const [nodeId, changes] of Map.groupBy(alterations, (each) => each.nodeId)) {
        expect(kafka.alter(changes, { nodeId, via: via(silent) })).toBeUndefined();
        yield;
      }
    }
    for (const node of running(state.files, silent).nodes)
      yield (state.loaded[node.id] = loadedBy(node, state.recorded));
  }

  async function* apply(wanted, silent) {
    yield (state.files = wanted);
    yield* reconfigure(silent);
    for (const id of IDS) if (changedOptions(state.loaded[id], wanted).length > 0) yield restart(id);
    yield* reconfigure();
  }

  /** Gives node 0 what the canary would, and returns the names of those options. */
  async function canary(wanted) {
    state.files = wanted;
    const trial = [];
    for (const each of trialOn(running().nodes[0], (await plan(wanted)).live, state.recorded))
      if (!kafka.alter([each], { nodeId: 0 })) trial.push(each);
    state.recorded = [...state.recorded, ...trial];
    return trial.map(({ name }) => name);
  }

  const inForce = () => kafka.nodes.map(({ current }) => behaviourOf(current));
  const deviations = () => running().nodes.flatMap((node) => deviationsOf(node, state.recorded));
  return { kafka, state, running, plan, apply, canary, restart, inForce, deviations };
}

const finish = (steps) => Array.fromAsync(steps);
const oneOf = (...values) => fc.constantFrom(...values.map(String));
const document = fc.record(
  {
    'log.retention.ms': oneOf(-1, 60_000, 1_209_600_000, '${env:SMALL}'),
    'log.retention.minutes': oneOf(1, 43_200),
    'log.retention.hours': oneOf(-1, 168, 336, '${env:LARGE}'),
    'log.roll.ms': oneOf(1000, 3_600_000),
    'log.roll.hours': oneOf(1, 24),
    'log.retention.bytes': oneOf(-1, 1000, '${env:SMALL}'),
    'log.flush.interval.ms': oneOf(10, 20),
    'min.insync.replicas': oneOf(1, 2, '${env:SMALL}', '${env:LARGE}'),
    [THREADS]: oneOf(2, 5, 8, 16, 40),
    'principal.builder.class': oneOf('One', 'Other'),
    'num.partitions': oneOf(1, 6),
  },
  { requiredKeys: [], noNullPrototype: true },
);

test('a canary changes one node, and whatever is applied next leaves none of its overrides', async () => {
  let tried = 0;
  const property = fc.asyncProperty(
    document,
    document,
    fc.option(document),
    fc.boolean(),
    async (before, after, other, goesOn) => {
      const cluster = declare(before);
      const old = cluster.inForce();

      const names = await cluster.canary(after);

      const [first, ...rest] = cluster.inForce();
      const wanted = behaviourOf(resolved(after));
      expect(rest).toEqual(old.slice(1));
      expect(first).toEqual({ ...old[0], ...Object.fromEntries(names.map((name) => [name, wanted[name]])) });
      tried += names.length;

      const next = goesOn ? after : (other ?? before);
      await finish(cluster.apply(next));
      expect(cluster.inForce()).toEqual(IDS.map(() => behaviourOf(resolved(next))));
      expect([
        cluster.kafka.nodes[0].own,
        cluster.state.recorded.filter(({ nodeId }) => nodeId === 0),
        cluster.deviations(),
      ]).toEqual([{}, [], []]);
    },
  );
  await fc.assert(property, { seed: 15, numRuns: 300 });
  expect(tried).toBeGreaterThan(100);
});

test("a canary tries nothing that bears on durability, and leaves someone else's override of an undeclared option", async () => {
  const cluster = declare({ 'log.roll.ms': '1000', 'log.retention.ms': '1209600000' });
  cluster.kafka.alter([{ name: 'log.roll.ms', value: '5000' }], { nodeId: 0 });
  const wanted = { 'log.retention.ms': '60000', [THREADS]: '10' };

  expect(await cluster.canary(wanted)).toEqual([THREADS]);

  expect(validatorsAmong(cluster.running().nodes).map(({ id }) => id)).toEqual([1, 2, 0]);
  await finish(cluster.apply(wanted));
  expect(cluster.kafka.nodes[0].own).toEqual({ 'log.roll.ms': '5000' });
});

test("an option that needs a restart is not called live for taking back a canary's override", async () => {
  const cluster = declare({});
  await cluster.canary({ [THREADS]: '16' });

  expect(await cluster.plan({ [THREADS]: '40' })).toMatchObject({ live: [], deferred: [{ name: THREADS }] });
});

test('between any two documents, and stopped after any step, each node has the old value or the new one', async () => {
  const seen = { stops: 0, foreign: 0, inBetween: 0 };
  const history = fc.record({
    // The cluster has had one apply before, so that it has overrides and files that differ from them.
    documents: fc.tuple(document, document, document),
    foreign: fc.option(fc.record({ nodeId: fc.constantFrom(undefined, 1), value: oneOf(5000, 9e9) }), { freq: 2 }),
    silent: fc.constantFrom(undefined, undefined, 2),
    stopAfter: fc.nat(14),
    crashes: fc.subarray(IDS),
  });
  const property = fc.asyncProperty(history, async ({ documents, foreign, silent, stopAfter, crashes }) => {
    const [first, before, after] = documents;
    const cluster = declare(first);
    await finish(cluster.apply(before));
    const wanted = behaviourOf(resolved(after));
    if (foreign && Object.keys(after).some((name) => /^log.retention.[mh]/.test(name))) {
      cluster.kafka.alter([{ name: 'log.retention.ms', value: foreign.value }], foreign);
      seen.foreign++;
    }
    const old = cluster.inForce();
    // Only a thread count that is already overridden may have to move by steps.
    const override = Number(cluster.kafka.overrides[THREADS]);
    const isStepping = wanted[THREADS] > 2 * override || wanted[THREADS] < Math.floor(override / 2);
    const check = () => {
      for (const [id, values] of cluster.inForce().entries())
        for (const [name, value] of Object.entries(values)) {
          if (value === old[id][name] || value === wanted[name]) continue;
          const isBetween = (value - old[id][name]) * (value - wanted[name]) < 0;
          expect({ id, name, value, isBetween, isStepping }).toMatchObject({
            name: THREADS,
            isBetween: true,
            isStepping: true,
          });
          seen.inBetween++;
        }
    };

    let count = 0;
    for await (const _ of cluster.apply(after, silent)) {
      check();
      if (count++ < stopAfter) continue;
      seen.stops++;
      for (const id of crashes) cluster.restart(id);
      check();
      break;
    }
    for await (const _ of cluster.apply(after)) check();

    expect(cluster.inForce()).toEqual(IDS.map(() => wanted));
    expect(cluster.deviations()).toEqual([]);
    const { restarts } = cluster.state;
    expect((await cluster.plan(after)).alterations).toEqual([]);
    await finish(cluster.apply(after));
    expect(cluster.state.restarts).toBe(restarts);
  });
  await fc.assert(property, { seed: 13, numRuns: 600 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(20);
});

test('retention in hours is changed live, in milliseconds, and needs no restart', async () => {
  const cluster = declare({ 'log.retention.ms': '1209600000' });
  await finish(cluster.apply({ 'log.retention.hours': '720' }));
  expect(cluster.state).toMatchObject({ restarts: 3, recorded: [{ name: 'log.retention.ms', value: '2592000000' }] });
});

test('a change that Kafka refuses live is a restart, unless it is the value that it refuses', async () => {
  const cluster = declare({});
  expect(await cluster.plan({ [THREADS]: '40', 'principal.builder.class': 'Mine' })).toMatchObject({
    alterations: [],
    deferred: [{ name: THREADS }, { name: 'principal.builder.class' }],
  });
  const strict = async (changes) => (changes.some(({ value }) => value === '-7') ? 'out of range' : undefined);
  expect((await planReconfiguration(cluster.running({ 'log.retention.bytes': '-7' }), strict)).invalid).toEqual({
    name: 'log.retention.bytes',
    reason: 'out of range',
  });
});

test("someone else's override outlasts its option, and does not give way where it keeps records longer", async () => {
  const cluster = declare({ 'log.retention.hours': '1' });
  cluster.kafka.alter([{ name: 'log.retention.ms', value: '-1' }], {});
  const objection = (wanted) => overrideObjection(foreignOverrides(cluster.running(wanted)))?.message;
  expect(objection({ 'log.retention.hours': '1' })).toContain('log.retention.ms=-1 of the whole cluster');
  expect([objection({ 'log.retention.hours': '-1' }), objection({})]).toEqual([undefined, undefined]);
  await finish(cluster.apply({}));
  expect([cluster.inForce()[0]['log.retention.ms'], cluster.deviations()]).toEqual(['-1', []]);
});

test('a node that runs with another value than its pod says is named, and restarted', async () => {
  const cluster = declare({ 'num.partitions': '6' });
  cluster.kafka.start(1, { 'num.partitions': '3' });
  expect(cluster.deviations()).toEqual(['node-1 runs with num.partitions=3, and not with 6']);
  await finish(cluster.apply({ 'num.partitions': '6' }));
  expect([cluster.deviations(), cluster.state.restarts]).toEqual([[], 4]);
});

test.each([
  [{ 'min.insync.replicas': '2' }, {}, "from 2 to Kafka's default of 1"],
  [{ 'min.insync.replicas': '2' }, { 'min.insync.replicas': '1' }, undefined],
  [{ 'min.insync.replicas': '${env:N}' }, {}, 'min.insync.replicas is no longer declared'],
  [{ 'log.retention.hours': '720' }, { 'log.retention.hour': '720' }, 'log.retention.hours is no longer declared'],
  [{ 'log.retention.hours': '-1' }, {}, 'from -1 to'],
  [{ 'log.retention.hours': '24' }, {}, undefined],
  [{ 'log.retention.ms': '-1' }, { 'log.retention.hours': '1' }, undefined],
  [{ 'log.retention.ms': '-1', 'log.retention.hours': '1' }, { 'log.retention.hours': '1' }, 'by log.retention.hours'],
  [{ 'log.message.timestamp.type': 'LogAppendTime' }, {}, 'from LogAppendTime'],
  [{ 'log.cleanup.policy': 'compact' }, {}, 'from compact'],
  [{ 'log.cleanup.policy': 'compact,delete' }, {}, undefined],
  [{ 'unclean.leader.election.enable': 'false', 'num.io.threads': '99' }, {}, undefined],
])('from %j to %j: %s', (before, after, message) => {
  expect(omissionObjection(before, after)?.message ?? 'accepted').toContain(message ?? 'accepted');
});

test.each([
  [{ 'default.replication.factor': '7' }, 'default.replication.factor is 7, and there are 3 brokers'],
  [{ 'offsets.topic.replication.factor': '4' }, 'there are 3 brokers'],
  [{ 'offsets.retention.minutes': '-1' }, 'must be at least 1'],
  [{ 'log.cleaner.backoff.ms': '0', 'log.retention.hours': '-1' }, undefined],
  [{ 'replica.fetch.wait.max.ms': '60000' }, 'must not be above replica.socket.timeout.ms'],
  [{ 'min.insync.replicas': '4' }, 'there are 3 brokers'],
  [{ 'min.insync.replicas': '3', 'default.replication.factor': '2' }, 'cannot meet'],
  [{ 'log.cleaner.threads': '16', 'log.cleaner.dedupe.buffer.size': '16777216' }, 'over 1 MiB'],
  [{ 'min.insync.replicas': '3', 'default.replication.factor': '${env:N}' }, undefined],
])('%j on three brokers: %s', (config, message) => {
  expect(unworkableObjection(config, 3)?.message ?? 'accepted').toContain(message ?? 'accepted');
});

test.each([
  [['compact', '1'], ['delete', '-1'], 'Apply the change of log.retention.ms first'],
  [['compact', '1'], ['delete', '${env:N}'], 'Apply the change of log.retention.ms first'],
  [['delete', '-1'], ['compact', '1'], 'Apply the change of log.cleanup.policy first'],
  [['compact', '-1'], ['delete', '1'], 'accepted'],
  [['delete', '1'], ['compact,delete', '-1'], 'accepted'],
])('policy and retention from %j to %j: %s', (before, after, expected) => {
  const options = ([policy, hours]) => ({ 'log.cleanup.policy': policy, 'log.retention.hours': hours });
  expect(policyObjection(options(before), options(after))?.nextStep ?? 'accepted').toContain(expected);
});

test("an override of format 1 is still pawl's when every pod has been replaced since", async () => {
  const declared = { 'log.retention.ms': '3600000', 'num.partitions': '2' };
  const cluster = declare({});
  await finish(cluster.apply(declared));
  const pod = { kind: 'Pod', metadata: { annotations: { 'pawl.dev/options': JSON.stringify(declared) } } };
  const ledger = migrated({ clusterId: 'id', pools: [], retiring: [] }, [pod]);
  expect(ledger.durability).toEqual({ 'log.retention.ms': '3600000' });

  Object.assign(cluster.state, { files: {}, recorded: ledger.overrides });
  IDS.forEach(cluster.restart);
  await finish(cluster.apply({}));
  expect([cluster.inForce()[0]['log.retention.ms'], cluster.state.recorded]).toEqual(['604800000', []]);
});
