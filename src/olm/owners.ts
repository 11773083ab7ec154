// A CRD or an APIService is one for the whole cluster, so an install must leave it fit for the other operators that use it.
import type { ClusterServiceVersion } from '../clients/kube/apis/operators-v1alpha1.ts';
import { isTerminating, refOf } from '../clients/kube/status.ts';
import { type CrdChange, consentFor, isEquivalent, narrowingsOf, servedVersions } from './crd-change.ts';
import { Refusal } from './refusal.ts';

/** OLM stops at these before it gives a CSV any API. */
const GROUPLESS = ['NoOperatorGroup', 'TooManyOperatorGroups', 'UnsupportedOperatorGroup', 'NoTargetNamespaces'];

/** The operator that is to be installed. */
export interface Applicant {
  readonly csv: string;
  readonly namespace: string;
  /** Empty for all namespaces. */
  readonly targets: readonly string[];
}

/** For a copy, the namespace of the CSV that it is a copy of. */
export function homeOf({ metadata }: ClusterServiceVersion): string | undefined {
  return metadata.labels['olm.copiedFrom'] ?? metadata.namespace;
}

/** OLM has refused such a CSV its APIs, and runs no operator for it. */
function isDenied({ status }: ClusterServiceVersion): boolean {
  return status.reason === 'InterOperatorGroupOwnerConflict';
}

/** Throws if the APIs are another operator's. OLM would find that only after it has overwritten the CRDs. */
export function expectUnclaimed(
  applicant: Applicant,
  apis: { readonly crds: readonly string[]; readonly apiServices: readonly string[] },
  others: readonly ClusterServiceVersion[],
): void {
  for (const other of active(others).filter(({ status }) => !GROUPLESS.includes(status.reason))) {
    const { customresourcedefinitions, apiservicedefinitions } = other.spec;
    const service = apiservicedefinitions.owned
      .map(({ version, group }) => `${version}.${group}`)
      .find((name) => apis.apiServices.includes(name));
    const crd = customresourcedefinitions.owned.find(({ name }) => apis.crds.includes(name))?.name;
    if (!service && !(crd && overlaps(applicant, other))) continue;
    const api = service
      ? `the APIService ${service}`
      : `the CRD ${crd}, for namespaces that ${applicant.csv} would watch too`;
    throw new Refusal('CONFLICT', `${whoIs(other)} owns ${api}`, {
      object: refOf(other),
      nextStep: 'Upgrade or remove that operator, in its own namespace',
    });
  }
}

/** `isOwn` says that the package owns the CRD here already. Co-owners may widen it, or none of them could upgrade. */
export function expectHarmless(change: CrdChange, isOwn: boolean, others: readonly ClusterServiceVersion[]): void {
  const { csv, live, next } = change;
  const { name } = live.metadata;
  for (const other of active(others)) {
    const { owned, required } = other.spec.customresourcedefinitions;
    const refuse = (harm: string, nextStep: string) =>
      new Refusal('UNSAFE', `${whoIs(other)} uses the CRD ${name} too, and ${csv} ${harm}`, {
        object: refOf(live),
        nextStep: `${nextStep}, or ${consentFor(live)}`,
      });
    const lost = [...owned, ...required].find(
      (use) =>
        use.name === name && servedVersions(live).includes(use.version) && !servedVersions(next).includes(use.version),
    );
    if (lost) throw refuse(`no longer serves its version ${lost.version}`, 'Upgrade that operator first');
    if (!owned.some((use) => use.name === name)) continue;
    const [narrowing] = narrowingsOf(change);
    if (narrowing)
      throw refuse(
        `narrows its schema at ${narrowing.path.slice(1) || 'the top'}`,
        'Use a bundle whose CRD keeps that',
      );
    if (!isOwn && !isEquivalent(change))
      throw refuse('would replace it with another', 'Install the version that runs there, or upgrade that one first');
  }
}

export function active(csvs: readonly ClusterServiceVersion[]): ClusterServiceVersion[] {
  return csvs.filter((csv) => !isTerminating(csv) && !isDenied(csv));
}

function whoIs(csv: ClusterServiceVersion): string {
  return `${csv.metadata.name} in namespace ${homeOf(csv)}`;
}

/** As OLM judges it, where an operator's own namespace counts as watched. A copy lacks the annotation, and is here because it watches us. */
function overlaps({ namespace, targets }: Applicant, other: ClusterServiceVersion): boolean {
  const theirs = (other.metadata.annotations['olm.targetNamespaces'] ?? '').split(',').filter(Boolean);
  if (targets.length === 0 || theirs.length === 0) return true;
  return [namespace, ...targets].some((each) => each === homeOf(other) || theirs.includes(each));
}
