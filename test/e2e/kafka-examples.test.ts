// Strimzi's example files, which are not in this repository. PAWL_STRIMZI_EXAMPLES names their folder.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { loadAll } from 'js-yaml';
import { fileOf, IMAGE, inventory, namespaceWithStorage } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { later } from '../support/wait.ts';

const root = process.env.PAWL_STRIMZI_EXAMPLES;
const documentsIn = (file) => loadAll(readFileSync(join(root, file), 'utf8')).filter(Boolean);
const has = (file, kind) => new RegExp(`^kind: ${kind}$`, 'm').test(readFileSync(join(root, file), 'utf8'));
const files = root
  ? readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.yaml') && has(file, 'Kafka(Topic|User)?'))
  : [];

const REFUSED = [
  [/auto-rebalancing/, /KafkaRebalance \S+ is no Kafka,/],
  [/keycloak/, 'authorization.type must be simple'],
  [/(connect|bridge|mirror-maker-2)\.yaml$/, /Kafka(Connect|Bridge|MirrorMaker2) \S+ is no Kafka,/],
];
const refusalOf = (file) => REFUSED.find(([pattern]) => pattern.test(file))?.[1];
const {
  refused = [],
  clusters = [],
  entities = [],
} = Object.groupBy(files, (file) => (refusalOf(file) ? 'refused' : has(file, 'Kafka') ? 'clusters' : 'entities'));
/** Two have no cluster beside them. The user has a certificate and ACLs, and the topic has the name of tls-auth's own. */
const clusterOf = (file) =>
  existsSync(join(root, dirname(file), 'kafka.yaml'))
    ? join(dirname(file), 'kafka.yaml')
    : has(file, 'KafkaUser')
      ? 'security/tls-auth/kafka.yaml'
      : 'kafka/kafka-single-node.yaml';

/** The lab cannot pull the image that has the exporters' jars, so that is the one change to a file. */
function forLab(file) {
  const documents = documentsIn(file);
  const { metricsConfig } = documents.find(({ kind }) => kind === 'Kafka').spec.kafka;
  return metricsConfig ? ((metricsConfig.image = 'registry.lab/metrics:1'), fileOf(documents)) : join(root, file);
}

(root ? describe : describe.skip)(
  `Strimzi's examples: ${clusters.length + entities.length} of ${files.length} apply`,
  () => {
    test.each(root ? clusters : ['none'])(
      '%s gives a cluster that takes its topics and users, and applying it again changes nothing',
      async (file) => {
        const namespace = await namespaceWithStorage();
        later(namespace.remove);
        const pawl = installation();
        await pawl.serve();
        const apply = (path, ...flags) => pawl.json(['kafka', 'apply', '-f', path, '-n', namespace.name, ...flags]);
        const path = forLab(file);
        expect((await apply(path, '--image', IMAGE)).failure).toBeUndefined();
        for (const other of entities.filter((each) => clusterOf(each) === file))
          expect(await apply(join(root, other))).toMatchObject({ state: 'SUCCEEDED' });

        const before = await inventory(namespace);
        const { changes, restarted } = (await apply(path, '--image', IMAGE)).result.applyKafka;
        expect([changes, restarted]).toEqual([undefined, undefined]);
        expect(await inventory(namespace)).toEqual(before);
      },
    );

    for (const file of refused)
      test(`${file} is refused`, async () => {
        const { code, stderr } = await installation().run(['kafka', 'apply', '-f', join(root, file)]);
        expect([code, stderr]).toEqual([2, expect.stringMatching(refusalOf(file))]);
      });
  },
);
