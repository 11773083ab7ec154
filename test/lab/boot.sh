#!/usr/bin/env bash
# Pid 1 of the lab. Its network has one bridge and no way out, so nothing in it needs real credentials.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
run=$PAWL_LAB/run
cd "$run"
export PATH=$PAWL_LAB/env/bin:$PAWL_LAB/olm/bin:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$run/kubeconfig SSL_CERT_FILE=$run/registry.crt
# Cores are scarcer than memory here.
export GOGC=300
# With CI set, OLM panics on objects that lack its label.
unset CI HTTP_PROXY HTTPS_PROXY http_proxy https_proxy

# service NAME COMMAND...: keeps a program running. OLM exits on purpose after its first pass.
service() {
  local name=$1; shift
  while :; do "$@" || true; sleep 1; done >>"$name.log" 2>&1 &
}
await() { until "$@" >/dev/null 2>&1; do sleep 0.3; done; }
# cover PATH TEXT: replaces a file's content for the lab alone.
cover() { local copy; copy=$(mktemp -p "$run" cover.XXXX); printf '%b\n' "$2" >"$copy"; chmod 644 "$copy"; mount --bind "$copy" "$1"; }

isolate() {
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  for dir in /var/lib/{kubelet,cni} /var/log/{pods,containers}; do
    mkdir -p "$dir" "$run/host$dir"
    mount --bind "$run/host$dir" "$dir"
  done
  # Kubernetes does not apply fsGroup to a hostPath, and the StatefulSets' brokers do not run as root.
  mkdir -m 777 /var/lib/kubelet/kafka-data
  # The kubelet insists on these values. It gets copies, so that the host keeps its own.
  for setting in vm/{overcommit_memory=1,panic_on_oom=0} kernel/{panic=10,panic_on_oops=1} \
    kernel/keys/{root_maxkeys=1000000,root_maxbytes=25000000}; do
    if [ -e "/proc/sys/${setting%=*}" ]; then cover "/proc/sys/${setting%=*}" "${setting#*=}"; fi
  done
  hostname lab
  ip link set lo up
  ip link add cni0 up type bridge
  ip address add 10.244.0.1/24 dev cni0
  ip route add 10.96.0.0/16 dev cni0
  cover /etc/hosts '127.0.0.1 localhost\n10.244.0.1 lab registry.lab'
  cover /etc/resolv.conf 'nameserver 10.244.0.1\nsearch svc.cluster.local cluster.local\noptions ndots:5'
}

configure() {
  mkdir cni
  for file in "$here"/config/*; do sed "s|@RUN@|$run|g" "$file" >"${file##*/}"; done
  mv bridge.conflist cni/
  echo 'lab-admin,admin,admin,system:masters' >tokens.csv
  openssl genrsa -out accounts.key 2048
  openssl req -x509 -nodes -days 365 -newkey rsa:2048 -keyout registry.key -out registry.crt \
    -subj /CN=registry.lab -addext subjectAltName=DNS:registry.lab
}

kubernetes() {
  service etcd etcd --data-dir etcd --unsafe-no-fsync
  service containerd containerd --config containerd.toml
  # This etcd predates streaming lists.
  service apiserver kube-apiserver --feature-gates WatchList=false --etcd-servers http://127.0.0.1:2379 \
    --cert-dir certs --advertise-address 10.244.0.1 --service-cluster-ip-range 10.96.0.0/16 \
    --token-auth-file tokens.csv --authorization-mode RBAC --kubelet-preferred-address-types InternalIP \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://kubernetes.default.svc
  await kubectl get --raw /readyz
  service controllers kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt
  # The scheduler can miss a volume that appears while it tries a pod, and by default looks again only after 5 minutes.
  service scheduler kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --pod-max-in-unschedulable-pods-duration 5s
  service kubelet kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip 10.244.0.1
  service proxy kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  service dns coredns -conf Corefile
}

# image NAME 'TAR-ARGUMENTS' CRANE-FLAG...: pushes the shell layer plus those files.
image() {
  local ref=registry.lab/$1 files=$2; shift 2
  tar -cf layer.tar -C "$PAWL_LAB/shell/root" . $files
  crane append --oci-empty-base --new_layer layer.tar --new_tag "$ref"
  crane mutate --set-platform "linux/$(dpkg --print-architecture)" --env PATH=/bin:/opt/java/bin "$@" "$ref"
  rm layer.tar
}

images() {
  service registry docker-registry serve registry.yaml
  await crane catalog registry.lab
  image busybox:1 '' --user 1001 --cmd sleep,2147483647
  # operator-sdk fails on an index image that lacks the directory in its label.
  mkdir -p configs bin
  # OLM probes the catalogs that it runs with this program.
  printf '#!/bin/sh\nnetstat -ltn | grep -q :50051\n' >bin/grpc_health_probe
  chmod +x bin/grpc_health_probe
  image opm:latest "-C $PAWL_LAB/olm bin/opm -C $PWD configs bin/grpc_health_probe" --user 1001 --entrypoint /bin/opm \
    --label operators.operatorframework.io.index.configs.v1=/configs
  image olm-util:1 "-C $PAWL_LAB/olm bin/cpb bin/copy-content" --user 1001
  image webhook:1 "-C $PAWL_LAB/webhook bin/webhook" --user 1001
  image metrics:1 "-C $PAWL_LAB/metrics ./opt" --user 1001
  for release in 4.3.1 3.9.1; do
    image kafka:$release "-C $PAWL_LAB/kafka/root . -C $PAWL_LAB/kafka/$release ./opt/kafka" --user appuser
  done
}

# operator-sdk's upgrade always unpacks its catalog with this image. Any with a shell and gzip will do.
decompression_image() {
  await ctr --namespace k8s.io images pull registry.lab/busybox:1
  ctr --namespace k8s.io images tag registry.lab/busybox:1 registry.access.redhat.com/ubi9/ubi:9.8
}

operator_lifecycle_manager() {
  kubectl create namespace olm
  kubectl create --filename "$PAWL_LAB/olm/crds"
  # OLM dies if it starts before its CRDs are established.
  await kubectl wait crd --all --for condition=Established
  service olm olm --namespace olm --writeStatusName ''
  service catalog catalog --namespace olm --writeStatusName '' --set-workload-user-id=true \
    --opmImage registry.lab/opm:latest --util-image registry.lab/olm-util:1
}

isolate
configure
images
kubernetes
decompression_image
operator_lifecycle_manager
await kubectl wait node/lab --for condition=Ready
await kubectl get serviceaccount default
touch ready
wait
