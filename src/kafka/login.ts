// The login that Bitnami's chart gives its brokers, read from a pod. It is only suggested: a request must name each
// Secret that pawl reads, so that its caller's rights can be checked.
import type { Pod } from '../clients/kube/apis/core-v1.ts';

const VARIABLE = 'KAFKA_INTER_BROKER';

export function suggestedLogin({ spec }: Pod): { mechanism: string; username: string; secret: string } | undefined {
  for (const { env, volumeMounts } of [...spec.initContainers, ...spec.containers]) {
    const variable = (name: string) => env.find((each) => each.name === name);
    const username = variable(`${VARIABLE}_USER`)?.value;
    const reference = variable(`${VARIABLE}_PASSWORD`)?.valueFrom?.secretKeyRef;
    const [, directory, key] = /^(.*)\/([^/]+)$/.exec(variable(`${VARIABLE}_PASSWORD_FILE`)?.value ?? '') ?? [];
    const mount = volumeMounts.find(({ mountPath }) => mountPath.replace(/\/$/, '') === directory);
    const volume = spec.volumes.find(({ name }) => name === mount?.name);
    const mounted = volume?.secret?.secretName ?? volume?.projected?.sources[0]?.secret?.name;
    const secret = reference ? `${reference.name}:${reference.key}` : mounted && `${mounted}:${key}`;
    const mechanism = variable('KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL')?.value ?? 'PLAIN';
    if (username && secret && /^[\w.@-]+$/.test(username + mechanism)) return { mechanism, username, secret };
  }
  return undefined;
}
