import { expect } from '@jest/globals';
import { useScenarios } from '../support/olm.ts';
import { offerHistory } from '../support/temporal.ts';
import { windowIn } from '../support/window.ts';

const scenario = useScenarios();

scenario(
  '[extended] an install writes nothing until it is approved and its window is open, and a cleanup waits too',
  async (t) => {
    const bundle = await t.push();
    const window = windowIn(25, 3600);
    const blockedBy = (id, reason) => t.pawl.until(id, ({ blocker }) => blocker?.reason === reason);

    await t.ok(t.install(bundle, '--require-approval', ...window.flags, '--detach', '--request-id', 'install'));
    await blockedBy('install', 'Approval');
    expect(await t.objects()).toEqual([]);
    await t.ok(['ops', 'approve', 'install']);
    await t.ok(['ops', 'watch', 'install']);

    await t.expectRunning(bundle);
    const times = (await t.servers()).map(({ metadata }) => Date.parse(metadata.creationTimestamp));
    expect(Math.min(...times)).toBeGreaterThanOrEqual(window.opensAtMs);
    await offerHistory(t.server, 'install', 'run-bundle-approved');

    const cleanUp = async () => {
      await t.ok(t.cleanup(t.name, ...windowIn(3600, 7200).flags, '--detach', '--request-id', 'cleanup'));
      await blockedBy('cleanup', 'WindowClosed');
    };
    expect(await t.writesOf(cleanUp)).toEqual([]);
  },
);
