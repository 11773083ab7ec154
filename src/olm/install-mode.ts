import type { OperatorGroup, OperatorGroupDraft } from '../clients/kube/apis/operators-v1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { BundleSummary } from './bundle.ts';
import { MANAGED_BY, OPERATOR_GROUP } from './names.ts';
import { Refusal } from './refusal.ts';

export interface InstallMode {
  readonly type: 'AllNamespaces' | 'OwnNamespace' | 'SingleNamespace' | 'MultiNamespace';
  readonly targets: readonly string[];
}

export interface GroupChoice {
  /** The namespace's OperatorGroup, if it has one. */
  readonly existing?: string;
  /** Empty for all namespaces. */
  readonly targets: readonly string[];
}

/** Each is looked up, and named in the plan. */
export const MAX_TARGETS = 1000;

export function parseInstallMode(text: string): InstallMode | undefined {
  if (text === 'AllNamespaces' || text === 'OwnNamespace') return { type: text, targets: [] };
  const [, type, list = ''] = /^(SingleNamespace|MultiNamespace)=(.*)$/.exec(text) ?? [];
  const targets = [...new Set(list.split(',').map((target) => target.trim()))].sort();
  if (targets.length > MAX_TARGETS) return undefined;
  if (!targets.every((target) => /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(target))) return undefined;
  if (type === 'MultiNamespace' || (type === 'SingleNamespace' && targets.length === 1)) return { type, targets };
  return undefined;
}

/** Refuses what OLM would leave unexplained or fail much later. */
export function chooseGroup(
  bundle: Pick<BundleSummary, 'csv' | 'installModes'>,
  wish: InstallMode | undefined,
  namespace: string,
  groups: readonly OperatorGroup[],
): GroupChoice {
  expectOneGroup(namespace, groups);
  const [group] = groups;
  const lacking = (targets: readonly string[]) =>
    modesFor(targets, namespace).find((mode) => !bundle.installModes.includes(mode));
  const supported = `${bundle.csv} supports only ${bundle.installModes.join(', ')}`;

  const wanted = wish && (wish.type === 'OwnNamespace' ? [namespace] : wish.targets);
  if (wanted && lacking(wanted)) {
    throw new Refusal('CONFLICT', `the install mode needs ${lacking(wanted)}, but ${supported}`, {
      nextStep: 'Choose an install mode that it supports',
    });
  }
  if (!group) {
    const targets = wanted ?? [[], [namespace]].find((candidate) => !lacking(candidate));
    if (targets) return { targets };
    throw new Refusal('CONFLICT', supported, { nextStep: 'Name the namespaces to watch with --install-mode' });
  }

  const targets = targetsOf(group);
  const watches = `the OperatorGroup ${group.metadata.name} targets ${targets.join(', ') || 'all namespaces'}`;
  const advice = { object: refOf(group), nextStep: 'Change that group, or use another namespace' };
  if (wanted && wanted.join() !== targets.join())
    throw new Refusal('CONFLICT', `${watches}, unlike the install mode`, advice);
  if (lacking(targets)) throw new Refusal('CONFLICT', `${watches}, but ${supported}`, advice);
  return { existing: group.metadata.name, targets };
}

export function expectOneGroup(namespace: string, groups: readonly OperatorGroup[]): void {
  const [group] = groups;
  if (group && groups.length > 1) {
    const names = groups.map(({ metadata }) => metadata.name).join(', ');
    throw new Refusal(
      'CONFLICT',
      `namespace ${namespace} has ${groups.length} OperatorGroups (${names}), and OLM works only with one`,
      {
        object: refOf(group),
        nextStep: 'Delete all but one, or use another namespace',
      },
    );
  }
}

export function operatorGroup({ targets }: GroupChoice): OperatorGroupDraft {
  return {
    metadata: { name: OPERATOR_GROUP, labels: { [MANAGED_BY]: 'pawl' } },
    spec: targets.length > 0 ? { targetNamespaces: [...targets] } : {},
  };
}

/** The modes that OLM requires of an operator that watches these namespaces. */
function modesFor(targets: readonly string[], namespace: string): InstallMode['type'][] {
  if (targets.length === 0) return ['AllNamespaces'];
  const own = targets.includes(namespace);
  if (targets.length === 1) return [own ? 'OwnNamespace' : 'SingleNamespace'];
  return own ? ['MultiNamespace', 'OwnNamespace'] : ['MultiNamespace'];
}

/** A group with a selector shows its namespaces only in its status, where "" stands for all. */
export function targetsOf({ spec, status }: OperatorGroup): string[] {
  const listed = spec.targetNamespaces.length > 0 || !spec.selector ? spec.targetNamespaces : status.namespaces;
  return listed.filter(Boolean).toSorted();
}
