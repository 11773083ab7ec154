// Which of a declared cluster's certificates are due, and how long those in use still last.
import type { Pod } from '../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { replacementWarnings } from '../kafka/declared/authority.ts';
import type { Ledger } from '../kafka/declared/ledger.ts';
import { namesOf } from '../kafka/declared/names.ts';
import { ofKind } from '../kafka/declared/of-kind.ts';
import { type InUse, isReplaced, overdueNodes } from '../kafka/declared/renewal.ts';
import { type Content, contentsOf, hasStamps, leafIn, stampsOf } from '../kafka/declared/secrets.ts';
import { expiryOf } from '../kafka/declared/x509.ts';
import type { Situation } from '../kafka/restart.ts';
import { hasExpired } from '../kafka/snapshot.ts';
import { type Certificates, readRunningCertificates, readShown, wantedOf } from '../services/kafka/certificates.ts';
import { forecastReloads } from '../services/kafka/reloads.ts';
import type { Caches } from './caches.ts';

export interface Subject {
  readonly key: string;
  readonly ledger: Ledger;
  readonly present: readonly KubeObject[];
  readonly situation?: Situation;
  /** As the round before this one found it. */
  readonly isAtRest?: boolean;
}

export async function examine(caches: Caches, subject: Subject) {
  const { key, ledger, present, situation } = subject;
  const { cluster, ...place } = caches.slowPlaceOf(key);
  const found = await readRunningCertificates(place, cluster, ledger, present);
  const { layout, contents } = found;
  const upkeep = ledger.upkeep ?? layout.upkeep;
  const { secrets, warnings } = await wantedOf(found);
  const pods = ofKind('Pod', present).filter(({ metadata }) =>
    layout.nodes.some(({ name }) => name === metadata.name && !upkeep.operations?.skip?.includes(name)),
  );
  const behind = lacking(pods, contents);
  const inUse = await certificatesInUse(caches, subject, found, behind);
  const endMs = inUse.length > 0 ? Math.min(...inUse.map((each) => each.endMs)) : undefined;
  // One that a renewal would not replace must not make it urgent.
  const deadlineMs = Math.min(
    ...inUse
      .filter((each) => !upkeep.operations?.skip?.includes(each.secret) && isReplaced(each, secrets))
      .map((each) => each.endMs),
  );
  const isOverdue = situation !== undefined && overdueNodes(layout, contents, situation, Date.now()).length > 0;
  const wanted = contentsOf(secrets);
  return {
    upkeep,
    endMs,
    deadlineMs,
    warnings: [...warnings, ...replacementWarnings(cluster, contents)],
    isDue: isOverdue || secrets.some(({ isChanged }) => isChanged),
    isBehind: behind.length > 0,
    needsRestart: async () =>
      isOverdue ||
      lacking((await forecastReloads(caches.clusterOf(key), pods, wanted, upkeep)).pods, wanted).length > 0,
  };
}

function lacking(pods: readonly Pod[], contents: ReadonlyMap<string, Content>): Pod[] {
  return pods.filter((pod) => !hasStamps(pod, stampsOf(contents.get(pod.metadata.name))));
}

/** The pods that are `behind` show others than their Secrets hold. */
async function certificatesInUse(
  caches: Caches,
  { key, situation }: Subject,
  { layout, contents }: Certificates,
  behind: readonly Pod[],
): Promise<InUse[]> {
  const held = (secret: string, pems: readonly string[]) => pems.map((pem) => ({ secret, pem, endMs: expiryOf(pem) }));
  const stored = [namesOf(layout.cluster).admin, ...layout.nodes.map(({ name }) => name)].flatMap((secret) => {
    const content = leafIn(contents.get(secret)) ? contents.get(secret) : undefined;
    return held(
      secret,
      Object.entries(content ?? {}).flatMap(([name, pem]) => (name.endsWith('.crt') ? [pem] : [])),
    );
  });
  const shown = await Promise.all(
    behind.map(async (pod) => {
      const seen = await readShown(caches.clusterOf(key), pod, layout.upkeep).catch(() => undefined);
      return held(pod.metadata.name, seen ? [seen.node, ...seen.listeners.map(({ chain }) => chain)] : []);
    }),
  );
  const snapshot = situation?.snapshot ?? [];
  const reported = snapshot.flatMap(({ pod, answer }) => {
    const endMs = hasExpired(snapshot, pod) ? 0 : answer?.identity.validity?.endMs;
    return endMs === undefined ? [] : [{ secret: pod, endMs }];
  });
  return [...stored, ...shown.flat(), ...reported];
}
