// The rules by which the leader reads Kafka resources, starts applies and writes conditions.
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import {
  conditionsOf,
  needsApproval,
  nextApply,
  quietMsOf,
  verdictOf,
  withProgress,
} from '../../src/controllers/kafka-rules.ts';
import { formatDeclaration, parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { withFields } from '../../src/kafka/declared/operations.ts';
import { desiredOf, isReprieved } from '../../src/kafka/declared/resources.ts';
import { applyKafka } from '../../src/operations/apply-kafka.ts';
import { requestOf } from '../../src/operations/kind.ts';
import { asResources, documentsOf, poolDocument, textOf } from '../support/declared.ts';

function desiredAfter(edit = () => {}) {
  const documents = asResources(documentsOf());
  edit(documents, documents.kafka.spec.kafka);
  const [kafka, ...pools] = Object.values(asResources(documents)).map(({ metadata, ...rest }) => ({
    ...rest,
    metadata: { labels: {}, annotations: {}, ...metadata },
  }));
  return desiredOf(kafka, pools);
}
const annotated = (annotations) => (documents) => (documents.kafka.metadata.annotations = annotations);

test('resources declare what the same documents do in a file', () => {
  expect(desiredAfter().documents).toBe(formatDeclaration(parseDeclaration(textOf(asResources(documentsOf())))));
});

test.each([
  ['a status', ({ kafka }) => (kafka.status = { observedGeneration: 3 }), false],
  ['a new generation', ({ kafka }) => Object.assign(kafka.metadata, { generation: 9, resourceVersion: '7' }), false],
  ["kubectl's note", annotated({ 'kubectl.kubernetes.io/last-applied-configuration': '{}' }), false],
  ["Argo CD's mark", annotated({ 'argocd.argoproj.io/tracking-id': 'a' }), false],
  ["Flux's label", ({ main }) => (main.metadata.labels['kustomize.toolkit.fluxcd.io/name'] = 'a'), false],
  ['a pause', annotated({ 'pawl.dev/pause-reconciliation': 'true' }), false],
  ['a quoted number', ({ main }) => (main.spec.replicas = '3'), false],
  ['a retry', annotated({ 'pawl.dev/retry': '1' }), true],
  ['a hand-over', annotated({ 'pawl.dev/adopt': 'true' }), true],
  ['an option', (_, kafka) => (kafka.config['num.partitions'] = 2), true],
  ['a consent', ({ kafka }) => (kafka.spec.operations = { allowQuorumLoss: true }), true],
  ['a pool', (documents) => (documents.more = poolDocument('more', { roles: ['broker'] })), true],
])('whether %s asks for another apply', (_, edit, expected) => {
  const desired = desiredAfter(edit);
  expect([desired.problem, desired.digest !== desiredAfter().digest]).toEqual([undefined, expected]);
});

test('the order in which pools arrive does not matter', () => {
  const inOrder = (...names) =>
    desiredAfter((documents) => {
      for (const name of names) documents[name] = poolDocument(name, { roles: ['broker'] });
    });
  expect(inOrder('a', 'b')).toEqual({ ...inOrder('b', 'a'), documents: expect.any(String) });
});

test('a Kafka without pools waits for them, and a field that pawl does not know is named', () => {
  expect(desiredAfter((documents) => delete documents.main)).toMatchObject({ lacksPools: true });
  expect(desiredAfter((_, kafka) => (kafka.listeners[0].autentication = {}))).toMatchObject({
    lacksPools: false,
    problem: expect.stringContaining('spec.kafka.listeners[0].autentication'),
  });
});

test("spec.operations gives a request's fields, unless the request does", () => {
  const request = (operations, fields) => {
    const documents = documentsOf();
    documents.kafka.spec.operations = operations;
    return requestOf(applyKafka, { documents: textOf(documents), ...fields }, { field: (name) => name, help: '' });
  };
  expect(request({ settle: '3s', canary: 'true', window: ['01:00-02:00'] }, { settle: '4s' })).toMatchObject({
    settle: '4s',
    canary: true,
    window: ['01:00-02:00'],
  });
  expect(() => request({ window: ['sometimes'] })).toThrow('spec.operations.window');
  expect(() => request({ dryRun: true })).toThrow('spec.operations.dryRun');
  expect(withFields('Run again with --allow-quorum-loss, or --dry-run')).toBe(
    'Run again with spec.operations.allowQuorumLoss, or --dry-run',
  );
});

test('a new cluster with too few controllers waits longest for further pools', () => {
  const quietMs = (replicas, isNew) => quietMsOf(parseDeclaration(textOf(documentsOf(replicas))), isNew);
  expect([quietMs(1, false), quietMs(3, true), quietMs(1, true)]).toEqual([1000, 3000, 20_000]);
});

const FACTS = { desired: { digest: 'new', documents: '' }, changedAtMs: 0, isPaused: false };
const ended = (state, more) => ({
  id: 'it',
  state,
  desiredState: 'new',
  attempt: 1,
  endTime: new Date(5000).toISOString(),
  ...more,
});

test.each([
  ['nothing has run', {}, { atMs: 1000, attempt: 1 }],
  [
    'an older state is being applied',
    { operation: ended('RUNNING', { desiredState: 'old' }) },
    { atMs: 1000, attempt: 1 },
  ],
  ['it is being applied', { operation: ended('AWAITING_APPROVAL') }, undefined],
  ['it is applied', { operation: ended('SUCCEEDED') }, undefined],
  ['it has failed', { operation: ended('FAILED') }, { atMs: 15_000, attempt: 2 }],
  ['it keeps failing', { operation: ended('FAILED', { attempt: 5000 }) }, { atMs: 605_000, attempt: 5001 }],
  ['someone has cancelled it', { operation: ended('CANCELLED'), drift: 'a' }, undefined],
  [
    'drift is back at once',
    { operation: ended('SUCCEEDED', { attempt: 2 }), drift: 'a' },
    { atMs: 25_000, attempt: 3 },
  ],
  ['drift comes later', { operation: ended('SUCCEEDED'), drift: 'a', nowMs: 99_000 }, { atMs: 99_000, attempt: 1 }],
  ['it is paused', { isPaused: true }, undefined],
  ['the spec is bad', { desired: { digest: 'new', problem: 'bad' } }, undefined],
])('the next apply when %s', (_, { nowMs = 6000, ...facts }, expected) => {
  expect(nextApply({ ...FACTS, ...facts }, 1000, nowMs)).toEqual(expected);
});

test('a cluster is Ready just when its present state is applied, has not drifted, and is seen to serve', async () => {
  const maybe = (value) => fc.constantFrom(undefined, value);
  const facts = fc.record({
    desired: fc.constantFrom(
      FACTS.desired,
      ...[true, false].map((lacksPools) => ({ digest: 'bad', problem: 'a', lacksPools })),
    ),
    changedAtMs: fc.constantFrom(0, 99_000),
    isPaused: fc.boolean(),
    operation: fc.option(
      fc
        .tuple(fc.constantFrom('QUEUED', 'WAITING', 'SUCCEEDED', 'FAILED', 'CANCELLED'), fc.constantFrom('old', 'new'))
        .map(([state, desiredState]) =>
          ended(state, {
            desiredState,
            failure: /FAILED|CANCELLED/.test(state) ? { type: 'UNSAFE', message: 'b' } : undefined,
          }),
        ),
      { nil: undefined },
    ),
    drift: maybe('c'),
    trouble: fc.constantFrom(undefined, 'unknown', { reason: 'NodeDown', message: 'd' }),
  });
  const property = fc.property(facts, (given) => {
    const { desired, operation, drift, trouble } = given;
    const isApplied = operation?.state === 'SUCCEEDED' && operation.desiredState === desired.digest;
    expect(verdictOf(given, 100_000)?.holds === 'Ready').toBe(isApplied && !drift && !trouble);
  });
  await fc.assert(property, { seed: 16, numRuns: 3000 });
});

test('a retry stays Stalled until its own plan stands', () => {
  const retry = ended('QUEUED', { attempt: 2, failure: { type: 'RESTART_FAILED', message: 'it broke' } });
  const verdict = (seen) => verdictOf({ ...FACTS, operation: withProgress(retry, seen) }, 0);
  expect(verdict({ progress: { state: 'RUNNING' } })).toEqual({
    holds: 'Stalled',
    reason: 'RestartFailed',
    message: 'it broke',
  });
  expect(verdict({ progress: { state: 'RUNNING', step: 'write' }, plan: {} })).toMatchObject({ holds: 'Reconciling' });
});

test('a condition keeps the time at which its status last changed', () => {
  const after = (before, holds, seconds) =>
    conditionsOf({ holds, reason: 'R', message: 'm' }, 2, before, seconds * 1000);
  const conditions = after(after([], 'Reconciling', 1), 'Stalled', 2);
  expect(
    conditions.map(({ type, status, lastTransitionTime }) => [type, status, lastTransitionTime.slice(-3)]),
  ).toEqual([
    ['Ready', 'False', '01Z'],
    ['Reconciling', 'False', '02Z'],
    ['Stalled', 'True', '02Z'],
  ]);
});

test.each([
  ['has succeeded', ended('SUCCEEDED', { requireApproval: true }), false],
  ['has failed', ended('FAILED'), false],
  ['was paused by the leader', ended('PAUSED'), false],
  ['was paused by a person', ended('RUNNING', { pausedBy: 'on call' }), true],
  ['was cancelled', ended('CANCELLED'), true],
  ['was waiting for such an approval', ended('AWAITING_APPROVAL', { requireApproval: true }), true],
  ['was cancelled before a retry was asked for', ended('CANCELLED', { retry: '1' }), false],
])('whether an apply needs approval after one that %s', (_, earlier, expected) => {
  expect(needsApproval(earlier, undefined)).toBe(expected);
});

test('a claim is kept as soon as its own pool says so, however bad the rest is', () => {
  const claim = {
    metadata: {
      name: 'data-0-shop-main-2',
      labels: { 'pawl.dev/node': '2' },
      annotations: { 'pawl.dev/delete-claim': 'true' },
    },
  };
  const isKeptBy = (name, deleteClaim) => {
    const pool = poolDocument(name, { replicas: 'many' });
    Object.assign(pool.spec.storage.volumes[0], { deleteClaim });
    return isReprieved(claim, 'shop', [pool]);
  };
  expect([isKeptBy('main', false), isKeptBy('main', null), isKeptBy('main', true), isKeptBy('other', false)]).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
