// What a server lets any request name, whoever sends it.
import { parseReference } from '../clients/registry/reference.ts';
import { PawlError } from '../operation/failure.ts';
import type { AccessOptions } from '../operation/host.ts';
import type { Reach } from '../operation/kinds.ts';

/** With authentication, a list that is not given allows nothing but the server's own context. */
export function expectContext({ auth, allowContext }: AccessOptions, context: string, own: string): void {
  if (context === own || (allowContext?.includes(context) ?? !auth)) return;
  throw new PawlError('FORBIDDEN', `this server does not act on the context ${context}`, {
    nextStep: 'Name another, or start the server with --allow-context',
  });
}

export function expectRegistries(
  { auth, allowRegistry, allowInsecureRegistry }: AccessOptions,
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
      `this server does not take images from ${registry}/${repository}${unverified ? ' without verified TLS' : ''}`,
      {
        nextStep: `Name another, or start the server with --allow-${unverified ? 'insecure-' : ''}registry`,
      },
    );
  }
}
