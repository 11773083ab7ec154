import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { writesFor } from '../../src/kafka/declared/difference.ts';
import { nextLedger, nodesOf } from '../../src/kafka/declared/ledger.ts';
import { literalsIn } from '../../src/kafka/declared/literals.ts';
import { draftsOf } from '../../src/kafka/declared/objects.ts';
import { failureOf } from '../../src/kafka/members.ts';
import { literalsInConfig, parseConfig } from '../../src/olm/subscription-config.ts';
import { hide } from '../../src/yaml/secrets.ts';
import { stampsOf } from '../../src/kafka/declared/secrets.ts';
import { documentsOf, IMAGE, textOf } from '../support/declared.ts';

function declarationWith(edit) {
  const documents = documentsOf();
  edit(documents.kafka.spec.kafka, documents);
  return parseDeclaration(textOf(documents));
}

function detailsBetween(...declarations) {
  const [before, after] = declarations.map((declaration) => {
    const ledger = nextLedger(declaration, { clusterId: 'id', pools: [], retiring: [] });
    const layout = { declaration, namespace: 'ns', nodes: nodesOf(declaration, ledger) };
    return draftsOf(layout, ledger, () => stampsOf());
  });
  return writesFor(after, before)
    .map(({ detail }) => detail)
    .join('\n');
}

test.each([
  ['an option', (value) => (kafka) => (kafka.config['basic.auth.user.info'] = value)],
  [
    'an option with a placeholder',
    (value) => (kafka) => {
      kafka.config.login = `\${env:USER}${value}`;
      kafka.template = { kafkaContainer: { env: [{ name: 'USER', value: 'me' }] } };
    },
  ],
  ['a variable', (value) => (kafka) => (kafka.template = { kafkaContainer: { env: [{ name: 'DB_PASS', value }] } })],
  ['a property', (value) => (kafka) => (kafka.jvmOptions = { javaSystemProperties: [{ name: 'login', value }] })],
  [
    "a pool's flag",
    (value) =>
      (_, { main }) =>
        (main.spec.jvmOptions = { '-XX': { OnError: value } }),
  ],
  [
    'an annotation',
    (value) =>
      (_, { kafka }) =>
        (kafka.metadata.annotations = { image: value }),
  ],
  ["a pod's label", (name) => (kafka) => (kafka.template = { pod: { metadata: { labels: { name } } } })],
  ['a toleration', (value) => (kafka) => (kafka.template = { pod: { tolerations: [{ key: 'a', value }] } })],
])('the value of %s is a literal, and a change to it is planned without it', (_, edit) => {
  const [before, after] = ['s3cret', 'hunter2'].map((value) => declarationWith(edit(value)));

  expect(literalsIn(after)).toContain('hunter2');
  expect(detailsBetween(before, after)).toContain('[hidden] -> [hidden]');
  expect(detailsBetween(before, after)).not.toMatch(/s3cret|hunter2/);
});

test("names, images, quantities and Kafka's public options are shown", () => {
  const [before, after] = ['1', '2'].map((digit) =>
    declarationWith((kafka) => {
      Object.assign(kafka, { image: IMAGE + digit, resources: { limits: { memory: `${digit}Gi` } } });
      kafka.config['compression.type'] = digit === '1' ? 'gzip' : 'snappy';
    }),
  );

  expect(literalsIn(after)).toEqual([]);
  for (const change of ['gzip -> snappy', `${IMAGE}1 -> ${IMAGE}2`, '1Gi -> 2Gi'])
    expect(detailsBetween(before, after)).toContain(change);
});

test("a Subscription's literals are its free text", () => {
  const config = `
    env: [{ name: A, value: first }, { name: B, valueFrom: { secretKeyRef: { name: api, key: token } } }]
    annotations: { a: second }
    resources: { limits: { memory: 256Mi } }
    volumes: [{ name: v, csi: { volumeAttributes: { login: third } } }]`;

  expect(literalsInConfig(parseConfig('it', Buffer.from(config)))).toEqual(['first', 'second', 'third']);
});

test.each([
  ['a s3cret b s3cret', ['s3cret'], 'a [hidden] b [hidden]'],
  ['x abcd1234efgh y', ['abcd1234', '1234efgh', 'cd12'], 'x [hidden] y'],
  [String.raw`"a\"b\nc"`, ['a"b\nc'], '"[hidden]"'],
  [String.raw`"a=1\u0026b=2"`, ['a=1&b=2'], '"[hidden]"'],
  [String.raw`"A=ab\x00cd"`, ['ab\0cd'], '"A=[hidden]"'],
  ['GET /?a=p%40ss%2F1', ['p@ss/1'], 'GET /?a=[hidden]'],
  ['the Bearer of eyJ.abc', ['Bearer eyJ.abc'], 'the Bearer of [hidden]'],
  ['run "pawl kafka roll" for app=kafka', ['kafka'], 'run "pawl kafka roll" for app=[hidden]'],
  ['1 of 3 is "true" at port 9092', ['1', 'true', '', '9092'], '1 of 3 is "true" at port 9092'],
])('hiding in %s', (text, literals, expected) => {
  expect(hide(text, literals)).toBe(expected);
});

test('a literal of any length is hidden whole, and the text around it stays', async () => {
  const literal = fc.string({ unit: fc.constantFrom('a', '1', '"', ' '), maxLength: 200, size: 'max' });
  await fc.assert(
    fc.property(
      literal.map((middle) => `x_${middle}_y`),
      (each) => {
        expect(hide(`<${each}> and ${JSON.stringify(each)}`, [each])).toBe('<[hidden]> and "[hidden]"');
      },
    ),
  );
});

test.each(['*s3cret', '!s3cret', '!s3cret {}', '!s3cret!a b', '!s3cret^ b'])(
  'a password that YAML takes for an alias or a tag is not quoted: %s',
  (value) => {
    expect(() => parseDeclaration(`a: ${value}`)).toThrow(/^(?!.*s3cret).*line 1 is not valid YAML/);
  },
);

test('a variable that the container runtime quotes is hidden', () => {
  const state = { waiting: { reason: 'RunContainerError', message: 'invalid environment variable "A=s3cret\\x00"' } };
  const pod = {
    metadata: {},
    spec: { containers: [{ env: [{ name: 'A', value: 's3cret\0' }] }] },
    status: { conditions: [], initContainerStatuses: [], containerStatuses: [{ name: 'kafka', state }] },
  };

  expect(failureOf(pod)).toContain('invalid environment variable "A=[hidden]"');
});
