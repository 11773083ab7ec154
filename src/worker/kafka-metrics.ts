// The health of Kafka clusters as gauges. They are looked at only while someone scrapes.
import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, type Registry } from 'prom-client';
import type { Clientset } from '../clients/kube/clientset.ts';
import { AILMENTS } from '../kafka/health.ts';
import { LagMetrics } from './lag-metrics.ts';

const MAX_AGE_MS = 10_000;
/** A look that takes longer serves the next scrape, so that a silent node cannot make this one time out. */
const SCRAPE_PATIENCE_MS = 3000;
const CLUSTER = ['cluster', 'namespace', 'target'] as const;

export class KafkaMetrics {
  readonly #kube: () => Clientset;
  readonly #namespace: string | undefined;
  readonly #problems: Gauge;
  readonly #certificateEnds: Gauge;
  readonly #checkTime: Gauge;
  readonly #lag: LagMetrics;
  readonly #led: () => readonly { namespace: string; cluster: string }[];
  #look?: Promise<void>;
  #nextLookAtMs = 0;

  /** Without a namespace, for all. Lag is reported only of the `led` clusters, so that a sum over replicas counts it once. */
  constructor(
    registry: Registry,
    kube: () => Clientset,
    namespace: string | undefined,
    led: () => readonly { namespace: string; cluster: string }[],
  ) {
    const gauge = (name: string, help: string, labelNames: readonly string[]) =>
      new Gauge({ name, help, labelNames, registers: [registry] });
    this.#kube = kube;
    this.#led = led;
    this.#lag = new LagMetrics(registry);
    this.#namespace = namespace;
    this.#problems = gauge('pawl_kafka_problems', "A Kafka cluster's problems, by reason", [...CLUSTER, 'reason']);
    this.#certificateEnds = gauge(
      'pawl_kafka_certificate_end_timestamp_seconds',
      "When the first of a Kafka cluster's certificates expires",
      CLUSTER,
    );
    this.#checkTime = gauge('pawl_kafka_check_timestamp_seconds', 'When the Kafka clusters were last checked', []);
  }

  async refresh(): Promise<void> {
    if (performance.now() >= this.#nextLookAtMs) {
      this.#nextLookAtMs = Infinity;
      // After a failure the time of the last check stands still, which is what an alert can see.
      this.#look = this.#lookAtAll()
        .catch(() => undefined)
        .finally(() => (this.#nextLookAtMs = performance.now() + MAX_AGE_MS));
    }
    await Promise.race([this.#look, sleep(SCRAPE_PATIENCE_MS, undefined, { ref: false })]);
  }

  async #lookAtAll(): Promise<void> {
    const { checkHealth, findClusters } = await import('../services/kafka/health.ts');
    const kube = this.#kube();
    const found = [];
    for (const located of await findClusters(kube, this.#namespace))
      found.push({ ...located, ...(await checkHealth(kube, located)) });

    this.#problems.reset();
    this.#certificateEnds.reset();
    for (const { namespace, name, ailments, certificateEndMs } of found) {
      const labels = { cluster: kube.context, namespace, target: name };
      for (const reason of AILMENTS)
        this.#problems.set({ ...labels, reason }, ailments.filter((each) => each.reason === reason).length);
      if (certificateEndMs !== undefined) this.#certificateEnds.set(labels, certificateEndMs / 1000);
    }
    await this.#lag.refresh(kube, this.#led());
    this.#checkTime.setToCurrentTime();
  }
}
