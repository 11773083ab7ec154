#!/bin/sh
# Tuned for a quick start on few cores. DNS is cached for a second, as pods change address.
# The class archive holds only for the jars in one order, which Java's own wildcard does not keep.
jars=$(printf '%s:' /opt/kafka/libs/*.jar)
exec java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:SharedArchiveFile=/opt/kafka/classes.jsa \
  -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0 $KAFKA_OPTS -cp "${jars%:}" "$@"
