import { expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { createKafka, PARTITIONS, PODS } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { createStrimzi, NODES } from '../support/strimzi.ts';

const truthsIn = ({ conditions }) => conditions.filter(({ status }) => status === 'True').map(({ type }) => type);

test("[extended] a StatefulSet's status shows its nodes, an operation that waits and a frozen broker, and costs no write", async () => {
  const [kafka, pawl, proxy] = [await createKafka(), installation(), await startProxy()];
  const status = kafka.roll.with(1, 'status');

  const well = await pawl.json([...status, '--kubeconfig', proxy.kubeconfig]);
  expect(well).toMatchObject({
    owners: ['statefulset/kafka'],
    kafkaVersion: '4.3.1',
    metadataVersion: '4.3-IV0',
    partitions: PARTITIONS,
    underReplicatedPartitions: 0,
    nodes: PODS.map((pod, index) => ({ pod, nodeId: 100 + index, roles: ['broker', 'controller'] })),
  });
  expect(well.listeners[0].bootstrapServers).toContain(`${kafka.host(PODS[0])}:9092`);
  expect([truthsIn(well), proxy.writes]).toEqual([['Ready'], []]);

  await pawl.serve();
  await forbidRestarts(kafka);
  const { id } = await pawl.json([...kafka.roll, '--all', '--detach']);
  const { blocker } = await pawl.until(id, (operation) => operation.blocker?.reason === 'DisruptionBudget');
  expect((await pawl.run(status)).stdout).toContain(`${id} WAITING: ${blocker.message}`);

  kafka.freeze(PODS[1]);
  const ailing = await pawl.json(status);
  expect([truthsIn(ailing), ailing.nodes.filter(({ trouble }) => trouble).map(({ pod }) => pod)]).toEqual([
    ['Reconciling'],
    [PODS[1]],
  ]);
});

test("[extended] Strimzi's cluster has a status too, and its certificates are left to Strimzi", async () => {
  const [kafka, pawl] = [await createStrimzi(), installation()];
  await kafka.healthy();

  const status = await pawl.json(kafka.roll.with(1, 'status'));

  expect([truthsIn(status), status.nodes.map(({ pod }) => pod)]).toEqual([['Ready'], NODES]);
  expect(Date.parse(status.certificateEndTime)).toBeGreaterThan(Date.now());
  for (const verb of ['renew', 'replace-ca'])
    expect((await pawl.json(kafka.roll.with(1, verb))).failure.type).toBe('UNSUPPORTED');
});
