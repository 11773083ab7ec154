// A cluster that loses its authorizer or its authentication, and gets it back.
import { expect, test } from '@jest/globals';
import { describeConfigsV4 } from '@platformatic/kafka';
import { fileOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { entitiesOf, ownerDocument, securedDocuments } from '../support/entities.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { later, until } from '../support/wait.ts';

test('[extended] the ACLs of a user that was deleted without an authorizer go once there is one again', async () => {
  const pawl = installation();
  await pawl.serve();
  const outcome = async (args) => Object.values((await pawl.json(args)).result)[0];
  const [own, secured] = [await namespaceWithStorage(), securedDocuments()];
  later(own.remove);
  const open = structuredClone(secured);
  delete open.kafka.spec.kafka.authorization;
  const flags = ['--allow-quorum-loss', '--settle', '0', '-n', own.name];
  const apply = (documents, ...more) =>
    outcome(['kafka', 'apply', '-f', fileOf([...Object.values(documents), ...more]), ...flags]);
  await apply(secured, ownerDocument('kim', 'tls'));
  expect((await apply(open)).warnings.join()).toContain('authorization is turned off');

  const { warnings } = await outcome(['kafka', 'delete-user', 'shop', 'kim', '-n', own.name]);
  expect(warnings.join()).toContain('Kafka cannot remove the ACLs of the user kim');

  expect(await apply(secured)).toMatchObject({ restarted: ['shop-main-0'] });
  expect((await entitiesOf(shopIn(own, 1)).user('CN=kim')).acls).toEqual([]);
});

test('a container that has restarted with the file of an apply that was taken back keeps its authorizer, and is rolled', async () => {
  const [pawl, own, POD] = [installation(), await namespaceWithStorage(), 'shop-main-0'];
  later(own.remove);
  await pawl.serve();
  const shop = shopIn(own, 1);
  const command = [
    'kafka',
    'apply',
    '-f',
    fileOf(securedDocuments()),
    '--allow-quorum-loss',
    '--settle',
    '0',
    '-n',
    own.name,
  ];
  const names = ['authorizer.class.name', 'listener.name.tls-9093.ssl.client.auth', 'listener.security.protocol.map'];
  const guards = async () => {
    const asked = [{ resourceType: 4, resourceName: '0', configurationKeys: names }];
    const [{ configs }] = (await shop.ask(POD, describeConfigsV4.api, asked, false, false)).results;
    return configs
      .map(({ value }) => value)
      .join()
      .match(/StandardAuthorizer|required|SASL_SSL/g)
      .sort();
  };
  expect(await pawl.run(command)).toExitWith(0);

  // This is the file that an apply without authorization and authentication writes before its roll.
  const { data } = await own.get('configmaps', POD);
  const open = data['server.properties']
    .replace(/^(authorizer|listener\.name\.tls-9093\.ssl\.client\.auth).*\n/gm, '')
    .replace('SASL_SSL', 'SSL');
  await own.patch('configmaps', POD, { data: { 'server.properties': open } });
  await own.patch('pods', POD, { metadata: { annotations: { touched: 'yes' } } });
  await until('the file', () =>
    run('kubectl', ['exec', '-n', own.name, POD, '--', 'grep', 'SCRAM-9094:SSL', '/etc/pawl/config/server.properties']),
  );
  shop.kill(POD);
  await until('the restart', async () => {
    const [{ restartCount, ready }] = (await own.get('pods', POD)).status.containerStatuses;
    return restartCount > 0 && ready;
  });
  expect(await until('an answer', guards)).toEqual(['StandardAuthorizer']);

  const { plan, result } = await pawl.json(command);

  expect(plan.applyKafka.roll.pods).toMatchObject([{ reasons: ['its container has restarted with other listeners'] }]);
  expect([result.applyKafka.restarted, await guards()]).toEqual([
    [POD],
    ['SASL_SSL', 'StandardAuthorizer', 'required'],
  ]);
});
