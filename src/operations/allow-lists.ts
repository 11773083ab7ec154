// What a server or a worker lets any request name, whoever sends it.
import { parseReference } from '../clients/registry/reference.ts';
import { PawlError } from './failure.ts';
import type { AllowLists } from './host.ts';
import type { Reach } from './kind.ts';

export function allowListsIn({ auth, allowContext, allowRegistry, allowInsecureRegistry }: AllowLists): AllowLists {
  return { auth, allowContext, allowRegistry, allowInsecureRegistry };
}

/** The replica's own context needs no entry. */
export function expectContext({ auth, allowContext }: AllowLists, context: string, own: string | undefined): void {
  if (context === own || (allowContext?.includes(context) ?? !auth)) return;
  throw new PawlError('FORBIDDEN', `this replica does not act on the context ${context}`, {
    nextStep: 'Name another, or start every server and worker with --allow-context',
  });
}

export function expectRegistries(
  { auth, allowRegistry, allowInsecureRegistry }: AllowLists,
  { images = [], podImages = [], unverified: pullsUnverified = false }: Reach,
  ownImages: readonly string[],
): void {
  if (!auth && !allowRegistry && !allowInsecureRegistry) return;
  const named = [
    ...images.map((image) => ({ image, unverified: pullsUnverified })),
    ...podImages.filter((image) => !ownImages.includes(image)).map((image) => ({ image, unverified: false })),
  ];
  for (const { image, unverified } of named) {
    const allowed = [...(allowInsecureRegistry ?? []), ...(unverified ? [] : (allowRegistry ?? []))];
    const { registry, repository } = parseReference(image) ?? {};
    if (allowed.some((prefix) => `${registry}/${repository}/`.startsWith(prefix.replace(/\/*$/, '/')))) continue;
    throw new PawlError(
      'FORBIDDEN',
      `this replica does not take images from ${registry}/${repository}${unverified ? ' without verified TLS' : ''}`,
      {
        nextStep: `Name another, or start every server and worker with --allow-${unverified ? 'insecure-' : ''}registry`,
      },
    );
  }
}
