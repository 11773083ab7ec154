// Text from a request, as it reaches a terminal, a log and the Temporal UI's Markdown.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from '@jest/globals';
import { connect } from '../../src/index.ts';
import { kubeconfigFor } from '../support/kube.ts';
import { installation, offline } from '../support/pawl.ts';
import { expectNoSecretInState } from '../support/secrets.ts';
import { temporal } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const HOSTILE = '\u001b]0;title\u0007\u009b2J\r![x](http://127.0.0.1/x.png) <img src=x> **bold**';
const CONTROL = /[^\P{Cc}\n]/u;

test('a reason stays text on a terminal, in JSON and in Markdown', async () => {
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
    expect(shown).not.toMatch(CONTROL);
  }
  expect(JSON.parse(json.stdout).actions[0].reason).toBe(HOSTILE);
  expect(details).toContain('\\!\\[x\\](http\u2060://127.0.0.1/x.png) \\<img src=x\\> \\*\\*bold\\*\\*');
});

test('what an API server says stays text in the log', async () => {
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
