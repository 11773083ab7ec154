export class RegistryError extends Error {
  readonly problem: 'unreachable' | 'denied' | 'missing' | 'malformed';

  constructor(problem: RegistryError['problem'], message: string) {
    super(message);
    this.problem = problem;
  }
}
