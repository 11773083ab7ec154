// Stand-ins for the bodies of the steps. They run inside the real Step, under the real declarations, and act on a model
// of the cluster that each operation has to itself.
import { stepsIn } from '../../src/activities/define-step.ts';
import { loadSteps } from '../../src/activities/load.ts';
import * as runtime from '../../src/activities/runtime.ts';
import { Stop } from '../../src/activities/step.ts';
import { PawlError } from '../../src/operations/failure.ts';
import { KINDS } from '../../src/operations/kinds.ts';

/** The model of each operation's cluster, by its id. */
export const clusters = new Map();

export function newCluster(id, fields) {
  const cluster = {
    pods: ['kafka-0', 'kafka-1', 'kafka-2'],
    liveOptions: [],
    /** Rises when someone changes what a plan would find. */
    revision: 0,
    isWindowOpen: true,
    /** "ours", "theirs" or undefined. */
    lock: undefined,
    isStrimziPaused: false,
    /** The steps that have written, each with its subject if it has one. */
    writes: [],
    /** The names of all steps that were begun. */
    calls: [],
    violations: [],
    /** These run before a step looks at the cluster, and after it has acted. */
    before: async () => {},
    after: async () => {},
    ...fields,
  };
  clusters.set(id, cluster);
  return cluster;
}

export function noteCall(name, call) {
  const cluster = clusters.get(call?.operation?.id);
  if (!cluster) return;
  cluster.call = call;
  cluster.calls.push(name);
}

export const target = { sets: [], reach: {}, clusterId: 'id' };
const ref = (name) => ({ name, uid: `uid-${name}` });
const bundle = (csv) => ({ package: 'widgets', csv });

function planOfRoll({ pods, revision, strimzi }) {
  const planned = pods.map((name, nodeId) => ({
    ...ref(name),
    nodeId,
    roles: ['broker'],
    reasons: ['requested'],
    batch: nodeId + 1,
  }));
  return {
    plan: { clusterId: 'id', owners: [], pods: planned, untouched: [], blockers: [], warnings: [] },
    target: { sets: [], reach: {}, strimzi },
    pausesOperator: strimzi !== undefined,
    basis: String(revision),
  };
}

function planOfMoves({ revision }) {
  const estimate = { replicas: 1, bytes: 1, leaders: 0, partitions: 1, brokers: [] };
  const plan = { clusterId: 'id', removeBrokers: [], replicas: [], estimate, blockers: [], warnings: [] };
  return { plan, target, allowance: String(revision) };
}

function surveyFor({ strategy = 'install', isVetoed }) {
  const isNew = strategy === 'install';
  const obsolete = strategy === 'reinstall' ? { subscription: ref('old'), csvs: [ref('v1')] } : { csvs: [] };
  return {
    catalog: { name: 'catalog', bundle: bundle('v2') },
    approach: { kind: strategy, subscription: 'widgets', obsolete },
    index: { hasContent: isNew },
    isVetoed,
    previous: isNew ? undefined : { csv: ref('v1'), images: [] },
    before: {
      csvs: isNew ? [] : [ref('v1')],
      crds: [],
      group: !isNew,
      catalogs: [],
      subscription: isNew ? undefined : { ...ref('old'), spec: {} },
    },
  };
}

/** Each is given the cluster and the step's arguments. */
const READS = {
  loadBundle: () => ({ bundle: bundle('v2') }),
  preflight: (cluster) => ({
    plan: { image: `image-${cluster.revision}`, package: 'widgets', csv: 'v2' },
    survey: surveyFor(cluster),
  }),
  checkPackage: expectLatest,
  checkSubscription: expectLatest,
  checkPrecedence: (cluster) => ({ ...expectLatest(cluster), generation: 1 }),
  awaitUpgradeable: () => ({}),
  watchStability: () => ({}),
  surveyRollback: () => ({
    reinstall: { subscription: 'again', obsolete: { subscription: ref('widgets'), csvs: [ref('v2')] } },
    brought: [{}],
  }),
  findLeftovers: () => ({ left: [] }),
  planCleanup: ({ revision }) => ({
    plan: {
      package: 'widgets',
      objects: ['subscription/widgets'],
      crds: [],
      left: [`revision ${revision}`],
      warnings: [],
    },
    removal: {
      package: 'widgets',
      subscription: ref('widgets'),
      csvs: [],
      crds: [ref('crd')],
      catalogs: [],
      group: ref('group'),
      clusterObjects: [{}],
      left: [],
    },
  }),
  planRoll: planOfRoll,
  reviewRoll: ({ revision }) => ({ basis: String(revision) }),
  chooseBroker: (_, { candidates, maxParallel }) => ({ batch: candidates.slice(0, maxParallel) }),
  identifyTopics: () => ({ target, doomed: [{ name: 'orders', id: 'id' }] }),
  planTopicDeletion: ({ revision }) => ({
    plan: {
      name: 'kafka',
      topics: [{ name: 'orders', id: 'id', partitions: 1 }],
      missing: [],
      warnings: [`revision ${revision}`],
    },
  }),
  planUserDeletion: ({ revision }) => ({
    plan: {
      name: 'kafka',
      changes: [{ action: 'delete', object: 'user/ann', detail: `revision ${revision}` }],
      missing: [],
      warnings: [],
    },
    target,
  }),
  planApply: (cluster) => ({
    ...cluster.entities,
    plan: {
      name: 'kafka',
      changes: [{ action: 'update', object: 'persistentvolumeclaim/data', detail: '' }],
      newPods: [],
      ...cluster.resizing,
      liveOptions: cluster.liveOptions,
      overrides: Array.from({ length: Number(cluster.revision) || 0 }, (_, index) => `override ${index}`),
      roll: planOfRoll(cluster).plan,
      bootstrap: [],
      warnings: [],
    },
  }),
  planRebalance: planOfMoves,
  reviewRebalance: planOfMoves,
  planRenewal: (cluster) => ({
    plan: {
      name: 'kafka',
      secrets: [`revision ${cluster.revision}`],
      reloads: ['kafka-0'],
      roll: planOfRoll(cluster).plan,
      warnings: [],
    },
  }),
  planReplacement: (cluster) => ({
    plan: {
      name: 'kafka',
      phases: ['trust', 'sign', 'drop'],
      isOwnCa: false,
      roll: planOfRoll(cluster).plan,
      warnings: [`revision ${cluster.revision}`],
    },
  }),
  verifyCertificates: () => ({ warnings: [] }),
  awaitVolumes: () => ({ warnings: [] }),
  verifyNodes: () => ({ warnings: [] }),
  planDelete: ({ revision }) => ({
    plan: { name: 'kafka', objects: ['podset/kafka'], kept: [`revision ${revision}`], warnings: [] },
    doomed: [],
  }),
};

/** The results of those that write and return something. */
const WRITES = {
  saveRollback: () => ({ saved: { name: 'catalog', bundle: bundle('v1'), saved: true } }),
  approveInstallPlan: () => ({ dependencies: [] }),
  getInstalledCSV: () => ({ restarts: {} }),
  deleteCRDs: () => ({ kept: {} }),
  restartBroker: (_, { batch, later }) => ({
    restarted: batch.map(({ name }) => name),
    warnings: [],
    // In the oldest saved histories, `later` is a count.
    hint: Array.from(later).slice(0, 1),
  }),
  writeObjects: ({ isExempting, kept, writes }) => ({
    isExempting,
    kept: writes.includes('moveBatch') ? undefined : kept,
  }),
  changeVoter: ({ votes = [], writes }) => ({
    change: votes[writes.filter((name) => name === 'changeVoter').length - 2],
  }),
  moveBatch(cluster, { moved = { partitions: 0 } }) {
    const partitions = moved.partitions + 1;
    cluster.hasRecord = true;
    return {
      moved: { replicas: 0, bytes: 0, leaders: 0, partitions },
      isDone: partitions === cluster.batches,
      givesWay: partitions === 1,
    };
  },
  awaitNodes: () => ({ replaced: [] }),
  tryOptions: ({ liveOptions }) => ({
    broker: 'kafka-0',
    options: liveOptions,
    question: liveOptions.length > 0 ? 'go on?' : undefined,
  }),
  reconfigure: (_, { expected }) => ({ options: expected }),
  reloadCertificates: (_, { pods }) => ({ reloaded: pods }),
  reissueUsers: () => ({ warnings: [] }),
  raiseMetadataVersion: () => ({ warnings: [] }),
};

const LOCKING = {
  acquireLock(cluster) {
    const waited = cluster.lock === 'theirs';
    cluster.lock = 'ours';
    return { waited };
  },
  releaseLock(cluster) {
    if (cluster.isStrimziPaused) cluster.violations.push('the lock went before Strimzi had its cluster back');
    if (cluster.hasRecord) cluster.violations.push('the lock went before the throttles were put back');
    if (cluster.lock === 'ours') cluster.lock = undefined;
    return {};
  },
  checkWindow: ({ isWindowOpen }) =>
    isWindowOpen ? {} : { closed: { forMs: 30, blocker: { reason: 'WindowClosed', message: 'closed' } } },
  restoreThrottles: (cluster) => ((cluster.hasRecord = false), {}),
  resumeOperator: (cluster) => ((cluster.isStrimziPaused = false), {}),
};

function expectLatest({ isSuperseded }) {
  if (isSuperseded) throw new PawlError('SUPERSEDED', 'a later operation has taken over', { nextStep: 'None' });
  return {};
}

async function write(step, cluster, name, args, disruptive) {
  await step.confirm();
  if (cluster.lock === 'theirs') throw new Stop('overtaken');
  if (disruptive && cluster.call.calendar && !cluster.isWindowOpen) throw new Stop('window-closed');
  if (cluster.lock !== 'ours' || !step.holdsLock) cluster.violations.push(`${name} ran without the lock`);
  if (name === 'pauseOperator') return ((cluster.isStrimziPaused = true), {});
  if (name === 'restartBroker' && cluster.strimzi && !cluster.isStrimziPaused)
    cluster.violations.push('a restart beside Strimzi');
  if (name === cluster.failAt && args.csv !== 'v1')
    throw new PawlError('INSTALL_FAILED', 'it crashes', { nextStep: 'Mend it' });
  cluster.onWrite?.(name, disruptive);
  cluster.writes.push(...(args.batch?.map((pod) => `${name} ${pod.name}`) ?? [name]));
  return { outcome: 'done', ...WRITES[name]?.(cluster, args) };
}

/** A module of all steps. Signing a record needs no cluster, and stays as it is. */
export async function standIns() {
  const real = [runtime, ...(await Promise.all(KINDS.map(loadSteps)))].flatMap(stepsIn);
  const standIn =
    (name, { disruptive, body }) =>
    async (step, args) => {
      const cluster = clusters.get(step.operation.id);
      await cluster.before(name, step, args);
      if (name === 'signRecord') return body(step, args);
      const result = await ((READS[name] ?? LOCKING[name])?.(cluster, args) ??
        write(step, cluster, name, args, disruptive));
      await cluster.after(name, step, args);
      return result;
    };
  return Object.fromEntries(real.map(([name, step]) => [name, { ...step, body: standIn(name, step) }]));
}

/** Whether the step belongs to a kind's own course, and not to a hold. */
export function isOwnStep(name) {
  return (
    !(name in LOCKING) &&
    !['checkPackage', 'checkSubscription', 'reviewRoll', 'reviewRebalance', 'signRecord'].includes(name)
  );
}
