#!/usr/bin/env bash
# Builds the lab's programs and image layers under $PAWL_LAB. A part is built again when its recipe changes.
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
. "$here/../../scripts/lib.sh"

# part NAME INPUT...: runs build_NAME in an empty $PAWL_LAB/NAME.
part() {
  local name=$1 dir=$PAWL_LAB/$1 recipe; shift
  recipe=$({ declare -f "build_$name"; cat "$@" </dev/null; } | cksum)
  [ "$(cat "$dir/.recipe" 2>/dev/null)" = "$recipe" ] && return
  say "building the lab's $name"
  rm -rf "$dir"
  mkdir -p "$dir"
  (cd "$dir"; "build_$name")
  echo "$recipe" >"$dir/.recipe"
}

# go_in MODULE ARGUMENT...: runs Go in one of the lab's modules, from conda-forge if the machine's is too old.
go_in() (
  cd "$here/$1"; shift
  if go list -m >/dev/null 2>&1; then exec go "$@"; fi
  conda_env "$PAWL_LAB/go" 'go-nocgo>=1.26.3'
  exec "$PAWL_LAB/go/bin/go" "$@"
)

# go_tools MODULE: builds the tools that the module's go.mod pins into ./bin. This takes minutes.
go_tools() {
  GOBIN=$PWD/bin CGO_ENABLED=0 quietly go_in "$1" install -ldflags='-s -w' -tags json1,containers_image_openpgp tool
}

build_olm() {
  go_tools olm
  cp -r --no-preserve=mode \
    "$(go_in olm list -m -f '{{.Dir}}' github.com/operator-framework/operator-lifecycle-manager)/deploy/chart/crds" .
}

build_sdk() { go_tools sdk; }

build_webhook() { CGO_ENABLED=0 quietly go_in olm build -o "$PWD/bin/webhook" "$here/webhook/main.go"; }

build_shell() {
  mkdir -p root/{bin,etc,tmp}
  chmod 1777 root/tmp
  cp /bin/busybox root/bin/
  /bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox root/bin/{}
}

# Kafka's jars on a Java runtime, with the few host libraries that the runtime links against.
build_kafka() {
  debian maven default-jdk-headless
  local jlink library
  jlink=$(for candidate in /usr/lib/jvm/*/bin/jlink; do echo "$("$candidate" --version) $candidate"; done |
    sort -V | tail -n 1 | cut -d' ' -f2)
  quietly "$jlink" --strip-debug --no-man-pages --no-header-files --output root/opt/java --add-modules \
    java.se,jdk.crypto.ec,jdk.httpserver,jdk.management,jdk.naming.dns,jdk.net,jdk.security.auth,jdk.security.jgss,jdk.unsupported,jdk.zipfs
  for library in $(ldd root/opt/java/{bin/java,lib/server/libjvm.so,lib/lib{java,net,nio,zip}.so} | grep -oE '\s/(usr/)?lib\S+' | sort -u); do
    install -D "$library" "root$library"
  done
  local release home
  for release in 4.3.1 3.9.1; do
    home=$PWD/$release/opt/kafka
    quietly mvn --batch-mode --file "$here/kafka/pom.xml" --activate-profiles $release dependency:copy-dependencies \
      -DoutputDirectory="$home/libs" -DmarkersDirectory="$PWD/markers"
    mkdir "$home"/libs/{simple,log4j}
    mv "$home"/libs/slf4j-simple-*.jar "$home/libs/simple"
    find "$home/libs" -maxdepth 1 \( -name 'log4j-slf4j-*' -o -name 'slf4j-reload4j-*' \) -exec mv -t "$home/libs/log4j" {} +
    install -D -t "$home/bin" "$here"/kafka/*.sh
  done
  quietly root/opt/java/bin/java -Xshare:dump
  quietly unshare --net --mount --pid --fork --kill-child --mount-proc "$here/kafka/archive/make" "${jlink%/*}/java"
  # As in apache/kafka, the user has a name and not a number, and only it can write under /opt/kafka.
  mkdir -p root/etc
  echo 'appuser:x:1000:1000::/home/appuser:/bin/sh' >root/etc/passwd
  rm -rf 4.3.1/opt/kafka/logs
  chown -R 1000:1000 {4.3.1,3.9.1}/opt/kafka
}

# The jars of both metrics exporters, where Strimzi's image has them.
build_metrics() {
  local artifact
  jar() { quietly mvn --batch-mode dependency:copy -Dartifact="$1" -DoutputDirectory="$PWD/opt/$2"; }
  jar io.prometheus.jmx:jmx_prometheus_javaagent:1.0.1 prometheus-jmx-exporter
  for artifact in io.strimzi:{server,client}-metrics-reporter:0.4.0 \
    io.prometheus:prometheus-metrics-{config,core,model,exporter-{common,httpserver},exposition-{formats,textformats},instrumentation-jvm,tracer-{common,initializer,otel,otel-agent}}:1.3.6; do
    jar "$artifact" kafka/libs
  done
}

# Kafka's own tools, as a baseline for the benchmarks.
build_tools() { quietly mvn --batch-mode dependency:copy -Dartifact=org.apache.kafka:kafka-tools:4.3.1 -DoutputDirectory="$PWD"; }

# Programs that use Kafka's own Java clients, as an application would.
build_clients() { quietly javac -nowarn -cp "$PAWL_LAB/kafka/4.3.1/opt/kafka/libs/*" -d . "$here"/clients/*.java; }

debian containerd runc containernetworking-plugins iptables iproute2 conntrack busybox-static docker-registry openssl procps
conda_env "$PAWL_LAB/env" kubernetes-server=1.34 kubernetes-client=1.34 etcd coredns crane grpcurl
part olm "$here"/olm/go.{mod,sum}
part sdk "$here"/sdk/go.{mod,sum}
part webhook "$here"/webhook/main.go
part shell
part kafka "$here"/kafka/{*.*,archive/*}
part metrics
part tools
part clients "$here"/clients/*.java
