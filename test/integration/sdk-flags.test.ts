// operator-sdk's command lines and last lines, against a stand-in server that notes the request and ends it at once.
import { create, toJson } from '@bufbuild/protobuf';
import { expect, test } from '@jest/globals';
import { serve } from '../../src/api/server.ts';
import { fromGoSyntax } from '../../src/cli/go-syntax.ts';
import { Operation_State, OperationSchema, Operations } from '../../src/gen/pawl/v1/operations_pb.ts';
import { failureToWire } from '../../src/operations/api.ts';
import { KINDS } from '../../src/operations/kinds.ts';
import { installation } from '../support/pawl.ts';
import { later } from '../support/wait.ts';

const IMAGE = 'example.com/a:v1';

async function send(line, { result = {}, failure } = {}) {
  let request;
  const handlers = KINDS.map(({ name, field }) => [
    field,
    async (message) => {
      request = toJson(Operations.method[field].input, { ...message, requestId: '', requester: '' });
      const ending = failure
        ? { state: Operation_State.FAILED, failure: failureToWire(failure) }
        : { state: Operation_State.SUCCEEDED, result: { kind: { case: field, value: result } } };
      return create(OperationSchema, { id: message.requestId, kind: name, ...ending });
    },
  ]);
  const server = await serve(() => Object.fromEntries(handlers), '127.0.0.1:0');
  later(() => server.close());
  const ended = await installation({ PAWL_SERVER: `127.0.0.1:${server.port}`, PAWL_OPM_IMAGE: '' }).run(
    line.split(' '),
  );
  return { ...ended, request, notes: ended.stderr.match(/(?<=^Note: )--[a-z-]+(?= has no effect)/gm) ?? [] };
}

const SHARED = {
  line: '-n=ns --timeout 1h30m --service-account sa --pull-secret-name=pull --ca-secret-name ca --skip-tls-verify=true --image-pull-policy Never --security-context-config=legacy --mode semver --plugins go/v4',
  request: {
    image: IMAGE,
    namespace: 'ns',
    timeout: '5400s',
    serviceAccount: 'sa',
    pullSecretName: 'pull',
    caSecretName: 'ca',
    skipTlsVerify: true,
    imagePullPolicy: 'Never',
    securityContextConfig: 'legacy',
  },
};

test.each([
  [
    `run bundle ${IMAGE} ${SHARED.line} --skip-tls --index-image example.com/i --install-mode=MultiNamespace=a,b --decompression-image d`,
    { ...SHARED.request, useHttp: true, indexImage: 'example.com/i', installMode: 'MultiNamespace=a,b' },
    ['--mode', '--plugins', '--decompression-image'],
  ],
  [
    `--verbose run bundle-upgrade ${SHARED.line} --skip-tls ${IMAGE}`,
    SHARED.request,
    ['--mode', '--plugins', '--skip-tls'],
  ],
  [
    `run bundle ${IMAGE} --kubeconfig= --namespace= --index-image= --install-mode= --pull-secret-name= --use-http=false`,
    { image: IMAGE },
    [],
  ],
  ['cleanup a --delete-crds=false --service-account sa', { package: 'a' }, ['--service-account', '--delete-crds']],
  ['cleanup a --delete-all=false', { package: 'a', keepCrds: true, keepOperatorGroup: true }, []],
  ['cleanup a --delete-all=false --delete-crds', { package: 'a', keepOperatorGroup: true }, []],
  ['-nns cleanup --delete-all=0 --delete-operator-groups=T a', { package: 'a', namespace: 'ns', keepCrds: true }, []],
])('%s', async (line, request, notes) => {
  const sent = await send(line);
  expect(sent).toExitWith(0);
  expect(Object.fromEntries(Object.entries(sent.request).filter(([, value]) => value))).toEqual(request);
  expect(sent.notes.toSorted()).toEqual(notes.toSorted());
});

test.each([
  ['cleanup a --use-http --use-http=false', 'cleanup a'],
  ['-n cleanup run --timeout=5m --verbose bundle a', 'run bundle -n cleanup --timeout=5m --verbose a'],
  ['cleanup a --delete-all=maybe', 'cleanup a --delete-all=maybe'],
  ['run bundle -- -n=a', 'run bundle -- -n=a'],
  ['ops get cleanup -o=json', 'ops get cleanup -o json'],
])('%s is read as %s', (line, expected) => {
  expect(fromGoSyntax(line.split(' '), [['run', 'bundle'], ['cleanup']]).join(' ')).toBe(expected);
});

const lastLine = (text) => text.trimEnd().split('\n').at(-1);

test.each([
  [`run bundle ${IMAGE}`, { csv: 'a.v1', dependencies: ['b.v1'] }, 'OLM has successfully installed "a.v1"'],
  [`run bundle-upgrade ${IMAGE}`, { csv: 'a.v2' }, 'Successfully upgraded to "a.v2"'],
  ['cleanup a', { package: 'a', deleted: ['subscription/a'], left: ['clusterrole/a'] }, 'Operator "a" uninstalled'],
  ['cleanup a', { package: 'a' }, 'Cleanup operator: package "a" not found'],
])('%s with the result %j ends with %s', async (line, result, expected) => {
  const { code, stdout } = await send(line, { result });
  expect([code, lastLine(stdout)]).toEqual([0, expected]);
});

test.each([
  [`run bundle ${IMAGE}`, 'Failed to run bundle'],
  [`run bundle-upgrade ${IMAGE}`, 'Failed to run bundle upgrade'],
  ['cleanup a', 'Cleanup operator'],
])('%s fails with "%s"', async (line, prefix) => {
  const { code, stderr } = await send(line, { failure: { type: 'TIMED_OUT', message: 'cause', nextStep: 'Step' } });
  expect([code, lastLine(stderr)]).toEqual([1, `${prefix}: cause. Step.`]);
});
