// Holds in seeded random orders, on a Temporal that has every operation continue as new after nearly every step.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { randomFrom, SEED } from '../support/seed.ts';
import { outcomeOf, SCENARIOS, start } from './operations.ts';
import { isOwnStep } from './stand-ins.ts';
import { startTemporal } from './temporal.ts';

const ROUNDS = Number(process.env.PAWL_INTERLEAVINGS ?? 1);

let [temporal, pawl] = [];
beforeAll(async () => {
  temporal = await startTemporal({ carryOverAfter: 10 });
  await temporal.startWorker((pawl = temporal.withKey()));
});
afterAll(() => temporal?.stop());

const EXPECTED_WRITES = {
  'a cleanup': 'deleteSubscription deleteCRDs deleteCSVs deleteCatalogs deleteOperatorGroup',
  'a delete': 'stopNodes deleteObjects',
  'a delete of a topic': 'deleteTopics',
  'a delete of a user': 'deleteUsers',
  'a replacement of the clients CA':
    'enterPhase writeCertificates awaitNodes restartBroker kafka-0 enterPhase writeCertificates reissueUsers enterPhase writeCertificates reissueUsers awaitNodes restartBroker kafka-0 endReplacement',
  'an apply of topics and users': 'applyUsers applyTopics',
  'an apply that turns authorization on':
    'ensurePodSetCrd issueCertificates writeObjects awaitNodes reconfigure restartBroker kafka-0 reconfigure awaitNodes applyUsers endExemption writeObjects awaitNodes restartBroker kafka-0 reconfigure awaitNodes retireNodes retirePorts raiseMetadataVersion applyTopics',
  'an apply that replaces its nodes':
    'ensurePodSetCrd convertQuorum noteUneven issueCertificates writeObjects awaitNodes changeVoter reconfigure moveBatch moveBatch noteUneven changeVoter changeVoter changeVoter issueCertificates writeObjects awaitNodes changeVoter retireNodes retirePorts raiseMetadataVersion',
  'an apply of a new cluster':
    'ensurePodSetCrd issueCertificates writeObjects awaitNodes endFounding reconfigure endFounding changeVoter retireNodes retirePorts raiseMetadataVersion',
  'a rebalance': 'moveBatch moveBatch moveBatch',
  'a renewal': 'writeCertificates reloadCertificates awaitNodes restartBroker kafka-0 restartBroker kafka-1',
  'a replacement of the CA': `${'enterPhase writeCertificates awaitNodes restartBroker kafka-0 '.repeat(3)}endReplacement`,
  'a roll in batches': 'restartBroker kafka-0 restartBroker kafka-1 restartBroker kafka-2',
  'a roll under Strimzi with a canary': 'restartBroker kafka-0 restartBroker kafka-1 restartBroker kafka-2',
  'an install':
    'createCatalog createIndexCatalog ensureOperatorGroup createSubscription waitForInstallPlan approveInstallPlan configureSubscription getInstalledCSV prune',
  'a reinstall':
    'createCatalog deleteSubscription orphanCSVs ensureOperatorGroup createSubscription waitForInstallPlan approveInstallPlan getInstalledCSV prune',
  'an install that is rolled back':
    'createCatalog createIndexCatalog ensureOperatorGroup createSubscription waitForInstallPlan approveInstallPlan deleteSubscription deleteCRDs deleteCSVs deleteCatalogs deleteOperatorGroup',
  'an upgrade that is rolled back':
    'saveRollback updateSubscription createCatalog saveConfig ensureOperatorGroup createSubscription waitForInstallPlan approveInstallPlan configureSubscription restoreConfig createCatalog deleteSubscription orphanCSVs createSubscription waitForInstallPlan approveInstallPlan getInstalledCSV updateSubscription deleteCatalogs prune',
  'an apply with a canary':
    'ensurePodSetCrd issueCertificates writeObjects awaitNodes tryOptions reconfigure restartBroker kafka-0 restartBroker kafka-1 reconfigure awaitNodes retireNodes retirePorts raiseMetadataVersion',
};

const cases = Object.keys(SCENARIOS).flatMap((name) => Array.from({ length: ROUNDS }, (_, round) => [name, round]));

test.concurrent.each(cases)(`%s makes each write once, in interleaving %i of seed ${SEED}`, async (name, round) => {
  const scenario = SCENARIOS[name];
  const random = randomFrom(name, round);
  const prepare = (operation) => {
    const { cluster } = operation;
    const events = [
      () => operation.signal('pause'),
      () => operation.signal('suspend'),
      () => operation.signal('pause').then(() => operation.signal('resume')),
      () => operation.signal('approve', { plan: 'another' }),
      () => (cluster.isWindowOpen = false),
      () => (cluster.lock &&= 'theirs'),
    ];
    // The steps of the holds are struck too, but less often, so that every operation comes to its end.
    const strike = (step) =>
      random() < (isOwnStep(step) ? 0.15 : 0.04) && events[Math.floor(random() * events.length)]();
    Object.assign(cluster, { before: strike, after: strike });
  };
  const operation = await start(pawl, scenario, { prepare, requireApproval: random() < 0.5 });

  // The operation keeps only its last actions, so they cannot tell what was approved.
  const canaries = new Set();
  const ended = await operation.finish(
    ({ blocker, planDigest }) => blocker.reason === 'Canary' && canaries.add(planDigest),
  );

  const { state, writes, violations } = outcomeOf(operation, ended);
  expect({ state, writes: writes.join(' '), violations }).toEqual({
    state: scenario.cluster?.failAt ? 'FAILED' : 'SUCCEEDED',
    writes: EXPECTED_WRITES[name],
    violations: [],
  });
  expect(ended.steps.filter(({ outcome }) => outcome === 'done').length).toBeGreaterThan(writes.length / 2);
  // One that writes only once or twice may end in its first run.
  expect(operation.cluster.calls).toContain(writes.length > 2 ? 'signRecord' : 'releaseLock');
  expect(canaries.size).toBe(scenario.fields.canary ? 1 + (scenario.cluster.liveOptions?.length ?? 0) : 0);
});
