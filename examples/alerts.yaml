# Prometheus rules for pawl's replicas, which serve /metrics at --metrics-listen.
groups:
  - name: pawl
    rules:
      - alert: PawlHasNoLeader
        expr: (sum(pawl_leader) or vector(0)) < 1
        for: 2m
        annotations:
          summary: No pawl replica leads, so declared clusters get no new pods or certificates, and their nodes cannot be drained.
      - alert: PawlOperationBlocked
        # A closed window, a pause and a wait for approval are not counted as blocked.
        expr: sum by (kind, cluster, namespace, target) (rate(pawl_blocked_seconds_total{reason!~"Settling|PodRestarting|Locked|Moving"}[5m])) > 0.9
        for: 15m
        annotations:
          summary: '{{ $labels.kind }} of {{ $labels.target }} in {{ $labels.namespace }} is blocked. "pawl ops list" says by what.'
      - alert: PawlStepFailed
        # A counter is born with its first count, which increase() alone would miss.
        expr: >
          increase(pawl_step_attempts_total{ending="failed"}[15m]) > 0
          or (pawl_step_attempts_total{ending="failed"} unless pawl_step_attempts_total{ending="failed"} offset 15m)
        annotations:
          summary: "{{ $labels.kind }} of {{ $labels.target }} failed at {{ $labels.step }}."
      - alert: PawlAwaitsApproval
        # Every replica reports the same counts.
        expr: max(pawl_operations{state="AWAITING_APPROVAL"}) > 0
        for: 4h
        annotations:
          summary: An operation has waited four hours for approval.
      - alert: PawlCannotReachTemporal
        expr: pawl_temporal_up == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} cannot ask Temporal."
      - alert: PawlKafkaAils
        # A roll takes a node down, and pauses Strimzi, for a while.
        expr: max by (cluster, namespace, target, reason) (pawl_kafka_problems) > 0
        for: 15m
        annotations:
          summary: 'Kafka {{ $labels.target }} in {{ $labels.namespace }}: {{ $labels.reason }}. "pawl doctor" says more.'
      - alert: PawlKafkaStalled
        expr: max by (cluster, namespace, target) (pawl_kafka_stalled) > 0
        for: 15m
        annotations:
          summary: 'Kafka {{ $labels.target }} in {{ $labels.namespace }} is not as declared. "kubectl describe pk" gives the cause.'
      - alert: PawlKafkaBlocksDrains
        expr: max by (cluster, namespace, target) (pawl_kafka_unevictable_pods) > 0
        for: 1h
        annotations:
          summary: 'Pods of Kafka {{ $labels.target }} in {{ $labels.namespace }} cannot be evicted. "pawl kafka status" says why.'
      - alert: PawlKafkaCertificateEnds
        # With the default renewalDays, a renewal has given way to nothing for three days by then.
        expr: min by (cluster, namespace, target) (pawl_kafka_certificate_end_timestamp_seconds) - time() < 7 * 86400
        annotations:
          summary: "A certificate of Kafka {{ $labels.target }} in {{ $labels.namespace }} expires within a week."
      - alert: PawlCannotCheckKafka
        expr: time() - pawl_kafka_check_timestamp_seconds > 600
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} cannot list the Kafka clusters, so their metrics are stale."
