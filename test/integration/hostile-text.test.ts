// Text from a request, as it reaches a terminal, a log and the Temporal UI's Markdown.
import { expect, test } from '@jest/globals';
import { connect } from '../../src/index.ts';
import { kubeconfigFor } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { expectNoSecretInState } from '../support/secrets.ts';
import { temporal } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const HOSTILE = '\u001b]0;title\u0007\u009b2J\r![x](http://127.0.0.1/x.png) <img src=x> **bold**';
const CONTROL = /[^\P{Cc}\n]/u;

test('a reason stays text on a terminal, in JSON and in Markdown', async () => {
  const pawl = installation({ KUBECONFIG: kubeconfigFor('https://127.0.0.1:2') });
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

test('the search for secrets that follows every test finds what a history holds', async () => {
  const pawl = installation({ KUBECONFIG: kubeconfigFor('https://127.0.0.1:2') }, undefined, { mayHoldSecrets: true });

  await pawl.run(['cleanup', 'widgets', '--requester', 'hunter2']);

  expect(() => expectNoSecretInState(pawl.stateDir)).toThrow('holds a secret');
});
