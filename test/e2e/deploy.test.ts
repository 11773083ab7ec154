// deploy/ as an admin applies it, with its own service account and no other rights.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { createCa } from '../support/certificates.ts';
import { documentsOf, namespaceWithStorage, textOf } from '../support/declared.ts';
import { pushPawlImage } from '../support/image.ts';
import { inNamespace, watchDeletions } from '../support/kube.ts';
import { olmIn, PATIENT } from '../support/olm.ts';
import { topicDocument, userDocument } from '../support/entities.ts';
import { installation } from '../support/pawl.ts';
import { run, start, tempDir } from '../support/process.ts';
import { KAFKAS, resourcesIn } from '../support/resources.ts';
import { later, until } from '../support/wait.ts';

const kubectl = (line) => run('kubectl', line.split(' '));

async function deploy(ca, watched) {
  // Every address of the lab's own network, as its pods must reach it.
  start('temporal', ['server', 'start-dev', '--ip=0.0.0.0', '--port=7333', '--headless', '--log-level=error']);
  const [image, { certFile, keyFile }] = await Promise.all([
    pushPawlImage(),
    ca.issue('pawl', 'pawl.pawl.svc.cluster.local'),
  ]);
  const overlay = tempDir();
  cpSync(new URL('../../deploy', import.meta.url), join(overlay, 'base'), { recursive: true });
  cpSync(certFile, join(overlay, 'tls.crt'));
  cpSync(keyFile, join(overlay, 'tls.key'));
  cpSync(process.env.NODE_EXTRA_CA_CERTS, join(overlay, 'registry.crt'));
  const add = (value) => ({ op: 'add', path: '/spec/template/spec/containers/0/args/-', value });
  const literals = ['TEMPORAL_ADDRESS=10.244.0.1:7333', 'NODE_EXTRA_CA_CERTS=/etc/pawl/tls/registry.crt'];
  // Other tests' PodSets are none of this leader's business.
  const patch = [add('--allow-registry=registry.lab'), add(`--watch-namespace=${watched.name}`)];
  writeFileSync(
    join(overlay, 'kustomization.yaml'),
    JSON.stringify({
      namespace: 'pawl',
      resources: ['base'],
      images: [{ name: 'pawl', newName: image.split(':')[0], newTag: 'test' }],
      configMapGenerator: [{ name: 'pawl', behavior: 'merge', literals }],
      secretGenerator: [{ name: 'pawl-tls', files: ['tls.crt', 'tls.key', 'registry.crt'] }],
      patches: [{ target: { kind: 'Deployment' }, patch: JSON.stringify(patch) }],
    }),
  );
  await until(
    'the namespace of an earlier run to go',
    async () => !(await kubectl('get namespaces -o name')).includes('/pawl\n'),
  );
  later(() => inNamespace('pawl').remove());
  await kubectl(`apply --server-side --force-conflicts -k ${overlay}`);
  await kubectl('rollout status -n pawl deployment/pawl --timeout=5m');
}

/** The lab enforces no policy, so this checks that the policies name the real pods, ports and namespace. */
async function expectPoliciesToFit(other) {
  const read = async (line) => JSON.parse(await kubectl(`${line} -o json`));
  const select = async (what, { matchLabels }) => {
    const selector = Object.entries(matchLabels).map((label) => label.join('='));
    return (await read(`get ${what} -l ${selector.join()}`)).items;
  };
  const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
  const pods = await inNamespace('pawl').list('pods');
  const portOf = ({ port }) => pods[0].spec.containers[0].ports.find(({ name }) => name === port).containerPort;

  const { spec } = await read('get networkpolicy pawl -n pawl');
  expect(namesOf(await select('pods -n pawl', spec.podSelector))).toEqual(namesOf(pods));
  expect(spec.ingress.map(({ from, ports }) => [from, ports.map(portOf)])).toEqual([
    [undefined, [7244]],
    [[{ namespaceSelector: { matchLabels: { 'pawl.dev/metrics': 'true' } } }], [9464]],
  ]);

  const file = fileURLToPath(new URL('../../deploy/temporal/network-policy.yaml', import.meta.url));
  const { ingress } = (await read(`apply --dry-run=server -n ${other.name} -f ${file}`)).spec;
  const [fromPawl] = ingress.find(({ ports }) => ports?.[0].port === 7233).from;
  expect(namesOf(await select('namespaces', fromPawl.namespaceSelector))).toEqual(['pawl']);
  expect(namesOf(await select('pods -n pawl', fromPawl.podSelector))).toEqual(namesOf(pods));
}

test('[extended] two restricted replicas do every kind of operation with the roles in deploy/, and outlive their leader', async () => {
  const [ca, bundle, namespace] = await Promise.all([createCa(), pushBundle(), namespaceWithStorage()]);
  later(namespace.remove);
  await deploy(ca, namespace);
  await expectPoliciesToFit(namespace);
  const n = `-n ${namespace.name}`;
  await kubectl(
    `create rolebinding caller ${n} --clusterrole pawl-operator --serviceaccount ${namespace.name}:default`,
  );
  const token = await kubectl(`create token default ${n} --audience pawl`);
  const pawl = installation({
    PAWL_SERVER: 'pawl.pawl.svc.cluster.local:7244',
    PAWL_SERVER_CA: ca.certFile,
    PAWL_TOKEN: token,
  });
  const operate = (...args) => pawl.start([...args, '-n', namespace.name]);

  const unbound = await until('the Service', async () => {
    const { stderr } = await operate('run', 'bundle', bundle.image).ended;
    return !stderr.includes('cannot reach') && stderr;
  });
  expect(unbound).toMatch(/"system:serviceaccount:pawl:pawl" cannot.*operation-roles\.yaml/);
  const forApiServer = { PAWL_TOKEN: await kubectl(`create token default ${n}`) };
  expect(await pawl.run(['ops', 'list', '-n', namespace.name], { env: forApiServer })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--audience pawl'),
  });
  const [documents, resources] = [documentsOf(1), resourcesIn(namespace)];
  documents.kafka.spec.operations = { allowQuorumLoss: true, settle: '0' };
  documents.kafka.spec.kafka.template = { pod: { terminationGracePeriodSeconds: 3 } };
  documents.kafka.spec.kafka.listeners.push({
    name: 'mutual',
    port: 9098,
    type: 'internal',
    tls: true,
    authentication: { type: 'tls' },
  });
  await resources.apply(documents);
  await resources.stalled('operation-roles.yaml');
  for (const role of ['pawl-olm', 'pawl-kafka-roll', 'pawl-kafka-apply'])
    await kubectl(`create rolebinding ${role} ${n} --clusterrole ${role} --serviceaccount pawl:pawl`);

  const install = operate('run', 'bundle', bundle.image, ...PATIENT);
  await install.says(/create the catalog/);
  const { holderIdentity } = (await inNamespace('pawl').get('leases', 'pawl-leader')).spec;
  await inNamespace('pawl').delete('pods', holderIdentity.split('_')[0]);
  expect(await install.ended).toExitWith(0);
  await olmIn(namespace).expectRunning(bundle);
  expect(await operate('cleanup', bundle.name, '--delete-all=false').ended).toExitWith(0);

  await resources.ready();
  await until(
    'the budget to open',
    async () => (await namespace.get('poddisruptionbudgets', 'shop-kafka')).spec.minAvailable === 0,
  );
  expect((await operate('kafka', 'status', 'shop').ended).stdout).toMatch(/Ready: +True/);
  const entities = (name) => [
    topicDocument(name, {}, { 'pawl.dev/deletable': 'true' }),
    userDocument(name, { authentication: { type: 'tls' } }),
  ];
  const plurals = ['kafkatopics.pawl.dev', 'kafkausers.pawl.dev'];
  await until('the topic and the user to be ready', async () => {
    // Another test deletes their CRDs for a moment.
    await resources.apply(entities('led')).catch(() => {});
    const found = await Promise.all(plurals.map((plural) => namespace.get(plural, 'led')));
    return found.every((each) => each?.status?.conditions?.some(({ type, status }) => type + status === 'ReadyTrue'));
  });
  await resources.kubectl('delete', plurals[0], 'led');
  for (const words of [
    ['renew'],
    ['replace-ca', '--no-wait-for-clients'],
    ['replace-ca', '--clients', '--no-wait-for-clients'],
  ])
    expect(await operate('kafka', ...words, 'shop', '--allow-quorum-loss', '--settle', '0').ended).toExitWith(0);
  expect((await resources.until(({ certificateEndTime }) => certificateEndTime)).warnings).toEqual([]);
  await namespace.delete(KAFKAS, 'shop');
  await until('the cluster to stop', async () =>
    (await namespace.names('services')).every((name) => !name.startsWith('shop')),
  );

  const file = join(tempDir(), 'kafka.yaml');
  documents.kafka.spec.kafka.listeners.push({ name: 'outside', port: 9099, type: 'nodeport', tls: true });
  writeFileSync(file, textOf([...Object.values(documents), ...entities('filed')]));
  expect(await operate('kafka', 'apply', '-f', file).ended).toExitWith(0);
  for (const command of ['delete-topic', 'delete-user'])
    expect((await operate('kafka', command, 'shop', 'filed').ended).stdout).toMatch(/Deleted from shop:\s+filed/);
  expect((await operate('kafka', 'rebalance', 'shop').ended).stdout).toContain('Moved nothing');
  const deleted = await watchDeletions(namespace);
  expect(await operate('kafka', 'roll', 'shop', '--all', '--allow-quorum-loss', '--settle', '0').ended).toExitWith(0);
  expect(deleted().filter((pod) => pod.startsWith('shop'))).toEqual(['shop-main-0']);
  await kubectl(`delete rolebinding pawl-kafka-apply ${n}`);
  await until('a roll to be refused', async () =>
    (await operate('kafka', 'roll', 'shop', '--all', '--allow-quorum-loss', '--dry-run').ended).stderr.includes(
      'would not come back',
    ),
  );
  await kubectl(`create rolebinding pawl-kafka-apply ${n} --clusterrole pawl-kafka-apply --serviceaccount pawl:pawl`);
  expect(await operate('kafka', 'delete', 'shop', '--delete-data').ended).toExitWith(0);
  expect(await namespace.names('podsets')).toEqual([]);
});
