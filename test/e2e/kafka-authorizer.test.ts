// A cluster that loses its authorizer and gets it back.
import { expect, test } from '@jest/globals';
import { fileOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { entitiesOf, ownerDocument, securedDocuments } from '../support/entities.ts';
import { installation } from '../support/pawl.ts';
import { later } from '../support/wait.ts';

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
