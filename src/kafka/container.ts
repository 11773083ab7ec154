// Finds Kafka in a pod that may also hold sidecars.
import type { Pod, PodSpec } from '../clients/kube/apis/core-v1.ts';

type Container = PodSpec['containers'][number];

const CONTROLLER = /control|ctrl|quorum|raft/;
const SIDECAR = /export|jmx|metric|proxy|connect|\bui\b|registry|zookeeper|cruise|mirror|bridge/;

/** `name` overrides the guess. */
export function kafkaContainer({ containers }: PodSpec, name?: string): Container | undefined {
  if (name !== undefined) return containers.find((container) => container.name === name);
  const score = (container: Container) =>
    2 * Number(kafkaPorts(container).length > 0) +
    Number(isNamedKafka(container)) -
    2 * Number(SIDECAR.test(container.name));
  return containers.toSorted((a, b) => score(b) - score(a))[0];
}

export function looksLikeKafka({ containers }: PodSpec): boolean {
  return containers.some((container) => {
    const ports = kafkaPorts(container);
    if (SIDECAR.test(`${container.name} ${imageName(container)}`)) return false;
    return (
      ports.some(({ containerPort }) => containerPort % 10_000 === 9092) ||
      (isNamedKafka(container) && (ports.length > 0 || container.ports.length === 0))
    );
  });
}

/** The ports to try, likeliest first. Kafka's usual ones come last, as a pod need not declare any. */
export function candidatePorts(container: Container | undefined): { broker: number[]; controller: number[] } {
  const declared = container ? kafkaPorts(container) : [];
  const numbers = (ports: typeof declared) => ports.map(({ containerPort }) => containerPort);
  const controller = numbers(declared.filter(({ name }) => CONTROLLER.test(name)));
  const broker = numbers(declared).filter((port) => !controller.includes(port));
  return {
    broker: [...new Set([...broker, 9092])].filter((port) => !controller.includes(port)),
    controller: controller.length > 0 ? controller : [9093],
  };
}

/** The names by which the cluster's DNS knows the pod or its Service, as a certificate would hold them. */
export function dnsNames({
  metadata: { name, namespace },
  spec: { hostname = name, subdomain },
  status,
}: Pod): string[] {
  const forms = (stem: string) => [
    `${stem}.${namespace}.svc.cluster.local`,
    `${stem}.${namespace}.svc`,
    `${stem}.${namespace}`,
    stem,
  ];
  return [
    ...(subdomain ? [...forms(`${hostname}.${subdomain}`), ...forms(subdomain)] : []),
    hostname,
    ...(status.podIP ? [status.podIP] : []),
  ];
}

/** Whether a host name that Kafka gives stands for this pod, in whatever cluster domain. */
export function isHostOf(host: string, { metadata: { name, namespace }, status }: Pod): boolean {
  const [first, , third = namespace] = host.split('.');
  return host === status.podIP || (first === name && third === namespace);
}

/** Whether one of Kafka's directories goes with the pod. With none known, whether they are likely to. */
export function losesData({ spec }: Pod, container: Container, directories: readonly string[]): boolean {
  const isOfType = (types: readonly string[]) => (mount?: { name: string }) =>
    types.some((type) => spec.volumes.find(({ name }) => name === mount?.name)?.[type]);
  const [isScratch, isClaim] = [isOfType(['emptyDir', 'ephemeral']), isOfType(['persistentVolumeClaim'])];
  const isGenerated = isOfType(['configMap', 'secret', 'projected', 'downwardAPI']);
  const { volumeMounts } = container;
  const isLasting = (mount?: (typeof volumeMounts)[number]) =>
    mount && !mount.readOnly && !isScratch(mount) && !isGenerated(mount);
  const mountOf = (directory: string) =>
    volumeMounts
      .filter(({ mountPath }) => `${directory}/`.startsWith(mountPath.replace(/\/?$/, '/')))
      .toSorted((a, b) => b.mountPath.length - a.mountPath.length)[0];
  if (directories.length > 0) return !directories.map(mountOf).every(isLasting);
  // Beside a claim, scratch space is usual. A hostPath beside it may be only a time zone or a socket.
  const scratch = volumeMounts.filter(isScratch);
  if (volumeMounts.some(isClaim)) return scratch.some(({ name }) => name.includes('data'));
  return scratch.length > 0 || !volumeMounts.some(isLasting);
}

function kafkaPorts({ ports }: Container): Container['ports'] {
  return ports
    .filter(({ name, protocol }) => protocol === 'TCP' && !/jmx|metric|http|prom|agent/.test(name))
    .filter(
      ({ name, containerPort }) =>
        /kafka|broker|client|plain|intern|replica|sasl|ssl|tls/.test(name) ||
        CONTROLLER.test(name) ||
        /909\d$/.test(String(containerPort)),
    );
}

function isNamedKafka(container: Container): boolean {
  return /kafka/.test(`${container.name} ${imageName(container)}`);
}

function imageName({ image }: Container): string {
  return image.replace(/^.*\//, '').replace(/[:@].*$/, '');
}
