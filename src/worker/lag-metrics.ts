// Consumer lag under the names of Kafka's exporter, for the declared clusters that have `kafkaExporter`.
import { Gauge, type Registry } from 'prom-client';
import type { Clientset } from '../clients/kube/clientset.ts';

const CLUSTER = ['cluster', 'namespace', 'target'] as const;

export class LagMetrics {
  readonly #gauges: Readonly<Record<'lag' | 'sum' | 'committed' | 'end' | 'complete', Gauge>>;

  constructor(registry: Registry) {
    const gauge = (name: string, help: string, ...labels: string[]) =>
      new Gauge({ name, help, labelNames: [...CLUSTER, ...labels], registers: [registry] });
    const ofGroup = ['consumergroup', 'topic', 'partition'];
    this.#gauges = {
      lag: gauge('kafka_consumergroup_lag', 'The records of a partition that a group has yet to commit', ...ofGroup),
      sum: gauge('kafka_consumergroup_lag_sum', 'The same, for a whole topic', 'consumergroup', 'topic'),
      committed: gauge('kafka_consumergroup_current_offset', 'The offset that a group has committed', ...ofGroup),
      end: gauge('kafka_topic_partition_current_offset', 'The end of a partition that is read', 'topic', 'partition'),
      complete: gauge('pawl_kafka_lag_complete', '1 if every broker and leader has told its part of the lag'),
    };
  }

  async refresh(kube: Clientset, clusters: readonly { namespace: string; cluster: string }[]): Promise<void> {
    const [{ readExported }, { lagOf, lagsIn }] = await Promise.all([
      import('../services/kafka/exporter.ts'),
      import('../kafka/lag.ts'),
    ]);
    const found = [];
    for (const { namespace, cluster } of clusters) {
      const labels = { cluster: kube.context, namespace, target: cluster };
      const read = await readExported({ kube, namespace }, cluster).catch(() => ({ positions: [], isComplete: false }));
      if (read) found.push({ labels, ...read });
    }

    const gauges = this.#gauges;
    for (const gauge of Object.values(gauges)) gauge.reset();
    for (const { labels, positions, isComplete } of found) {
      gauges.complete.set(labels, Number(isComplete && positions.every(({ end }) => end !== undefined)));
      for (const position of positions) {
        const { group: consumergroup, topic, partition, offset, end } = position;
        gauges.committed.set({ ...labels, consumergroup, topic, partition }, offset);
        if (end === undefined) continue;
        gauges.end.set({ ...labels, topic, partition }, end);
        gauges.lag.set({ ...labels, consumergroup, topic, partition }, lagOf(position) ?? 0);
      }
      for (const { group: consumergroup, topic, lag } of lagsIn(positions))
        if (lag !== undefined) gauges.sum.set({ ...labels, consumergroup, topic }, lag);
    }
  }
}
