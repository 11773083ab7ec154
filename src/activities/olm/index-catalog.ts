import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { CatalogSource } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { CatalogSpec } from '../../olm/catalog.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { type Index, indexSource } from '../../olm/index-image.ts';
import { MANAGED_BY } from '../../olm/names.ts';
import { podTrouble } from '../../olm/workload.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Step } from '../step.ts';
import { adopt, connectionWait, ensure } from './catalog.ts';
import { waitOrFail } from './diagnose.ts';
import { readWarnings } from './inventory.ts';

/** Has OLM serve the index image as a second CatalogSource, which goes when the first does. */
export async function createIndexCatalog(
  step: Step,
  { catalog, index }: { catalog: CatalogSpec; index: Index },
): Promise<{ outcome: string }> {
  const { kube, namespace } = step;
  const sources = kube.resource(CatalogSource, namespace);
  const draft = indexSource(catalog.bundle.package, index, catalog.serving);
  const { name } = draft.metadata;

  await waitOrFail(step, async () => {
    const source = await ensure(step, sources, name, () => draft);
    if (source.metadata.labels[MANAGED_BY] !== 'pawl') {
      throw new PawlError('CONFLICT', `the CatalogSource ${name} exists and is not pawl's`, {
        object: refOf(source),
        nextStep: 'Name no index image, and OLM uses that one',
      });
    }
    if (source.spec.image !== index.image) await sources.patch(name, { spec: draft.spec });
    const owner = await sources.get(catalog.name);
    if (owner) await adopt(sources, name, owner);

    const { items } = await kube.resource(Pod, namespace).list({ labelSelector: `olm.catalogSource=${name}` });
    const pods = items.filter(({ spec }) =>
      [...spec.initContainers, ...spec.containers].some(({ image }) => image === index.image),
    );
    const starting: Symptom = {
      reason: 'CatalogStarting',
      message: `OLM has not started the index image yet${reasonIn(source)}`,
      object: refOf(source),
    };
    const warnings = await readWarnings(step, 'Pod');
    const trouble = pods.map((pod) => podTrouble(pod, 'the pod of the index image', warnings)).find(Boolean);
    const blocker = pods.length === 0 ? starting : (trouble ?? connectionWait(source));
    if (!trouble?.final) return blocker ? { blocker } : { done: undefined };
    const nextStep = `${trouble.final.nextStep}. OLM resolves nothing in this namespace until the CatalogSource ${name} is mended or deleted`;
    return { blocker: { ...trouble, final: { ...trouble.final, nextStep } } };
  });
  return { outcome: `${name} serves ${index.image}` };
}

function reasonIn({ status: { message } }: CatalogSource): string {
  // OLM names each pod that it tries anew.
  return typeof message === 'string' && message ? `: ${message.replace(/^.*is forbidden: /, '')}` : '';
}
