// Text from a request, as it reaches a terminal, a log and the Temporal UI's Markdown.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { create, ScalarType } from '@bufbuild/protobuf';
import { expect, jest, test } from '@jest/globals';
import { recordEvent } from '../../src/activities/kafka/record.ts';
import { print } from '../../src/cli/output.ts';
import { ProgressPrinter } from '../../src/cli/progress.ts';
import { printEnding, printOperation, renderList } from '../../src/cli/render.ts';
import { OperationSchema, PlanSchema, ResultSchema } from '../../src/gen/pawl/v1/operations_pb.ts';
import { connect } from '../../src/index.ts';
import { asText } from '../../src/operations/markdown.ts';
import { kubeconfigFor } from '../support/kube.ts';
import { installation, offline } from '../support/pawl.ts';
import { expectNoSecretInState } from '../support/secrets.ts';
import { temporal } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const READABLE = 'שלום می\u200cخواهم 日本語 👩\u200d💻';
const HOSTILE = `\u001b]0;title\u0007\u009b2J\r![x](http://127.0.0.1/x.png) <img src=x> **bold**\nforged\u2028forged\u2029\u0085\u202e\u2067\u200f ${READABLE}`;
const CONTROL = /[^\P{Cc}\n]|[\p{Zl}\p{Zp}\p{Bidi_Control}]|^\s*forged/mu;

test('[extended] a reason stays text on a terminal, in JSON and in Markdown', async () => {
  const pawl = offline();
  const server = await pawl.serve();
  const api = connect(server.grpc);
  later(() => api.close());
  const { id } = await api.cleanup({ package: 'widgets' });
  await api.pauseOperation({ id, reason: HOSTILE });
  await pawl.until(id, ({ state }) => state === 'PAUSED');

  const [text, json, refusal] = await Promise.all([
    pawl.run(['ops', 'get', id]),
    pawl.run(['ops', 'get', id, '-o', 'json']),
    pawl.run(['ops', 'list', '--output', HOSTILE]),
  ]);
  const details = await temporal(server, 'workflow', 'metadata', '--workflow-id', id);

  for (const shown of [text.stdout, json.stdout, refusal.stderr]) {
    expect(shown).toContain('**bold**');
    expect(shown).toContain(READABLE);
    expect(shown).not.toMatch(CONTROL);
  }
  expect(details).not.toMatch(CONTROL);
  expect(JSON.parse(json.stdout).actions[0].reason).toBe(HOSTILE);
  expect(details).toContain('`![x](http://127.0.0.1/x.png)` \\<img src=x\\> \\*\\*bold\\*\\*');
});

test('no text of a plan, result, step, blocker or failure makes a line of its own', () => {
  const hostile = (schema) =>
    Object.fromEntries(
      schema.fields.flatMap(({ localName, fieldKind, scalar, message, oneof }) => {
        const isOwn = message?.typeName.startsWith('pawl.') && !oneof;
        const value = scalar === ScalarType.STRING ? HOSTILE : isOwn ? hostile(message) : undefined;
        // The manifests of a dry run are lines by design.
        if (localName === 'manifests') return [[localName, 'kind: A\nname: \u202e\n']];
        return value ? [[localName, fieldKind === 'list' ? [value] : value]] : [];
      }),
    );
  const kindsOf = (field, schema) =>
    schema.fields.map(({ localName, message }) => ({
      kind: localName.replace(/^./, (letter) => letter.toUpperCase()),
      [field]: { kind: { case: localName, value: hostile(message) } },
    }));
  const writes = [process.stdout, process.stderr].map((stream) => jest.spyOn(stream, 'write').mockReturnValue(true));
  try {
    for (const kind of [{}, ...kindsOf('plan', PlanSchema), ...kindsOf('result', ResultSchema)]) {
      const operation = create(OperationSchema, { ...hostile(OperationSchema), dryRun: true, ...kind });
      printOperation(operation, { output: 'text' });
      printEnding(operation, { output: 'text' });
      print(renderList([operation]));
      new ProgressPrinter().show(operation);
    }
    const shown = writes.flatMap(({ mock }) => mock.calls).join('');
    expect(shown).not.toMatch(CONTROL);
    expect(shown).toContain('\nkind: A\nname: \\u202e\n');
  } finally {
    for (const write of writes) write.mockRestore();
  }
});

test('an Event has one line that Kubernetes accepts, and Markdown no list of a stranger', async () => {
  const events = [];
  const kube = { resource: () => ({ create: async (event) => events.push(event) }) };
  const restart = { name: 'kafka-0', uid: '1', reasons: [HOSTILE, '語'.repeat(1000)] };

  await recordEvent({ kube, operation: { id: 'roll', namespace: 'shop' } }, restart);

  expect(events[0].note).toContain(READABLE);
  expect(events[0].note).not.toMatch(CONTROL);
  expect(Buffer.byteLength(events[0].note)).toBeLessThanOrEqual(1024);
  expect(['1. a', '- a', '---', '    a', '1.5 a'].map(asText)).toEqual(['1\\. a', '\\- a', '\\---', 'a', '1.5 a']);
});

test('[extended] what an API server says stays text in the log', async () => {
  const apiServer = createServer((_, response) => response.writeHead(503).end(JSON.stringify({ message: HOSTILE })));
  await once(apiServer.listen(0, '127.0.0.1'), 'listening');
  later(() => apiServer.close());
  const pawl = installation({ KUBECONFIG: kubeconfigFor(`http://127.0.0.1:${apiServer.address().port}`) });
  const server = await pawl.serve();

  await pawl.run(['cleanup', 'widgets', '--detach']);

  await server.says(/\*\*bold\*\*/);
  expect(server.stderr).not.toMatch(CONTROL);
});

test('the search for secrets that follows every test finds what a history holds', async () => {
  const pawl = offline({}, { mayHoldSecrets: true });

  await pawl.run(['cleanup', 'widgets', '--requester', 'hunter2']);

  expect(() => expectNoSecretInState(pawl.stateDir)).toThrow('holds a secret');
});
