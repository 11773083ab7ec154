// The tests of the Temporal UI share the lab's network with tests that start and stop pods.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from '@jest/globals';
import { openPage } from '../support/browser.ts';
import { run } from '../support/process.ts';
import { later } from '../support/wait.ts';

const COME_AND_GO = `
  ip link add churn0 type veth peer name churn1
  ip address add 10.250.0.1/32 dev churn0
  ip link set churn0 up
  ip link set churn1 up
  ip link delete churn0`;

test('a page loses no request while network interfaces come and go', async () => {
  // Answers are slow, so that requests are always under way.
  const server = createServer((_, response) => setTimeout(() => response.end('served'), 50));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close());
  const page = await openPage();
  await page.goto(`http://127.0.0.1:${server.address().port}`);

  const ask = () =>
    Promise.all(Array.from({ length: 20 }, (_, n) => fetch(`/${n}`).then((answer) => answer.text(), String)));
  for (let turn = 0; turn < 10; turn++) {
    const [answers] = await Promise.all([page.evaluate(ask), run('sh', ['-ec', COME_AND_GO])]);
    expect(new Set(answers)).toEqual(new Set(['served']));
  }
});
