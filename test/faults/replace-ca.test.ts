import { afterAll } from '@jest/globals';
import { namespaceWithStorage } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { applyUndisturbed, certificatesIn, ended, POD, RESTART, subject, times } from './declared.ts';
import { sweep } from './harness.ts';
import { expectEnd } from './observe.ts';

let standing;
afterAll(() => standing?.remove());

sweep('kafka replace-ca', {
  async prepare(pawl) {
    if (!standing) await applyUndisturbed((standing = await namespaceWithStorage()));
    const args = ['kafka', 'replace-ca', 'shop', '--no-wait-for-clients', '--allow-quorum-loss', '--settle', '0'];
    // A fault that ends in a cancel leaves its replacement unfinished.
    if (await standing.get('secrets', 'shop-cluster-ca-replacement'))
      await expectEnd(installation().start([...args, '-n', standing.name]), {});
    return subject(pawl, standing, args, await certificatesIn(standing));
  },
  writes: [
    'POST leases',
    'POST secrets',
    ...times('PUT secrets', 11),
    ...times('PATCH podsets', 3),
    ...new Set([...RESTART, ...times(`DELETE pods/${POD}`, 3), ...times('POST pods', 3)]),
    'DELETE secrets',
    'DELETE leases',
  ],
  // The second phase is noted and the new key stored, but no certificate is of that key yet.
  pivot: 'PUT secrets #5',
  renewalsAfter: ['POST secrets'],
  undisturbed: {
    endState: {
      objects: 13,
      deleted: [POD, POD, POD],
      showsItsSecret: true,
      changed: ['tls.crt', 'ca.crt'],
      trustedCas: 1,
      ...ended,
    },
  },
});
