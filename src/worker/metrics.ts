import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Client } from '@temporalio/client';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Meter } from '../activities/deps.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import type { Report } from '../controllers/manager.ts';
import { messageOf, PawlError } from '../operations/failure.ts';
import { type OperationContext, STATES } from '../operations/progress.ts';
import { filterForState } from '../operations/protocol.ts';
import { KafkaMetrics } from './kafka-metrics.ts';

const CONTEXT = ['kind', 'cluster', 'namespace', 'target'] as const;

/** Without the id, or an image's tag and digest, each of which would make a new series for every operation. */
function labelsOf({ kind, context, namespace, target }: OperationContext): Record<(typeof CONTEXT)[number], string> {
  return { kind, cluster: context, namespace, target: target.replace(/@.*$/, '').replace(/:[^/]*$/, '') };
}

export class Metrics implements Meter {
  readonly #registry = new Registry();
  readonly #attempts = this.#counter('pawl_step_attempts_total', 'Attempts at a step, by how they ended', [
    'step',
    'ending',
  ]);
  readonly #stepSeconds = this.#counter('pawl_step_seconds_total', 'Time spent in steps', ['step']);
  readonly #blockedSeconds = this.#counter('pawl_blocked_seconds_total', 'Time spent waiting, by blocker', ['reason']);
  readonly #durations = new Histogram({
    name: 'pawl_step_duration_seconds',
    help: 'How long attempts at a step took',
    labelNames: ['kind', 'step'],
    buckets: [0.1, 0.5, 2, 10, 30, 60, 120, 300, 900, 3600],
    registers: [this.#registry],
  });
  readonly #operations = new Gauge({
    name: 'pawl_operations',
    help: 'The operations that Temporal retains, by state. Every replica reports the same',
    labelNames: ['state'],
    registers: [this.#registry],
  });
  readonly #temporalUp = new Gauge({
    name: 'pawl_temporal_up',
    help: '1 if Temporal answered for this scrape',
    registers: [this.#registry],
  });
  #kafka?: KafkaMetrics;
  #report: () => readonly Report[] = () => [];
  /** Set once it is connected. */
  temporal: Client | undefined;
  readonly leader = new Gauge({
    name: 'pawl_leader',
    help: '1 while this replica holds the leader Lease',
    registers: [this.#registry],
  });
  readonly calls = new Counter({
    name: 'pawl_calls_total',
    help: 'Calls to the API, by how they ended',
    labelNames: ['call', 'outcome'],
    registers: [this.#registry],
  });

  watchKafka(kube: () => Clientset, namespace: string | undefined): void {
    this.#kafka = new KafkaMetrics(this.#registry, kube, namespace, () => this.#report());
  }

  /** Only the leader has anything to report. */
  watchDeclared(context: string | undefined, report: () => readonly Report[]): void {
    this.#report = report;
    const gauge = (name: string, help: string, valueOf: (each: Report) => number) =>
      new Gauge({
        name,
        help,
        labelNames: ['cluster', 'namespace', 'target'],
        registers: [this.#registry],
        collect() {
          this.reset();
          for (const each of report())
            this.set({ cluster: context, namespace: each.namespace, target: each.cluster }, valueOf(each));
        },
      });
    gauge('pawl_kafka_stalled', "1 while a declared cluster's Kafka resource is Stalled", ({ isStalled }) =>
      Number(isStalled),
    );
    gauge(
      'pawl_kafka_unevictable_pods',
      'The pods whose eviction a drain would wait for',
      ({ unevictable }) => unevictable,
    );
  }

  attemptEnded(operation: OperationContext, step: string, ending: string, seconds: number): void {
    this.#attempts.inc({ ...labelsOf(operation), step, ending });
    this.#stepSeconds.inc({ ...labelsOf(operation), step }, seconds);
    this.#durations.observe({ kind: operation.kind, step }, seconds);
  }

  blocked(operation: OperationContext, reason: string, seconds: number): void {
    this.#blockedSeconds.inc({ ...labelsOf(operation), reason }, seconds);
  }

  /** Serves /metrics and /healthz. Returns the port. */
  async serve({ host, port }: { host: string; port: number }): Promise<number> {
    const server = createServer((request, response) => {
      if (request.url === '/healthz') response.end('ok\n');
      else if (request.url !== '/metrics') response.writeHead(404).end();
      else
        void Promise.all([this.#countOperations(), this.#kafka?.refresh()])
          .then(() => this.#registry.metrics())
          .then((text) => response.setHeader('content-type', this.#registry.contentType).end(text));
    });
    await once(server.listen(port, host.replace(/^\[|\]$/g, '')), 'listening').catch((error: unknown) => {
      throw new PawlError('CONFLICT', `cannot serve metrics: ${messageOf(error)}`, {
        nextStep: 'Choose another --metrics-listen address',
      });
    });
    return (server.unref().address() as AddressInfo).port;
  }

  async #countOperations(): Promise<void> {
    const client = this.temporal;
    const count = (state: string) =>
      client?.withDeadline(Date.now() + 3000, () => client.workflow.count(filterForState(state)));
    const counts = await Promise.all(
      STATES.map(async (state) => ({ state, answer: await count(state)?.catch(() => undefined) })),
    );
    this.#operations.reset();
    for (const { state, answer } of counts) if (answer) this.#operations.set({ state }, answer.count);
    this.#temporalUp.set(Number(counts.every(({ answer }) => answer)));
  }

  #counter(name: string, help: string, labels: string[]): Counter {
    return new Counter({ name, help, labelNames: [...CONTEXT, ...labels], registers: [this.#registry] });
  }
}
