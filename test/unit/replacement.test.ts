import { describe, expect, test } from '@jest/globals';
import { classify } from '../../src/activities/faults.ts';
import { KafkaError } from '../../src/clients/kafka/error.ts';
import { OperatorCondition } from '../../src/clients/kube/apis/operators-v2.ts';
import { RegistryError } from '../../src/clients/registry/error.ts';
import { findInstalled } from '../../src/olm/installed.ts';
import { checkDowngrade, maySettle, unsettledCsv, vetoOf } from '../../src/olm/replacement.ts';
import { changeSince, expectedBy } from '../../src/olm/supersession.ts';
import { bundleOf, catalogOf, csvOf, inventoryOf, make, subscriptionTo } from './olm-objects.ts';

const [v1, v2, v3] = ['w.v1', 'w.v2', 'w.v3'].map((csv) => bundleOf(csv));

describe('Upgradeable', () => {
  const said = (status) => [{ type: 'Upgradeable', status, message: `it is ${status}` }];

  test.each([
    [{ spec: { conditions: said('False') } }, 'x says Upgradeable=False: "it is False"'],
    [{ status: { conditions: said('False') } }, 'x says Upgradeable=False: "it is False"'],
    [{ spec: { conditions: said('True') }, status: { conditions: said('False') } }, undefined],
    [{ spec: { conditions: said('False'), overrides: said('True') } }, undefined],
    [{ spec: { overrides: said('False') } }, 'an override for x says Upgradeable=False: "it is False"'],
    [{}, undefined],
  ])('in %j', (fields, message) => {
    expect(vetoOf(make(OperatorCondition, fields))?.message).toBe(message);
  });
});

describe('a CSV that is not Succeeded', () => {
  const at = (phase, seconds) => ({ phase, lastTransitionTime: new Date(seconds * 1000).toISOString() });
  const relapsed = csvOf(v1, {
    phase: 'Installing',
    conditions: [at('Succeeded', 0), at('Failed', 1000), at('Installing', 1200)],
  });
  const unsettled = (bundle, ...csvs) =>
    unsettledCsv(findInstalled(inventoryOf({ subscriptions: [subscriptionTo(v1)], csvs }), 'w'), bundle)?.metadata.name;

  test('matters only where OLM could otherwise upgrade', () => {
    expect(unsettled(v2, relapsed)).toBe('w.v1');
    expect(unsettled(v3, csvOf(v1, { phase: 'Replacing' }), csvOf(v2, { replaces: 'w.v1' }))).toBe('w.v2');
    expect(unsettled(v1, relapsed)).toBeUndefined();
    expect(unsettled(v2, csvOf(v1))).toBeUndefined();
    expect(unsettled(v2, csvOf(v1, { phase: 'Installing' }))).toBeUndefined();
  });

  test.each([
    [1030, { final: { afterMs: 0 } }, 0, true],
    [1061, { final: { afterMs: 0 } }, 0, false],
    [1290, undefined, 0, true],
    [1301, undefined, 0, false],
    [0, undefined, 301_000, false],
  ])(
    'at %d s, with the symptom %j and after a wait of %d ms, may settle: %s',
    (seconds, symptom, waitedMs, expected) => {
      expect(maySettle(relapsed, symptom, { nowMs: seconds * 1000, waitedMs })).toBe(expected);
    },
  );
});

test.each([
  ['1.10.0', '1.9.0', true],
  ['1.0.0', '1.0.0-rc.1', true],
  ['1.0.0-rc.2', '1.0.0-rc.10', false],
  ['1.0.0+b', '1.0.0+a', false],
])('from %s to %s is a downgrade: %s', (from, version, expected) => {
  const csv = csvOf(v1);
  csv.spec.version = from;

  expect(checkDowngrade({ ...v2, version }, { csvs: [csv] }, true)).toHaveLength(Number(expected));
});

test('an upgrade is superseded by a cleanup or by another bundle, and not by its own work', () => {
  const survey = {
    catalog: { name: 'w-catalog', bundle: v2 },
    approach: { kind: 'upgrade' },
    before: { catalogs: ['w-catalog'], pointer: catalogOf(v1).metadata },
  };
  const change = (isServed, ...served) =>
    changeSince(
      expectedBy(survey, isServed),
      inventoryOf({ subscriptions: [subscriptionTo(v1)], catalogs: served.map(catalogOf) }),
    );

  expect([change(false, v1), change(false, v2), change(true, v2)]).toEqual([undefined, undefined, undefined]);
  expect(change(false)).toContain('was removed');
  expect(change(false, v3)).toContain('another bundle');
  expect(change(true, v1)).toContain('another bundle');
});

test.each([
  [new RegistryError('unreachable', 'x'), 'useHttp', '--use-http'],
  [new RegistryError('unreachable', 'x'), 'skipTlsVerify', '--skip-tls-verify'],
  [new RegistryError('denied', 'x'), 'pullSecretName', '--pull-secret-name'],
  [new KafkaError('untrusted', 'x'), 'tlsCaSecret', '--tls-ca-secret'],
  [new KafkaError('untrusted', 'x'), 'tlsServerName', '--tls-server-name'],
  [new KafkaError('refused', 'x'), 'port', '--port'],
  [new KafkaError('mismatch', 'x'), 'port', '--port'],
])('advice %# names a flag only if it was not given', (error, field, flag) => {
  const advice = (...given) => classify(error, { failFast: true, given }).failure.nextStep;

  expect(advice()).toContain(flag);
  expect(advice(field)).not.toContain(flag);
});
