// When the installed operator may be replaced.
import semverLt from 'semver/functions/lt.js';
import semverValid from 'semver/functions/valid.js';
import type { ClusterServiceVersion } from '../clients/kube/apis/operators-v1alpha1.ts';
import type { OperatorCondition } from '../clients/kube/apis/operators-v2.ts';
import { refOf } from '../clients/kube/status.ts';
import type { BundleSummary } from './bundle.ts';
import type { Symptom } from './diagnosis.ts';
import { hasWorked, type Installed } from './installed.ts';
import { Refusal } from './refusal.ts';

/** An operator that has worked gets this long to restart, whatever its pod shows meanwhile. */
const RESTART_MS = 60_000;
/** OLM itself calls a CSV Failed after this long. */
const RECOVERY_MS = 300_000;
/** This is the default timeout of the command that began the upgrade. */
const FIRST_START_MS = 120_000;

/** The operator's own refusal to be replaced, unless an admin has overridden it. */
export function vetoOf(condition: OperatorCondition): Symptom | undefined {
  const { spec, status, metadata } = condition;
  // OLM copies the spec's conditions to the status only later.
  const [override, stated] = [spec.overrides, [...spec.conditions, ...status.conditions]].map((conditions) =>
    conditions.find(({ type }) => type === 'Upgradeable'),
  );
  if (override ? override.status === 'True' : stated?.status !== 'False') return undefined;
  const { message = '', reason = '' } = override ?? stated ?? {};
  const who = override ? `an override for ${metadata.name}` : metadata.name;
  return {
    reason: 'NotUpgradeable',
    message: `${who} says Upgradeable=False: "${message || reason}"`,
    object: refOf(condition),
  };
}

/** The CSV that OLM is still working on, where only that keeps OLM from upgrading to the bundle. */
export function unsettledCsv(
  { subscription, csvs }: Installed,
  bundle: Pick<BundleSummary, 'csv'>,
): ClusterServiceVersion | undefined {
  const newest = csvs.at(-1);
  if (!subscription || !newest || newest.metadata.name === bundle.csv || !csvs.some(hasWorked)) return undefined;
  return csvs.length > 1 || newest.status.phase !== 'Succeeded' ? newest : undefined;
}

/** Whether the CSV may yet succeed by itself. `waitedMs` makes up for a cluster whose clock is ahead. */
export function maySettle(
  csv: ClusterServiceVersion,
  symptom: Symptom | undefined,
  { nowMs, waitedMs }: { nowMs: number; waitedMs: number },
): boolean {
  const { conditions } = csv.status;
  const lastGood = conditions.findLastIndex(({ phase }) => phase === 'Succeeded');
  const since =
    lastGood < 0
      ? csv.metadata.creationTimestamp
      : (conditions[lastGood + 1] ?? conditions[lastGood])?.lastTransitionTime;
  const ageMs = Math.max(nowMs - Date.parse(since ?? '') || 0, waitedMs);
  if (symptom?.final) return ageMs < Math.max(symptom.final.afterMs, hasWorked(csv) ? RESTART_MS : 0);
  return ageMs < (hasWorked(csv) ? RECOVERY_MS : FIRST_START_MS);
}

/** Returns a warning for a downgrade, or throws if nobody has asked for one. */
export function checkDowngrade(bundle: BundleSummary, { csvs }: Installed, isAllowed: boolean): string[] {
  const newer = csvs.find(
    ({ spec }) => semverValid(spec.version) && semverValid(bundle.version) && semverLt(bundle.version, spec.version),
  );
  if (!newer) return [];
  const message = `${bundle.csv} is a downgrade from ${newer.spec.version} to ${bundle.version}`;
  if (isAllowed) return [message];
  throw new Refusal('UNSAFE', `${message}, which the schedule does not allow`, {
    object: refOf(newer),
    nextStep: 'Make the schedule anew with a newer image, or with --allow-downgrade',
  });
}
