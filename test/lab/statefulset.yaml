# Three KRaft nodes that are each broker and controller.
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: kafka }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  replicas: 3
  serviceName: kafka
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: kafka }
  template:
    metadata:
      labels: { app: kafka }
    spec:
      volumes:
        # The lab has no provisioner. Each pod keeps its data in a directory named after it.
        - name: data
          hostPath: { path: /var/lib/kubelet/kafka-data, type: DirectoryOrCreate }
      containers:
        - name: kafka
          image: registry.lab/kafka:4.3.1
          ports:
            - { name: broker, containerPort: 9092 }
            - { name: controller, containerPort: 9093 }
          readinessProbe:
            tcpSocket: { port: broker }
            periodSeconds: 1
          volumeMounts:
            - { name: data, mountPath: /data, subPathExpr: $(POD_NAMESPACE)/$(POD_NAME) }
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
          command: [sh, -ec]
          args:
            - |
              domain=kafka.$POD_NAMESPACE.svc.cluster.local
              # Node ids differ from ordinals, as they do in many charts.
              cat >/tmp/kafka.properties <<END
              process.roles=broker,controller
              node.id=10${POD_NAME#kafka-}
              controller.quorum.voters=100@kafka-0.$domain:9093,101@kafka-1.$domain:9093,102@kafka-2.$domain:9093
              listeners=BROKER://:9092,CONTROLLER://:9093
              advertised.listeners=BROKER://$POD_NAME.$domain:9092
              listener.security.protocol.map=BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT
              inter.broker.listener.name=BROKER
              controller.listener.names=CONTROLLER
              log.dirs=/data/kafka
              min.insync.replicas=2
              # So that only pawl moves leaders back.
              auto.leader.rebalance.enable=false
              END
              test -f /data/kafka/meta.properties ||
                /opt/kafka/bin/kafka-storage.sh format --cluster-id cGF3bC1sYWItY2x1c3Rlcg --config /tmp/kafka.properties
              exec /opt/kafka/bin/kafka-server-start.sh /tmp/kafka.properties
