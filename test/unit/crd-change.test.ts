import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { CustomResourceDefinition } from '../../src/clients/kube/apis/apiextensions-v1.ts';
import { detachment, dropsConversion } from '../../src/olm/conversion.ts';
import { expectApplicable, expectIntact, isUnchanged, narrowingsOf } from '../../src/olm/crd-change.ts';
import { ANYTHING, mismatchesIn, narrowedAt } from '../../src/olm/crd-schema.ts';
import { expectHarmless, expectUnclaimed } from '../../src/olm/owners.ts';
import { expectConvertible } from '../../src/olm/rollback.ts';
import { bundleOf, csvOf, make } from './olm-objects.ts';

const [text, integer] = [{ type: 'string' }, { type: 'integer' }];
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const OPEN = { 'x-kubernetes-preserve-unknown-fields': true };

/** The last version is the storage version. */
function crdOf(schemas, { strategy = 'None', storedVersions = [], scope = 'Namespaced' } = {}) {
  const versions = Object.entries(schemas).map(([name, properties], index, all) => ({
    name,
    served: true,
    storage: index === all.length - 1,
    schema: { openAPIV3Schema: object(properties) },
  }));
  const spec = { group: 'g', names: { kind: 'W', plural: 'ws' }, scope, versions, conversion: { strategy } };
  return make(CustomResourceDefinition, { metadata: { name: 'ws.g' }, spec, status: { storedVersions } });
}
const changeOf = (live, next) => ({ csv: 'w.v2', live, next });

describe('a schema', () => {
  test.each([
    ['a dropped field', 'a', text, undefined, 'pruned .f'],
    ['a dropped field that only shows its default', 'a', { ...text, default: 'a' }, undefined, undefined],
    ['a dropped field that was set', 'b', { ...text, default: 'a' }, undefined, 'pruned .f'],
    [
      'a field in a list',
      [{ a: 1 }],
      { type: 'array', items: object({ a: integer }) },
      { type: 'array', items: object({}) },
      'pruned .f[0].a',
    ],
    [
      'a map that gets fixed keys',
      { k: 'v' },
      { type: 'object', additionalProperties: text },
      object({}),
      'pruned .f.k',
    ],
    ['unknown fields that are no longer kept', { k: 1 }, object({}, OPEN), object({}), 'pruned .f.k'],
    ['a key that objects inherit', { constructor: 1 }, object({}, OPEN), object({}), 'pruned .f.constructor'],
    [
      'an embedded resource',
      { kind: 'K', metadata: { name: 'n' } },
      object({}, OPEN),
      object({}, { 'x-kubernetes-embedded-resource': true }),
      undefined,
    ],
    [
      'a map whose values lose their fields',
      { k: { a: 1 } },
      object({}, OPEN),
      { type: 'object', additionalProperties: true },
      'pruned .f.k.a',
    ],
    ['another type', 3, integer, text, 'invalid .f'],
    ['a fraction for an integer', 1.5, { type: 'number' }, integer, 'invalid .f'],
    ['a new required field', {}, object({}), object({ a: text }, { required: ['a'] }), 'invalid .f'],
    ['a smaller enum', 'b', text, { ...text, enum: ['a'] }, 'invalid .f'],
    ["a pattern in Go's syntax", 'ABC', text, { ...text, pattern: '(?i)^abc$' }, undefined],
    [
      'a pattern that would backtrack for ever',
      `${'a'.repeat(60)}!`,
      text,
      { ...text, pattern: '^(a+)+$' },
      'invalid .f',
    ],
    ['an exclusive bound', 3, integer, { ...integer, maximum: 3, exclusiveMaximum: true }, 'invalid .f'],
    [
      'oneOf',
      { a: 1, b: 1 },
      object({}, OPEN),
      object({}, { ...OPEN, oneOf: [{ required: ['a'] }, { required: ['b'] }] }),
      'invalid .f',
    ],
  ])('with %s', (_, value, live, next, expected) => {
    const schemas = [object({ f: live }), object(next ? { f: next } : {})];

    const [mismatch] = mismatchesIn({ apiVersion: 'g/v1', metadata: { name: 'n' }, f: value }, ...schemas);

    expect(mismatch && `${mismatch.kind} ${mismatch.path}`).toBe(expected);
    expect(narrowedAt(...schemas)).toMatch(/^\.f/);
  });

  test.each([
    ['a new field', object({}), object({ a: text })],
    ['a wider type', integer, { 'x-kubernetes-int-or-string': true }],
    ['a larger enum', { ...text, enum: ['a'] }, { ...text, enum: ['b', 'a'] }],
    ['unknown fields that are now kept', object({ a: text }), object({}, OPEN)],
    ['a description', text, { ...text, description: 'new' }],
  ])('is not narrowed by %s', (_, live, next) => {
    expect(narrowedAt(object({ f: live }), object({ f: next }))).toBeUndefined();
  });

  test('that is not narrowed harms no object, so none need be read', async () => {
    const key = fc.constantFrom('a', 'b');
    const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
    const { schema, value } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 2 },
        fc.record({
          type: fc.constantFrom('integer', 'number'),
          maximum: sometimes(fc.nat(2)),
          nullable: fc.boolean(),
        }),
        fc.record({ type: fc.constant('string'), enum: sometimes(fc.subarray(['a', 'b'], { minLength: 1 })) }),
        fc.record({ type: fc.constant('array'), items: tie('schema'), minItems: sometimes(fc.nat(1)) }),
        fc.record({ type: fc.constant('object'), additionalProperties: tie('schema') }),
        fc.record({
          type: fc.constant('object'),
          properties: fc.dictionary(key, tie('schema')),
          required: sometimes(fc.subarray(['a'])),
          'x-kubernetes-preserve-unknown-fields': fc.boolean(),
        }),
      ),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(0, 2, 1.5, 'a', 'b', null),
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(key, tie('value')),
      ),
    }));
    const fits = (each, rules) => mismatchesIn({ f: each }, ANYTHING, object({ f: rules })).next().done;
    let compared = 0;

    const property = fc.property(schema, schema, fc.array(value, { minLength: 20 }), (live, next, values) => {
      if (narrowedAt(object({ f: live }), object({ f: next })) !== undefined) return true;
      const stored = values.filter((each) => fits(each, live));
      compared += stored.length;
      return stored.every((each) => fits(each, next));
    });
    await fc.assert(property, { seed: 1, numRuns: 1500 });

    expect(compared).toBeGreaterThan(150);
  });
});

describe('a change of a CRD', () => {
  const live = crdOf({ v1: { size: integer, status: object({ old: text }) } }, { storedVersions: ['v1'] });
  const widget = { kind: 'W', metadata: { name: 'a', namespace: 'n' }, size: 3, status: { old: 'x' } };
  const check =
    (next, isAllowed = false) =>
    () =>
      narrowingsOf(changeOf(live, next)).map((each) => expectIntact(changeOf(live, next), each, widget, isAllowed));
  const kept = live.spec.versions[0].schema.openAPIV3Schema.properties;

  test('may not drop a stored version, or change the scope', () => {
    expect(() => expectApplicable(changeOf(live, crdOf({ v2: kept })))).toThrow('drops the version v1');
    expect(() => expectApplicable(changeOf(live, crdOf({ v1: kept }, { scope: 'Cluster' })))).toThrow('the scope');
  });

  test('needs consent to prune, gets none for what OLM refuses, and only warns of the status', () => {
    expect(check(crdOf({ v1: { status: kept.status } }))).toThrow('w/a in namespace n would lose size');
    expect(check(crdOf({ v1: { status: kept.status } }), true)()).toEqual([expect.stringContaining('would lose size')]);
    expect(check(crdOf({ v1: { ...kept, size: text } }), true)).toThrow('size must be of type string, not integer');
    expect(check(crdOf({ v1: { ...kept, status: object({}) } }))()).toEqual([
      expect.stringContaining('lose status.old'),
    ]);
  });

  test('to a new storage version prunes by its schema, unless a webhook converts', () => {
    const versions = { v1: kept, v2: { replicas: integer, status: kept.status } };

    expect(check(crdOf(versions))).toThrow('would lose size, which the schema of ws.g at v2');
    expect(check(crdOf(versions, { strategy: 'Webhook' }))()).toEqual([]);
  });

  test('prunes by the schema of a stored version that is not served, and by any once unknown fields are not kept', () => {
    const retired = (properties) => {
      const crd = crdOf({ v0: properties, v1: kept }, { storedVersions: ['v0', 'v1'] });
      crd.spec.versions[0].served = false;
      return crd;
    };
    const legacy = { ...live, spec: { ...live.spec, preserveUnknownFields: true } };

    expect(narrowingsOf(changeOf(retired(kept), retired({})))).toMatchObject([{ version: 'v1', storedAs: 'v0' }]);
    expect(narrowingsOf(changeOf(retired({}), retired({})))).toEqual([]);
    expect(narrowingsOf(changeOf(legacy, live))).toHaveLength(1);
    expect(isUnchanged(changeOf(legacy, live))).toBe(false);
  });

  test('is none if only the conversion differs, or what the API server leaves out', () => {
    const same = crdOf({ v1: { ...kept, size: { ...integer, nullable: false } } }, { strategy: 'Webhook' });

    expect(isUnchanged(changeOf(live, same))).toBe(true);
    expect(isUnchanged(changeOf(live, crdOf({ v1: { ...kept, size: { ...integer, default: 0 } } })))).toBe(false);
  });
});

describe('conversion', () => {
  const both = { v1: {}, v2: {} };
  const converted = crdOf(both, { strategy: 'Webhook', storedVersions: ['v2'] });
  const webhookdefinitions = [
    { type: 'ValidatingAdmissionWebhook', conversionCRDs: [] },
    { type: 'ConversionWebhook', conversionCRDs: ['ws.g', 'xs.g'] },
  ];
  const plain = csvOf(bundleOf('w.v1'));
  const csv = { ...plain, spec: { ...plain.spec, webhookdefinitions } };

  test.each([
    ['a bundle without its webhook', converted, crdOf(both), false, true],
    ['a bundle that leaves it to OLM', crdOf({ v1: {} }), crdOf(both), true, true],
    ['a bundle with only the stored version', converted, crdOf({ v2: {} }), false, false],
    ['a CRD that never had one', crdOf(both), crdOf(both), false, false],
  ])('whether it is dropped by %s', (_, live, next, isConvertedByCsv, expected) => {
    expect(dropsConversion(changeOf(live, next), isConvertedByCsv)).toBe(expected);
  });

  test('is dropped with a version that is no longer served, unless that is known not to be stored', () => {
    const next = crdOf(both);
    next.spec.versions[0].served = false;

    expect(dropsConversion(changeOf(converted, next), false)).toBe(false);
    expect(dropsConversion(changeOf(crdOf(both, { strategy: 'Webhook' }), next), false)).toBe(true);
  });

  test('is detached from that very CSV, for just the CRDs that are named', () => {
    expect(detachment(csv, ['ws.g'])).toEqual([
      { op: 'test', path: '/metadata/uid', value: 'home/w.v1' },
      { op: 'replace', path: '/spec/webhookdefinitions/1/conversionCRDs', value: ['pawl-detached.ws.g', 'xs.g'] },
    ]);
    expect(detachment(csv, ['ys.g'])).toBeUndefined();
  });

  test('must be within the means of the operator that a rollback returns to', () => {
    const rollback = (previous, next) => () =>
      expectConvertible(previous, ['ws.g'], [changeOf(converted, crdOf(next))]);

    const stuck = { ...csvOf(bundleOf('w.v1'), { owned: ['ws.g'], phase: 'Replacing' }) };
    stuck.spec.webhookdefinitions = webhookdefinitions;

    expect(rollback(csv, both)).not.toThrow();
    expect(rollback(stuck, both)).toThrow('no conversion to the version v2');
    expect(rollback(plain, both)).toThrow('w.v1 has no conversion webhook for ws.g');
    expect(rollback(csv, { ...both, v3: {} })).toThrow('no conversion to the version v3');
  });
});

describe('another operator', () => {
  const other = (targets, options = {}) => {
    const csv = csvOf(bundleOf('o.v1'), { owned: ['ws.g'], namespace: 'there', ...options });
    csv.metadata.annotations['olm.targetNamespaces'] = targets;
    return csv;
  };
  const claim = (targets, csv) => () =>
    expectUnclaimed({ csv: 'w.v2', namespace: 'home', targets }, { crds: ['ws.g'], apiServices: [] }, [csv]);

  test.each([
    [['home'], ''],
    [[], 'there'],
    [['there'], 'elsewhere'],
    [['a'], 'b,home'],
  ])('claims the CRD against targets %j if it watches "%s"', (targets, theirs) => {
    expect(claim(targets, other(theirs))).toThrow('o.v1 in namespace there owns the CRD ws.g');
  });

  test('claims nothing if it watches other namespaces, or OLM has refused it', () => {
    expect(claim(['home'], other('there'))).not.toThrow();
    expect(claim(['home'], other('', { reason: 'NoOperatorGroup' }))).not.toThrow();
    expect(claim([], other('', { reason: 'InterOperatorGroupOwnerConflict' }))).not.toThrow();
  });

  test('lets a co-owner widen the CRD, a newcomer only repeat it, and nobody narrow it', () => {
    const live = crdOf({ v1: { size: integer } });
    const apply =
      (schemas, isOwn, csv = other('there')) =>
      () =>
        expectHarmless(changeOf(live, crdOf(schemas)), isOwn, [csv]);
    const dependent = other('there', { owned: [], required: ['ws.g'] });

    expect(apply({ v1: { size: integer, more: text } }, true)).not.toThrow();
    expect(apply({ v1: { size: integer, more: text } }, false)).toThrow('would replace it');
    expect(apply({ v1: { size: { ...integer, description: 'new' } } }, false)).not.toThrow();
    expect(apply({ v1: {} }, true)).toThrow('narrows its schema at size');
    expect(apply({ v1: {} }, true, dependent)).not.toThrow();
    expect(apply({ v2: { size: integer } }, true, dependent)).toThrow('no longer serves its version v1');
  });
});
