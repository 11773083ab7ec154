// Finds the CA with which to sign a cluster's users.
import { Secret } from '../../../clients/kube/apis/core-v1.ts';
import { clientsCaOf } from '../../../kafka/declared/clients-ca.ts';
import { caNamesOf } from '../../../kafka/declared/names.ts';
import { CertificateProblem, checkedPair } from '../../../kafka/declared/secrets.ts';
import { expiryOf, isAuthority } from '../../../kafka/declared/x509.ts';
import type { Problem } from '../../../kafka/entities/claims.ts';
import type { ClientsCa } from '../../../kafka/entities/user-secret.ts';
import type { Namespaced } from '../../namespace.ts';
import { textsOf } from '../../secret.ts';
import { type Certificates, readRunningCertificates } from '../certificates.ts';
import { readInventory, readLedger } from '../inventory.ts';
import type { Site } from './site.ts';

export function clientsCaAmong({
  layout,
  contents,
}: Pick<Certificates, 'layout' | 'contents'>): Promise<ClientsCa | Problem> {
  const missing: Problem = layout.upkeep.clientsCa
    ? {
        type: 'NOT_FOUND',
        message: `pawl lacks the key of the clients CA in the Secret ${caNamesOf(layout.cluster, 'clients').caKey}`,
        nextStep: 'Store it there, or sign the certificate yourself and declare the type tls-external',
      }
    : {
        type: 'UNSUPPORTED',
        message: 'the cluster has no clients CA',
        nextStep: 'Give one of its listeners the authentication tls, or declare spec.clientsCa',
      };
  return clientsCaOf(layout, contents, Date.now()).then((ca) => ca ?? missing, asProblem);
}

/** `name` is the cluster's as the documents give it. */
export async function readClientsCa(site: Site, name: string): Promise<ClientsCa | Problem> {
  const { podSets } = site.target;
  const ledger = podSets === undefined ? undefined : await readLedger(site, podSets);
  if (!ledger) return readOthersCa(site, name).catch(asProblem);
  const present = await readInventory(site, name, ['PodSet', 'Secret']);
  return clientsCaAmong(await readRunningCertificates(site, name, ledger, present));
}

/** A cluster that pawl has not declared keeps it where Strimzi does. */
async function readOthersCa({ kube, namespace }: Namespaced, cluster: string): Promise<ClientsCa> {
  const { caKey, caCertificate } = caNamesOf(cluster, 'clients');
  const read = async (name: string, key: string) => {
    const secret = await kube.resource(Secret, namespace).get(name);
    const text = secret && textsOf(secret)[key];
    if (text) return text;
    throw new CertificateProblem(
      name,
      `does not exist or has no ${key}`,
      'Store the CA that the listener trusts there, or sign the certificate yourself and declare the type tls-external',
    );
  };
  const signer = checkedPair(caCertificate, await read(caCertificate, 'ca.crt'), await read(caKey, 'ca.key'));
  if (!isAuthority(signer.certificate) || expiryOf(signer.certificate) <= Date.now())
    throw new CertificateProblem(caCertificate, 'does not hold a valid CA certificate', 'Store one in ca.crt');
  return { signer, trusted: signer.certificate, replacesOthers: false, validityDays: 365, renewalDays: 30 };
}

function asProblem(error: unknown): Problem {
  if (!(error instanceof CertificateProblem)) throw error;
  return { type: 'CONFLICT', message: error.message, nextStep: error.nextStep, object: error.object };
}
