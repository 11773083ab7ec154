import { expect, test } from '@jest/globals';
import { asSummary, asText } from '../../src/operations/markdown.ts';
import { detailsOf } from '../../src/workflows/runtime/details.ts';
import { digestOf } from '../../src/workflows/runtime/digest.ts';
import { readSteering } from '../../src/workflows/runtime/steering.ts';

const pod = (name, changes = {}) => ({ name, uid: `uid-${name}`, reasons: ['old revision'], batch: 1, ...changes });
const digest = (pods, basis = 'r1') => digestOf({ plan: { pods, warnings: [] }, basis });

test('an approval is bound to the pods, their reasons and what they would become, and not to their order', () => {
  const approved = digest([pod('a'), pod('b')]);

  expect(digest([pod('b'), pod('a', { batch: 2 })])).toBe(approved);
  for (const changed of [
    digest([pod('a')]),
    digest([pod('a'), pod('b', { uid: 'new' })]),
    digest([pod('a'), pod('b', { reasons: ['manual request'] })]),
    digest([pod('a'), pod('b')], 'r2'),
  ])
    expect(changed).not.toBe(approved);
});

test('text from a cluster or a person stays text in the details', () => {
  const hostile = '![x](http://example.com/a) <img src=x>\n# title';
  const details = detailsOf({
    progress: { state: 'WAITING', step: hostile, blocker: { reason: 'R', message: hostile } },
    actions: [{ verb: 'pause', by: hostile, reason: hostile, unverified: true, time: '' }],
    outline: [hostile],
  });

  expect(details.match(/title/g)).toHaveLength(5);
  expect(details.replaceAll('`![x](http://example.com/a)`', '')).not.toMatch(/(?<!\\)[[<#]|http:\/\//);
});

test('an address can be copied as it is, and no backtick in it ends its code span', () => {
  expect(asText('pull example.com/a_b@sha256:12 now')).toBe('pull `example.com/a_b@sha256:12` now');
  expect(asText('pass --all')).toBe('pass `--all`');
  expect(asText('a@b``[x](http://a)`')).toBe('``` a@b``[x](http://a)` ```');
  expect(asSummary(`${'"*'.repeat(20)} a@${'é'.repeat(300)}`)).toMatch(/^("\\\*){20} `a@é+\.\.\.`$/);
});

test.each([[[]], [[null]], [['']], [[{}]], [[{ by: 'me', reason: 'fine', plan: 'abc' }]]])(
  '%j is read whole',
  (data) => {
    expect(readSteering('approve', data).flaw).toBeUndefined();
  },
);

test.each([
  [[{ Plan: 'abc' }], 'the field "Plan"'],
  [[{ viaApi: true }], 'the field "viaApi"'],
  [[{ toString: 'a' }], 'the field "toString"'],
  [[{ plan: 123 }], '"plan" is not text'],
  [[{ plan: null }], '"plan" is not text'],
  [[{ reason: 'a'.repeat(501) }], 'up to 500'],
  [['abc'], 'not a JSON object'],
  [[[{ plan: 'abc' }]], 'not a JSON object'],
  [[new Uint8Array()], 'not a JSON object'],
  [[false], 'not a JSON object'],
  [[{}, { plan: 'abc' }], 'more than one'],
])('%j cannot be read whole', (data, flaw) => {
  expect(readSteering('approve', data).flaw).toContain(flaw);
});
