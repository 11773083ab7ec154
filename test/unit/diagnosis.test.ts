import { describe, expect, test } from '@jest/globals';
import { Deployment, ReplicaSet } from '../../src/clients/kube/apis/apps-v1.ts';
import { Pod } from '../../src/clients/kube/apis/core-v1.ts';
import { InstallPlan } from '../../src/clients/kube/apis/operators-v1alpha1.ts';
import { csvWait, planWait, subscriptionWait } from '../../src/olm/diagnosis.ts';
import { crashSince, currentWorkload, podTrouble, restartsOf, workloadTrouble } from '../../src/olm/workload.ts';
import { bundleOf, csvOf, make, subscriptionTo } from './olm-objects.ts';

const bundle = bundleOf('w.v1', ['etcd', 'certs']);

test('only what OLM never retries ends an install at once', () => {
  const csv = (reason) => csvWait('w.v1', csvOf(bundle, { phase: 'Failed', reason, message: 'why' }));
  const failed = make(InstallPlan, {
    status: { phase: 'Failed', conditions: [{ type: 'Installed', status: 'False', message: 'bad kind' }] },
  });

  expect(csv('InstallCheckFailed')).toEqual({
    reason: 'CsvFailed',
    message: 'w.v1 is Failed: why',
    object: 'clusterserviceversion/w.v1',
  });
  expect(csv('OwnerConflict').final.afterMs).toBeGreaterThan(0);
  expect(csv('InvalidInstallStrategy').final.afterMs).toBe(0);
  expect(planWait(failed)).toMatchObject({ message: 'the InstallPlan failed: bad kind', final: { afterMs: 0 } });
});

test('a Deployment that the cluster rejects is seen also between two of the tries that OLM makes', () => {
  const conditions = [
    { phase: 'Failed', reason: 'InstallComponentFailed', message: 'Deployment "w" is invalid: field is immutable' },
    { phase: 'Pending', reason: 'NeedsReinstall' },
    { phase: 'InstallReady' },
    { phase: 'Installing' },
  ];
  const after = (count) =>
    csvWait('w.v1', csvOf(bundle, { ...conditions[count - 1], conditions: conditions.slice(0, count) }));

  expect([1, 2, 3, 4].map((count) => after(count).final?.afterMs)).toEqual([0, 0, 0, undefined]);
  expect(after(3).message).toContain('field is immutable');
});

describe('a failed resolution', () => {
  const waitOf = (reason, message, installed = []) =>
    subscriptionWait(
      subscriptionTo(bundle, {}, { conditions: [{ type: 'ResolutionFailed', status: 'True', reason, message }] }),
      bundle,
      installed,
    );

  test('names each requirement that is not installed', () => {
    const message = 'constraints not satisfiable: bundle w.v1 requires an operator with package: etcd';

    expect(waitOf('ConstraintsNotSatisfiable', message).message).toContain('needs etcd >=1, certs >=1:');
    expect(waitOf('ConstraintsNotSatisfiable', message, [csvOf(bundleOf('certs.v1'))]).message).toContain(
      'needs etcd >=1:',
    );
  });

  test("does not blame our bundle for a neighbour's requirement", () => {
    expect(waitOf('ConstraintsNotSatisfiable', 'bundle other.v1 requires an operator').message).toContain(
      'other.v1 requires',
    );
  });

  test.each([
    'error using catalogsource olm/community: failed to list bundles',
    'failed to populate resolver cache from source community/olm: failed to list bundles',
  ])('names the catalog in "%s"', (message) => {
    expect(waitOf('ErrorPreventedResolution', message).message).toContain('the catalog community in namespace olm');
  });
});

test('an upgrade of which OLM says nothing has failed after a while, and a first install has not', () => {
  const [old, other] = [bundleOf('w.v0'), bundleOf('w.v2')];
  const waitOf = (wanted, installed) => subscriptionWait(subscriptionTo(old), wanted, installed);

  expect(waitOf(bundle, [csvOf(old)])).toMatchObject({ reason: 'MissingDependency', final: {} });
  expect(waitOf(other, [csvOf(old)])).toMatchObject({ reason: 'UpgradeNotPlanned', final: {} });
  expect(waitOf(bundle, []).final).toBeUndefined();
});

describe('pods', () => {
  const ownedBy = (uid) => [{ apiVersion: 'apps/v1', kind: 'Owner', name: uid, uid }];
  const pod = (status, owner = 'new') =>
    make(Pod, {
      metadata: { name: 'p', ownerReferences: ownedBy(owner) },
      status: { containerStatuses: [{ name: 'manager', ...status }] },
    });
  const crashed = (restartCount, owner = 'new') =>
    pod(
      {
        restartCount,
        state: { waiting: { reason: 'CrashLoopBackOff' } },
        lastState: { terminated: { exitCode: 2, reason: 'Error', message: 'token=hunter2' } },
      },
      owner,
    );

  test("a crash loop takes three restarts, and the program's own words stay out of it", () => {
    expect(podTrouble(crashed(2), 'it').final).toBeUndefined();
    expect(podTrouble(pod({ restartCount: 3, state: { running: {} } }), 'it')).toBeUndefined();
    expect(podTrouble(crashed(3), 'it')).toMatchObject({
      message: 'it keeps crashing: its container manager exited with code 2 (Error)',
      final: { afterMs: 0 },
    });
  });

  test('the crashing pod of the version being replaced does not count', () => {
    const revision = (number) => ({ 'deployment.kubernetes.io/revision': number });
    const deployment = make(Deployment, {
      metadata: { name: 'w', uid: 'w', annotations: revision('2') },
      spec: { selector: {} },
    });
    const sets = [
      ['old', '1'],
      ['new', '2'],
    ].map(([uid, number]) =>
      make(ReplicaSet, { metadata: { name: uid, uid, annotations: revision(number), ownerReferences: ownedBy('w') } }),
    );
    const troubleWith = (owner) => workloadTrouble(currentWorkload(deployment, sets, [crashed(5, owner)]));

    expect(troubleWith('old')).toBeUndefined();
    expect(troubleWith('new')).toMatchObject({ reason: 'CrashLoop' });
  });

  test('only a restart after the success makes an operator unstable', () => {
    const withRestarts = (restartCount) => [{ pods: [pod({ restartCount })] }];
    const before = restartsOf(withRestarts(1));

    expect(crashSince(before, withRestarts(1))).toBeUndefined();
    expect(crashSince(before, withRestarts(2))).toMatchObject({ reason: 'Unstable' });
  });
});

test("a pod's Events count only while it is at their stage, and a probe's output is left out", () => {
  const event = (reason, message, uid = 'u') => ({ involvedObject: { uid }, reason, message });
  const events = [
    event('FailedMount', 'no volume'),
    event('Unhealthy', 'Readiness probe failed: hunter2'),
    event('FailedMount', 'other', 'v'),
  ];
  const trouble = (state) =>
    podTrouble(
      make(Pod, { metadata: { name: 'p', uid: 'u' }, status: { containerStatuses: [{ name: 'c', state }] } }),
      'it',
      events,
    ).message;

  expect(trouble({ waiting: { reason: 'ContainerCreating' } })).toBe('it does not start: FailedMount: no volume');
  expect(trouble({ running: {} })).toBe('it is not ready: Readiness probe failed');
});
