export class KafkaError extends Error {
  /** `silent`: the port accepts but says nothing, as when the process is frozen or still recovering its logs. */
  readonly problem: 'refused' | 'no-route' | 'silent' | 'closed' | 'zookeeper' | 'rejected';

  constructor(problem: KafkaError['problem'], message: string) {
    super(message);
    this.problem = problem;
  }
}
