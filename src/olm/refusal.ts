/** A rule's final no. */
export class Refusal extends Error {
  readonly type: 'INVALID_BUNDLE' | 'NOT_FOUND' | 'CONFLICT' | 'UNSAFE' | 'SUPERSEDED';
  readonly advice: { readonly nextStep: string; readonly object?: string };

  constructor(type: Refusal['type'], message: string, advice: Refusal['advice']) {
    super(message);
    this.type = type;
    this.advice = advice;
  }
}

export function invalidBundle(message: string): Refusal {
  return new Refusal('INVALID_BUNDLE', message, { nextStep: 'Correct the bundle and push it again' });
}
