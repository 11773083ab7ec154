import { afterAll } from '@jest/globals';
import { describeConfigsV4 } from '@platformatic/kafka';
import { documentsOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { applyUndisturbed, documents, ended, POD, RESTART, subject } from './declared.ts';
import { sweep } from './harness.ts';

const withConfig = (more) => documents({ config: { ...documentsOf(1).kafka.spec.kafka.config, ...more } });

let standing;
let round = 0;
afterAll(() => standing?.remove());

sweep('kafka apply of a change', {
  async prepare(pawl) {
    if (!standing) {
      await applyUndisturbed((standing = await namespaceWithStorage()));
      // Every round then replaces an override, as the first would otherwise not.
      await applyUndisturbed(standing, withConfig({ 'log.retention.ms': '1000000' }));
    }
    const wanted = { 'log.retention.ms': String(1_000_000 + ++round), 'num.partitions': String(1 + round) };
    const file = withConfig(wanted);
    const args = ['kafka', 'apply', '-f', file, '--allow-quorum-loss', '--settle', '0'];
    return subject(pawl, standing, args, async () => {
      const resource = { resourceType: 4, resourceName: '0', configurationKeys: Object.keys(wanted) };
      const { results } = await shopIn(standing, 1).ask(POD, describeConfigsV4.api, [resource], false, false);
      return { taken: results[0].configs.filter(({ name, value }) => wanted[name] === value).length };
    });
  },
  writes: [
    'PUT request leases',
    'POST leases',
    'PUT configmaps',
    'PATCH configmaps',
    'PATCH podsets',
    'PATCH persistentvolumes',
    'PUT configmaps #2',
    'PUT configmaps #3',
    `PATCH pods/${POD} (options)`,
    ...RESTART,
    'DELETE leases',
  ],
  pivot: `DELETE pods/${POD}`,
  renewalsAfter: ['PATCH podsets', `DELETE pods/${POD}`],
  undisturbed: { endState: { deleted: [POD], taken: 2, ...ended } },
});
