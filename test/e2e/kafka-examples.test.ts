// Strimzi's example files, which are not in this repository. PAWL_STRIMZI_EXAMPLES names their folder.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { Producer, stringSerializers } from '@platformatic/kafka';
import { IMAGE, inventory, namespaceWithStorage } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { later, until } from '../support/wait.ts';

const root = process.env.PAWL_STRIMZI_EXAMPLES;

(root ? describe : describe.skip)("Strimzi's examples", () => {
  test.each(root ? readdirSync(root) : ['none'])(
    '%s gives a working cluster, and applying it again changes nothing',
    async (file) => {
      const namespace = await namespaceWithStorage();
      later(namespace.remove);
      const pawl = installation();
      const apply = ['kafka', 'apply', '-f', join(root, file), '-n', namespace.name, '--image', IMAGE];
      const { bootstrap } = (await pawl.json(apply)).result.applyKafka;

      const producer = new Producer({
        clientId: 'test',
        bootstrapBrokers: [bootstrap[0]],
        serializers: stringSerializers,
        autocreateTopics: true,
      });
      later(() => producer.close());
      const { offsets } = await until('a write', () =>
        producer.send({ messages: [{ topic: 'hello', value: 'world' }], acks: -1 }),
      );
      expect(offsets).toHaveLength(1);

      const before = await inventory(namespace);
      expect((await pawl.run(apply)).stdout).toContain('Changed no object\nRestarted no pod\n');
      expect(await inventory(namespace)).toEqual(before);
    },
  );
});
