// The certificates of a declared cluster: those that its Secrets hold, and those that its nodes show.
import { isDeepStrictEqual } from 'node:util';
import { ifAnswered } from '../../clients/kafka/error.ts';
import { type Pod, Secret } from '../../clients/kube/apis/core-v1.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { isReady, refOf } from '../../clients/kube/status.ts';
import { type CertificateLayout, wantedSecrets } from '../../kafka/declared/certificates.ts';
import type { Ledger, Upkeep } from '../../kafka/declared/ledger.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { presumedUpkeep } from '../../kafka/declared/migration.ts';
import { CLIENTS_CA, caNamesOf, LABELS, namesOf, PORTS } from '../../kafka/declared/names.ts';
import { ofKind } from '../../kafka/declared/of-kind.ts';
import { keystoreOptionsOf } from '../../kafka/declared/properties.ts';
import type { Shown } from '../../kafka/declared/reload.ts';
import { CertificateProblem, type Content, type WantedSecret } from '../../kafka/declared/secrets.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Namespaced } from '../namespace.ts';
import { textsOf } from '../secret.ts';
import type { Cluster } from './cluster.ts';

export interface Certificates {
  readonly layout: CertificateLayout;
  /** The cluster's own Secrets and those of the user's that it reads, by name. */
  readonly stored: ReadonlyMap<string, Secret>;
  readonly contents: ReadonlyMap<string, Content>;
}

export interface Wanted {
  readonly secrets: readonly (WantedSecret & { readonly isChanged: boolean })[];
  readonly warnings: readonly string[];
  /** A certificate is renewed that would not last until the next of the cluster's windows. */
  readonly isUrgent: boolean;
}

/** `present` must have the Secrets with the cluster's label. */
export async function readCertificates(
  { kube, namespace }: Namespaced,
  { cluster, nodes, upkeep }: Pick<CertificateLayout, 'cluster' | 'nodes' | 'upkeep'>,
  present: readonly KubeObject[],
): Promise<Certificates> {
  const { caKey, caCertificate } = namesOf(cluster);
  const own = ofKind('Secret', present);
  const clients = caNamesOf(cluster, 'clients');
  const ofClients = upkeep.clientsCa ? [clients.caKey, clients.caCertificate] : [];
  const named = [
    caKey,
    caCertificate,
    ...ofClients,
    ...(upkeep.listeners ?? []).flatMap(({ source }) => source?.secretName ?? []),
  ];
  const others = await Promise.all(
    [...new Set(named).difference(new Set(own.map(({ metadata }) => metadata.name)))].map(
      async (name) => (await kube.resource(Secret, namespace).get(name)) ?? [],
    ),
  );
  const users = others.flat().find(({ metadata: { name } }) => name === caKey || name === caCertificate);
  const { generateCertificateAuthority } = upkeep;
  if (users && generateCertificateAuthority && !present.some(({ kind }) => kind === 'PodSet'))
    throw new PawlError('CONFLICT', `${refOf(users)} exists and does not belong to this cluster`, {
      object: refOf(users),
      nextStep: 'Give the cluster another name, or set clusterCa.generateCertificateAuthority to false to use that CA',
    });
  const theirs = others.flat().find(({ metadata }) => ofClients.includes(metadata.name));
  const generatesClientsCa = upkeep.clientsCa?.generateCertificateAuthority === true;
  if (theirs && generatesClientsCa && !own.some(({ data }) => CLIENTS_CA in data || 'phase' in data))
    throw new PawlError('CONFLICT', `${refOf(theirs)} exists and does not belong to this cluster`, {
      object: refOf(theirs),
      nextStep: 'Remove it, or set clientsCa.generateCertificateAuthority to false to use that CA',
    });
  const stored = new Map([...own, ...others.flat()].map((secret) => [secret.metadata.name, secret]));
  return {
    // pawl never writes a Secret that lacks its label.
    layout: {
      cluster,
      namespace,
      nodes,
      upkeep,
      isGenerated: generateCertificateAuthority && !users,
      generatesClientsCa: generatesClientsCa && !theirs,
    },
    stored,
    contents: new Map([...stored].map(([name, secret]) => [name, textsOf(secret)])),
  };
}

/** Those of the nodes in the PodSets, for a reader that lacks the documents. It leaves the windows to its caller. */
export async function readRunningCertificates(
  place: Namespaced,
  cluster: string,
  ledger: Ledger,
  present: readonly KubeObject[],
): Promise<Certificates> {
  const nodes = ofKind('PodSet', present)
    .flatMap(({ spec }) => spec.pods)
    .map(({ metadata: { name, labels } }) => ({
      name,
      id: Number(labels[LABELS.node]),
      broker: labels[LABELS.broker] === 'true',
    }));
  const admin = ofKind('Secret', present).find(({ metadata }) => metadata.name === namesOf(cluster).admin);
  const upkeep = ledger.upkeep ?? presumedUpkeep(admin && textsOf(admin));
  const found = await readCertificates(
    place,
    { cluster, nodes, upkeep: { ...upkeep, maintenanceTimeWindows: [] } },
    present,
  );
  return { ...found, layout: { ...found.layout, keepsCopies: true } };
}

export async function wantedOf({ layout, contents }: Certificates, reissue?: readonly string[]): Promise<Wanted> {
  const { secrets, ...rest } = await orConflict(wantedSecrets(layout, contents, Date.now(), reissue));
  const isChanged = ({ name, content }: WantedSecret) => !isDeepStrictEqual(content, contents.get(name));
  return { ...rest, secrets: secrets.map((secret) => ({ ...secret, isChanged: isChanged(secret) })) };
}

export function orConflict<T>(judging: Promise<T>): Promise<T> {
  return judging.catch((error: unknown) => {
    throw error instanceof CertificateProblem ? new PawlError('CONFLICT', error.message, error) : error;
  });
}

/** Undefined unless the node answers on every port. */
export async function readShown(cluster: Cluster, pod: Pod, { listeners = [] }: Upkeep): Promise<Shown | undefined> {
  const read = async (): Promise<Shown> => {
    const { client, identity } = await cluster.link(pod);
    const own = isBroker(pod) ? listeners.filter(({ source }) => source) : [];
    const settings = own.length > 0 ? await client.settings(identity.nodeId) : [];
    const ofListeners = own.map(async (listener) => ({
      name: listener.name,
      chain: await cluster.chainAt(pod, listener.port),
      isFromFile: settings.some(({ name }) => name === `${keystoreOptionsOf(listener)}.location`),
    }));
    const port = isBroker(pod) ? PORTS.replication : PORTS.controlPlane;
    const [node, shown] = await Promise.all([cluster.chainAt(pod, port), Promise.all(ofListeners)]);
    return { node, listeners: shown };
  };
  return isReady(pod) ? ifAnswered(read()) : undefined;
}
