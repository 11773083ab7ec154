// `npm run demo`: an install and a roll on the lab, each killed in the middle, and a cluster that looks after itself. Usage: STATE_DIR
import { rmSync } from 'node:fs';
import { pushBundle } from './support/bundle.ts';
import { asResources, documentsOf, fileOf, namespaceWithStorage, shopIn } from './support/declared.ts';
import { evictAll } from './support/evictions.ts';
import { createKafka, MIN_ISR, PARTITIONS, PODS } from './support/kafka.ts';
import { createNamespace, watchDeletions } from './support/kube.ts';
import { startLoad } from './support/load.ts';
import { installation, PAWL } from './support/pawl.ts';
import { installResourceCrds, leadersOf, resourcesIn } from './support/resources.ts';
import { cleanUp, later } from './support/wait.ts';

const [stateDir] = process.argv.slice(2);
rmSync(stateDir, { recursive: true, force: true });
const pawl = installation({}, stateDir);
const findings = [];

function heading(text) {
  console.log(`\n=== ${text}`);
}

function check(what, measured, expected) {
  findings.push({ line: `${what}: ${String(measured)}`, ok: String(measured) === String(expected) });
}

function runAloud(args) {
  console.log(`$ pawl ${args.join(' ')}`);
  return pawl.start(args, { echo: true });
}

async function crashAndRunAgain(args, moment) {
  const first = runAloud(args);
  await first.says(moment);
  await first.kill();
  console.log('\n*** kill -9: the command, and the worker in it, is gone. The same command again:\n');
  return (await runAloud(args).ended).code;
}

async function install() {
  heading('Installing an operator bundle');
  const [bundle, namespace] = await Promise.all([pushBundle({ name: 'widgets' }), createNamespace()]);
  check(
    'install: exit code',
    await crashAndRunAgain(['run', 'bundle', bundle.image, '-n', namespace.name], /done: create the Subscription/),
    0,
  );
  check(
    `install: phase of ${bundle.csv}`,
    (await namespace.get('clusterserviceversions', bundle.csv))?.status.phase,
    'Succeeded',
  );
  check('install: Subscriptions', (await namespace.names('subscriptions')).length, 1);
}

async function roll() {
  heading('Starting three Kafka brokers');
  const kafka = await createKafka();
  const deleted = await watchDeletions(kafka.namespace);
  heading('Rolling them, under 50 writes a second with acks=all');
  const load = startLoad(kafka);
  check('roll: exit code', await crashAndRunAgain([...kafka.roll, '--all'], /done: restart [^]*a new one starting/), 0);
  const { acknowledgedWrites, lostWrites, samples, samplesUnderMinIsr } = await load.stop();
  check('roll: pods deleted', deleted().toSorted().join(' '), PODS.join(' '));
  check(`roll: writes lost, of ${acknowledgedWrites} acknowledged`, lostWrites, 0);
  check(`roll: samples under min ISR ${MIN_ISR}, of ${samples}`, samplesUnderMinIsr, 0);
  check(`roll: leaders not on their preferred broker, of ${PARTITIONS}`, await kafka.misplacedLeaders(), 0);
}

async function declare() {
  heading("A cluster from custom resources, which gets no command of pawl's");
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  await installResourceCrds();
  const { pawl: client, lead } = await leadersOf(namespace);
  await lead();
  const [resources, kafka] = [resourcesIn(namespace), shopIn(namespace)];
  const kubectl = async (...args) => console.log(`$ kubectl ${args.join(' ')}\n${await resources.kubectl(...args)}`);
  await kubectl('apply', '-f', fileOf(asResources(documentsOf())));
  await kubectl('wait', '--for', 'condition=Ready', '--timeout=5m', 'pk/shop');
  await kubectl('get', 'pk,pknp');
  await kafka.started();

  heading('Evicting all three pods at once, as node drains would, under the same load');
  const load = startLoad(kafka);
  const answers = await evictAll(kafka, (pod) => console.log(`evicted ${pod}`));
  await kafka.healthy();
  const { acknowledgedWrites, lostWrites, samples, samplesUnderMinIsr } = await load.stop();
  await client.run(kafka.roll.with(1, 'status'), { echo: true });
  check('drain: answers to the evictions', answers.join(' '), '201 429');
  check(`drain: writes lost, of ${acknowledgedWrites} acknowledged`, lostWrites, 0);
  check(`drain: samples under min ISR ${MIN_ISR}, of ${samples}`, samplesUnderMinIsr, 0);
}

try {
  await install();
  await roll();
  // Two cores have room for one cluster at a time.
  await cleanUp();
  await declare();
  heading('What happened');
  await runAloud(['ops', 'list']).ended;
  check('operations, for four commands', (await pawl.json(['ops', 'list'])).operations.length, 2);
  console.log(`\n${findings.map(({ line, ok }) => `${ok ? 'ok   ' : 'WRONG'} ${line}`).join('\n')}`);
  heading('To see the histories of the install and the roll in the Temporal UI');
  console.log(`PAWL_STATE_DIR=${stateDir} ${PAWL} server --dev --no-leader-election`);
  console.log('Then open the "ui" address that it logs: http://127.0.0.1:8233 unless that port is taken.');
} finally {
  await cleanUp();
}
process.exit(findings.every(({ ok }) => ok) ? 0 : 1);
