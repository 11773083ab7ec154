import { expect, test } from '@jest/globals';
import { Deployment } from '../../src/clients/kube/apis/apps-v1.ts';
import { isInForce, parseConfig, secretsIn } from '../../src/olm/subscription-config.ts';
import { make } from './olm-objects.ts';

const parse = (text) => parseConfig('config.yaml', Buffer.from(text));
const TYPED = `env:
  - { name: VERSION, value: 1.10 }
  - { name: DEBUG, value: yes }
resources: { limits: { cpu: 0.5 } }
nodeSelector: { infra: true }
tolerations: [{ key: spot, value: on, tolerationSeconds: 30 }]
volumes:
`;
const MEANT = {
  env: [
    { name: 'VERSION', value: '1.10' },
    { name: 'DEBUG', value: 'yes' },
  ],
  resources: { limits: { cpu: '0.5' } },
  nodeSelector: { infra: 'true' },
  tolerations: [{ key: 'spot', value: 'on', tolerationSeconds: 30 }],
};
const under = (key, text) => `${key}:\n${text.replace(/^(?=.)/gm, '  ')}`;

test.each([
  ['as it is typed', TYPED],
  ['as Windows saves it', Buffer.from(`\uFEFF${TYPED.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['between rules', `---\n${TYPED}---\n`],
  ['under config', under('config', TYPED)],
  ['under spec.config', under('spec', under('config', TYPED))],
  ['as JSON', JSON.stringify(MEANT)],
])('a config %s keeps its text', (_, text) => {
  expect(parse(text)).toEqual(MEANT);
});

test.each([
  ['', 'must hold one document, and holds 0'],
  ['env: []\n---\nenv: []', 'holds 2'],
  ['env: []\nenv: []', 'line 2'],
  ['nodeselector: {}', 'Unrecognized key: "nodeselector"'],
  ['env: [{ name: A }, { name: A }]', 'at env.1: A is given twice'],
  ['env: { A: b }', 'at env'],
  ['resources: { limits: { memory: 1GB } }', 'at resources.limits.memory: must be a quantity'],
  ['env: [{ name: DB_PASSWORD, value: hunter2 }]', 'at env.0: DB_PASSWORD looks like a secret'],
  ['env: [{ name: HTTP_PROXY, value: "http://me:hunter2@proxy" }]', 'looks like a secret'],
  [`#${' '.repeat(70_000)}`, 'larger than 64 KiB'],
])('refusal %#', (text, message) => {
  expect(() => parse(text)).toThrow(message);
  expect(() => parse(text)).not.toThrow('hunter2');
});

test('a mode is octal, a null is no value, and an empty label is one', () => {
  const text =
    'volumes: [{ name: v, secret: { defaultMode: 0440 } }]\nenv: [{ name: A, value: ~ }]\nnodeSelector:\n  infra:\n';

  expect(parse(text)).toEqual({
    volumes: [{ name: 'v', secret: { defaultMode: 0o440 } }],
    env: [{ name: 'A' }],
    nodeSelector: { infra: '' },
  });
});

test('the Secrets that it names are known, so that the caller must be allowed to read them', () => {
  const config = parse(`env: [{ name: TOKEN, valueFrom: { secretKeyRef: { name: a, key: k } } }]
envFrom: [{ secretRef: { name: b } }]
volumes: [{ name: v, secret: { secretName: c } }]`);

  expect(secretsIn(config)).toEqual(['a', 'b', 'c']);
});

test('it is in force once the Deployment has it, as the API server rewrites it', () => {
  const deployment = (changes) => {
    const container = {
      name: 'c',
      env: [{ name: 'OWN' }, ...MEANT.env],
      resources: { limits: { cpu: '500m' } },
      ...changes,
    };
    const spec = { nodeSelector: MEANT.nodeSelector, tolerations: MEANT.tolerations, containers: [container] };
    return make(Deployment, { spec: { selector: {}, template: { spec } } });
  };

  expect(isInForce(MEANT, deployment({}))).toBe(true);
  expect(isInForce(MEANT, deployment({ env: MEANT.env.slice(1) }))).toBe(false);
  expect(isInForce(MEANT, deployment({ resources: { limits: { cpu: '1' } } }))).toBe(false);
});
