#!/bin/sh
# Tuned for a quick start on few cores. DNS is cached for a second, as pods change address.
# The class archive holds only for the jars in one order, which Java's own wildcard does not keep.
jars=$(printf '%s:' /opt/kafka/libs/*.jar)
# Log4j is slow to start, so only a caller that configures it gets it.
if [ -n "$KAFKA_LOG4J_OPTS" ]; then logging=log4j; else logging=simple; fi

# As in Kafka's own script, -loggc writes a file, and Java does not start if it cannot.
: "${LOG_DIR:=/opt/kafka/logs}"
if [ "$1" = -name ]; then shift 2; fi
if [ "$1" = -loggc ]; then
  shift
  mkdir -p "$LOG_DIR"
  : "${KAFKA_GC_LOG_OPTS:=-Xlog:gc:file=$LOG_DIR/kafkaServer-gc.log}"
fi

exec java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:SharedArchiveFile=/opt/kafka/classes.jsa \
  -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0 $KAFKA_GC_LOG_OPTS $KAFKA_LOG4J_OPTS $KAFKA_OPTS \
  -cp "$jars$(ls /opt/kafka/libs/$logging/*.jar)${CLASSPATH:+:$CLASSPATH}" "$@"
