#!/bin/sh
# Tuned for a quick start on few cores. DNS is cached for a second, as pods change address.
exec java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote \
  -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0 $KAFKA_OPTS -cp '/opt/kafka/libs/*' "$@"
