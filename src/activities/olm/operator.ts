import { CustomResourceDefinition } from '../../clients/kube/apis/apiextensions-v1.ts';
import { type ClusterServiceVersion, InstallPlan, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { ifAllowed } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { convertedBy } from '../../olm/conversion.ts';
import { csvWait, planWait, type Symptom } from '../../olm/diagnosis.ts';
import { crashSince, restartsOf, workloadTrouble } from '../../olm/workload.ts';
import type { Step } from '../step.ts';
import { ConfigWatch } from './config-watch.ts';
import { CsvRetry } from './csv-retry.ts';
import { type Diagnosis, waitOrFail } from './diagnose.ts';
import { hideConfigs } from './hide-configs.ts';
import { readCsv, readOperator } from './inventory.ts';
import { clearChangedSelectors } from './selector.ts';

type Restarts = Record<string, number>;

/** The operator runs by then, so a Subscription that lags for longer is no reason to hold up or fail the upgrade. */
const SUBSCRIPTION_LAG_MS = 30_000;
/** OLM may run a complete plan once more from its cache, which undoes the CRDs' webhook. */
const RERUN_MS = 5000;
const TIMEOUT_MARGIN_MS = 10_000;

/** A CSV can succeed while its plan still creates things, and before its dependencies have started. */
export async function getInstalledCSV(
  step: Step,
  {
    csv,
    dependencies,
    installPlan,
    replaces,
    subscription,
  }: { csv: string; dependencies: string[]; installPlan?: string; replaces?: string; subscription?: string },
): Promise<{ outcome: string; restarts: Restarts }> {
  const { kube, namespace } = step;
  const config = subscription === undefined ? undefined : await ConfigWatch.of(step, subscription);
  const retries = new CsvRetry(step);
  let succeededAtMs: number | undefined;
  const restarts = await waitForOperator(step, async (): Promise<Diagnosis<Restarts>> => {
    // OLM keeps only a namespace's newest plans.
    const plan = installPlan === undefined ? undefined : await kube.resource(InstallPlan, namespace).get(installPlan);
    const applying = plan && planWait(plan);
    // First, because its removal can send the new CSV back to Pending.
    const predecessor = replaces !== undefined && (await readCsv(step, replaces));
    // An operator often waits for its dependency, so a fault there is the nearer to the root.
    const waits = await Promise.all([...dependencies, csv].map((name) => diagnoseCsv(step, name)));
    // What a CSV lacks while its plan runs may be just about to come.
    const symptoms = applying
      ? [...waits.filter((wait) => wait?.reason !== 'RequirementsNotMet' && wait?.final), applying]
      : waits;
    const blocker = applying?.final ? applying : (symptoms.find((symptom) => symptom?.final) ?? symptoms.find(Boolean));
    if (blocker?.reason === 'CsvFailed' && /spec\.selector: .*field is immutable/.test(blocker.message)) {
      // While the plan runs, OLM may still need the old operator's conversion webhook.
      if (applying) return { blocker: applying };
      const own = await readCsv(step, csv);
      return { blocker: (own && (await clearChangedSelectors(step, own))) ?? blocker };
    }
    const own = config || !blocker ? await readCsv(step, csv) : undefined;
    const cause = own && config && !applying?.final ? await config.judge(own, blocker) : blocker;
    if (cause) return { blocker: cause };
    if (predecessor) {
      return {
        blocker: {
          reason: 'Replacing',
          message: `OLM has not removed ${replaces} yet`,
          object: `clusterserviceversion/${replaces}`,
        },
      };
    }
    const unconverted = own && (await conversionWait(step, own, retries));
    if (unconverted) return { blocker: unconverted };
    succeededAtMs ??= step.spentMs;
    const sinceMs = step.spentMs - succeededAtMs;
    const isWithin = (ms: number) => sinceMs < ms && step.leftMs > TIMEOUT_MARGIN_MS;
    if (own && convertedBy(own).length > 0 && isWithin(RERUN_MS)) {
      const message = `the conversion webhook must stay connected for ${RERUN_MS / 1000}s`;
      return { blocker: { reason: 'Converting', message, object: refOf(own) } };
    }
    const lagging = isWithin(SUBSCRIPTION_LAG_MS) && (await laggingSubscription(step, replaces));
    if (lagging) return { blocker: lagging };
    return { done: restartsOf(own ? await readOperator(step, own) : []) };
  });
  return { outcome: `${[csv, ...dependencies].join(', ')} succeeded`, restarts };
}

/** `restarts` comes from history, so a crash while no worker was up counts too. */
export async function watchStability(
  step: Step,
  { csv: name, restarts, stableMs }: { csv: string; restarts: Restarts; stableMs: number },
): Promise<{ outcome: string }> {
  await waitForOperator(step, async (): Promise<Diagnosis<undefined>> => {
    const csv = await readCsv(step, name);
    const crash = csv && crashSince(restarts, await readOperator(step, csv));
    if (crash) return { blocker: crash };
    const relapse = csvWait(name, csv);
    if (relapse)
      return {
        blocker: {
          ...relapse,
          final: { afterMs: 45_000, nextStep: `It had succeeded before; see the operator's log` },
        },
      };
    if (step.spentMs >= stableMs) return { done: undefined };
    return {
      blocker: {
        reason: 'Stabilising',
        message: `${name} must run for ${stableMs / 1000}s without a crash`,
        object: `clusterserviceversion/${name}`,
      },
    };
  });
  return { outcome: `no crash in ${stableMs / 1000}s` };
}

function waitForOperator<T>(step: Step, look: () => Promise<Diagnosis<T>>): Promise<T> {
  return waitOrFail(step, async () => {
    const diagnosis = await look();
    if ('done' in diagnosis) return diagnosis;
    return { blocker: { ...diagnosis.blocker, message: await hideConfigs(step, diagnosis.blocker.message) } };
  });
}

export async function diagnoseCsv(step: Step, name: string): Promise<Symptom | undefined> {
  const csv = await readCsv(step, name);
  const waiting = csvWait(name, csv);
  if (!csv || !waiting || waiting.final) return waiting;
  return (await readOperator(step, csv)).map(workloadTrouble).find(Boolean) ?? waiting;
}

/** A plan that applies a CRD after its CSV has succeeded undoes the CRD's webhook, and OLM does not watch for that. */
async function conversionWait(step: Step, csv: ClusterServiceVersion, retries: CsvRetry): Promise<Symptom | undefined> {
  const names = convertedBy(csv);
  if (names.length === 0) return undefined;
  for (const name of names) {
    const crd = await ifAllowed(step.kube.resource(CustomResourceDefinition).get(name));
    if (!crd || crd.spec.conversion.webhook?.clientConfig.caBundle) continue;
    if (csv.status.phase === 'Succeeded' && retries.isDue) await retries.ask(csv);
    return {
      reason: 'Converting',
      message: `OLM has not connected ${name} to its conversion webhook yet`,
      object: refOf(crd),
    };
  }
  return diagnoseCsv(step, csv.metadata.name);
}

/** "operator-sdk cleanup" fails while a Subscription names a CSV that is gone. */
async function laggingSubscription(step: Step, replaced: string | undefined): Promise<Symptom | undefined> {
  if (replaced === undefined) return undefined;
  const { items } = await step.kube.resource(Subscription, step.namespace).list();
  const lagging = items.find(({ status }) => status.installedCSV === replaced);
  return (
    lagging && {
      reason: 'Replacing',
      message: `the Subscription still names ${replaced} as installed`,
      object: `subscription/${lagging.metadata.name}`,
    }
  );
}
