export class RegistryError extends Error {
  readonly problem: 'unreachable' | 'denied' | 'missing' | 'malformed';
  /** Set where the usual advice for the problem would mislead. */
  readonly nextStep?: string;

  constructor(problem: RegistryError['problem'], message: string, nextStep?: string) {
    super(message);
    this.problem = problem;
    this.nextStep = nextStep;
  }
}
