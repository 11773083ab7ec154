import { durationMs } from '../operation/duration.ts';
import type { RollKafkaPlan, RollKafkaRequest, RollKafkaResult } from '../operation/roll-kafka.ts';
import { defineOperation } from './shell.ts';

const AFTER_DELETE = ['PodRestarting', 'Rejoining', 'Settling', 'Electing'];

export const RollKafka = defineOperation<RollKafkaRequest, RollKafkaPlan, RollKafkaResult>((request, op) => {
  const { name, port, allowUnavailable, allowQuorumLoss } = request;
  const consent = { allowUnavailable, allowQuorumLoss };
  const restarted: string[] = [];
  const warnings: string[] = [];
  let begun: RollKafkaPlan | undefined;
  const remaining = (plan: RollKafkaPlan) => plan.pods.filter((pod) => !restarted.includes(pod.name));

  return {
    async plan() {
      // Once a restart has been tried, the UIDs must never be read again: a new one could be a replacement's.
      // Nothing else in the plan can go stale, as every step reads the cluster afresh.
      const plan =
        begun ??
        (await op.run('planRoll', 'plan the roll', { target: { name, port }, pods: request.pods, consent })).plan;
      return { plan, lock: lockName(plan.clusterId) };
    },

    async run(plan) {
      const target = { name, port, clusterId: plan.clusterId };
      const settleMs = durationMs(request.settle);
      for (let pods = remaining(plan); pods.length > 0; pods = remaining(plan)) {
        const candidates = pods.map((pod) => ({ name: pod.name, uid: pod.uid }));
        const { pod } = await op.run('chooseBroker', 'choose the next pod', { target, candidates });
        const later = pods.map((other) => other.name).filter((other) => other !== pod.name);
        begun = plan;
        const done = await op.run('restartBroker', `restart ${pod.name}`, { target, pod, later, consent, settleMs });
        restarted.push(pod.name);
        warnings.push(...done.warnings);
      }
      return { restarted, warnings };
    },

    adviceOnStopping(blocker) {
      const pods = begun ? remaining(begun).map((pod) => pod.name) : [];
      // Rolling again with --all would restart these a second time.
      const returning = pods.filter((pod) => blocker?.object === `pod/${pod}` && AFTER_DELETE.includes(blocker.reason));
      const replaced = [...restarted, ...returning];
      const left = pods.filter((pod) => !returning.includes(pod));
      if (replaced.length === 0) return 'No pod was restarted; run the command again to start over';
      const rest =
        left.length > 0
          ? `To restart only the rest, roll with --pod ${left.join(',')}`
          : 'No other pod is left to restart';
      return `Already replaced: ${replaced.join(', ')}. ${rest}`;
    },
  };
});

/** One lock per Kafka cluster, however a request names it. Two ids that fold to one name only share a queue. */
function lockName(clusterId: string): string {
  return `pawl-kafka-${clusterId
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '0')
    .slice(0, 200)}`;
}
