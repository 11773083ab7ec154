import { readFileSync, writeFileSync } from 'node:fs';
import { expect, jest, test } from '@jest/globals';
import { createClusters } from '../../src/worker/clusters.ts';
import { kubeconfigFor } from '../support/kube.ts';

test('a process keeps its default context when the current one changes', () => {
  const path = kubeconfigFor('https://127.0.0.1:2');
  const clusters = createClusters([path]);
  expect(clusters().context).toBe('lab');
  const config = JSON.parse(readFileSync(path, 'utf8'));
  config.contexts.push({ ...config.contexts[0], name: 'prod' });
  writeFileSync(path, JSON.stringify({ ...config, 'current-context': 'prod' }));
  const clock = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 3_600_000);

  expect([clusters().context, createClusters([path])().context]).toEqual(['lab', 'prod']);
  clock.mockRestore();
});
