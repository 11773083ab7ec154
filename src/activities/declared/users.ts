// The certificates of a declared cluster's users, while its clients CA is replaced.
import { isSignedBy } from '../../kafka/declared/x509.ts';
import { pairIn } from '../../kafka/entities/user-secret.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { clientsCaAmong } from '../../services/kafka/entities/clients-ca.ts';
import { readCertified, renewUsers } from '../../services/kafka/entities/user-secrets.ts';
import { expectNoProblem } from '../entities/request.ts';
import type { Step } from '../step.ts';
import { readDeclaredSite } from '../entities/target.ts';
import { surveyRunning } from './running.ts';

export async function reissueUsers(
  step: Step,
  { cluster }: { cluster: string },
): Promise<Outcome & { warnings: string[] }> {
  const ca = await clientsCaAmong(await surveyRunning(step, cluster));
  const site = await readDeclaredSite(step, cluster);
  const { renewed = [], stray = [], problems } = 'signer' in ca ? await renewUsers(site, ca, step) : { problems: [ca] };
  expectNoProblem(problems);
  return {
    outcome: renewed.length > 0 ? `wrote the Secrets ${formatList(renewed)}` : undefined,
    warnings:
      stray.length > 0
        ? [`the Secret ${formatList(stray, 10)} is of no declared user, and keeps its old certificate`]
        : [],
  };
}

/** Throws if a user's Secret has a certificate that the nodes would no longer take. */
export async function expectUsersOf(step: Step, cluster: string, authority: string): Promise<void> {
  const behind = (await readCertified(await readDeclaredSite(step, cluster))).own
    .filter((secret) => {
      const pair = pairIn(secret);
      return pair && !isSignedBy(pair.certificate, authority);
    })
    .map(({ metadata }) => metadata.name);
  if (behind.length === 0) return;
  throw new PawlError('UNSAFE', `the user ${formatList(behind)} still has a certificate of the old CA`, {
    object: `secret/${behind[0]}`,
    nextStep: 'Run the command again, which gives it a new one',
  });
}
