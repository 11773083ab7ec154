// A roller that keeps its place only in memory, to show that the harness can fail. Usage: KUBECONFIG NAMESPACE
import { readFileSync } from 'node:fs';
import { until } from '../support/wait.ts';

const [kubeconfig, namespace] = process.argv.slice(2);
const pods = `${JSON.parse(readFileSync(kubeconfig, 'utf8')).clusters[0].cluster.server}/api/v1/namespaces/${namespace}/pods`;
const get = async (name) => (await fetch(`${pods}/${name}`)).json();

for (const name of ['kafka-0', 'kafka-1', 'kafka-2']) {
  const { metadata } = await until(name, async () => {
    const pod = await get(name);
    return pod.status.containerStatuses[0].ready && !pod.metadata.deletionTimestamp && pod;
  });
  await fetch(`${pods}/${name}`, { method: 'DELETE' });
  await until(`a new ${name}`, async () => {
    const pod = await get(name);
    return pod.metadata.uid !== metadata.uid && pod.status.containerStatuses[0].ready;
  });
}
