// An install and an upgrade, from the start of the command to its exit, against the real operator-sdk.
import { crdOf, pushBundle } from '../test/support/bundle.ts';
import { call, createNamespace } from '../test/support/kube.ts';
import { installation } from '../test/support/pawl.ts';
import { start, tempDir } from '../test/support/process.ts';
import { pushRealBundle, REAL_BUNDLES } from '../test/support/real-bundle.ts';
import { later, sleep, until } from '../test/support/wait.ts';
import { compare, interleave, secondsOf } from './measure.ts';

/** The size of a small real operator's manifests. */
const PADDING_BYTES = 100_000;
/** OLM makes five requests a second, and is still working off the last command's when that exits. */
const REST_MS = 5000;

export async function olm({ runs = 5 }) {
  console.log(`The bundle is ${REAL_BUNDLES ? "limitador's" : 'made up, as PAWL_REAL_BUNDLES is not set'}.`);
  const served = installation();
  await served.serve();
  // operator-sdk's default index image is out of the lab's reach. It unpacks images into its working directory.
  const sdk = (args) => {
    const index = args[1] === 'bundle' ? ['--index-image', process.env.PAWL_OPM_IMAGE] : [];
    return start('operator-sdk', [...args, ...index], { cwd: tempDir() }).ended;
  };
  const program = process.env.PAWL_EARLIER;
  const earlier = () => installation({}, undefined, { program });
  const earlierServed = program && earlier();
  await earlierServed?.serve();
  const { baseline, server, embedded, ...before } = await interleave(runs, {
    baseline: () => installAndUpgrade(sdk),
    server: () => installAndUpgrade(served.run),
    // With a new state directory, each command starts Temporal and creates its database.
    embedded: () => installAndUpgrade((args) => installation().run(args)),
    ...(program && {
      earlierServer: () => installAndUpgrade(earlierServed.run),
      earlierEmbedded: () => installAndUpgrade((args) => earlier().run(args)),
    }),
  });

  const row = (what, pawl, figure, target) =>
    compare(what, { pawl: pawl[figure], baseline: baseline[figure], against: 'operator-sdk', target });
  return [
    row('install, running server', server, 'install', 0.7),
    row('install, embedded from cold', embedded, 'install', 0.85),
    row('upgrade, running server', server, 'upgrade', 0.7),
    row('upgrade, embedded from cold', embedded, 'upgrade'),
    ...Object.entries(
      program
        ? { 'running server': [server, before.earlierServer], 'embedded from cold': [embedded, before.earlierEmbedded] }
        : {},
    ).flatMap(([mode, [now, then]]) =>
      ['install', 'upgrade'].map((figure) =>
        compare(`${figure}, ${mode}`, { pawl: now[figure], baseline: then[figure], against: 'the earlier pawl' }),
      ),
    ),
  ];
}

/** Two versions of a real operator if PAWL_REAL_BUNDLES has them, and otherwise of a made-up one. */
async function pushVersions() {
  if (REAL_BUNDLES) return Promise.all(['limitador-0.17.0', 'limitador-0.17.1'].map(pushRealBundle));
  const first = await pushBundle({ paddingBytes: PADDING_BYTES });
  return [first, await pushBundle({ name: first.name, version: '1.1.0', paddingBytes: PADDING_BYTES })];
}

/** Each time in a new namespace and without the CRD, so that no run finds what another left. */
async function installAndUpgrade(command) {
  const [first, second] = await pushVersions();
  const namespace = await createNamespace({ keep: true });
  const remove = async () => {
    await call('DELETE', namespace.path('catalogsources'));
    await namespace.remove();
    await call('DELETE', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${first.crd ?? crdOf(first.name)}`);
  };
  // For a run that fails or is interrupted.
  later(remove);
  const time = async (verb, { image, csv }) => {
    await sleep(REST_MS);
    let ending;
    const seconds = await secondsOf(async () => {
      ending = await command(['run', verb, image, '--namespace', namespace.name]);
    });
    const phase = (await namespace.get('clusterserviceversions', csv))?.status?.phase;
    if (ending.code === 0 && phase === 'Succeeded') return seconds;
    throw new Error(
      `run ${verb} exited with ${ending.code} and left ${csv} ${phase}:\n${ending.stdout}${ending.stderr}`,
    );
  };
  const seconds = { install: await time('bundle', first), upgrade: await time('bundle-upgrade', second) };
  await remove();
  await until('the pods to go', async () => (await namespace.list('pods')).length === 0, { intervalMs: 300 });
  return seconds;
}
