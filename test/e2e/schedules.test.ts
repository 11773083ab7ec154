// Each opening gets one run, whatever happens around it.
import { expect, test } from '@jest/globals';
import { runId } from '../../src/operations/schedule.ts';
import { pushBundle } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { olmIn } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { clientOf, offerHistory, temporal } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

test('[extended] an outage at the opening only delays its run, and a run that Temporal has forgotten is not repeated', async () => {
  const [bundle, namespace] = await Promise.all([pushBundle(), createNamespace()]);
  let [isDown, denials] = [true, 2];
  // An API server that is starting denies some requests.
  const starting = () => (denials-- > 0 ? { status: 403, body: '{"message": "not ready"}' } : undefined);
  const { kubeconfig } = await startProxy(() => (isDown ? 'drop' : starting()));
  const pawl = installation({ KUBECONFIG: kubeconfig });
  const server = await pawl.serve();
  const client = await clientOf(server);
  const { opensAtMs, flags } = windowIn(-60, 3600);
  const id = runId('nightly', opensAtMs);

  await pawl.run(['schedule', 'create', 'nightly', 'run', 'bundle', bundle.image, '-n', namespace.name, ...flags]);
  await pawl.until(id, ({ blocker }) => blocker?.reason === 'Retrying');
  await sleep(16_000);
  isDown = false;

  expect(await pawl.run(['ops', 'watch', id])).toExitWith(0);
  await olmIn(namespace).expectRunning(bundle);
  await offerHistory(server, id, 'run-bundle-scheduled');

  // Deleting the run stands in for the end of its retention, which is at least an hour.
  await temporal(server, 'workflow', 'delete', '--workflow-id', id);
  await until('the run to be gone', async () => (await client.workflow.count("PawlSchedule = 'nightly'")).count === 0);
  // A resume starts the run of the present opening before it returns, if that has had none.
  for (const verb of ['pause', 'resume']) await pawl.run(['schedule', verb, 'nightly']);
  expect((await pawl.run(['ops', 'get', id])).stderr).toContain('there is no operation');
  expect(await pawl.json(['ops', 'list'])).toEqual({ operations: [] });
});
