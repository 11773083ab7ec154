import { afterAll } from '@jest/globals';
import { namespaceWithStorage } from '../support/declared.ts';
import { applyUndisturbed, certificatesIn, ended, POD, RESTART, subject, times } from './declared.ts';
import { sweep } from './harness.ts';

let standing;
afterAll(() => standing?.remove());

sweep('kafka renew', {
  async prepare(pawl) {
    if (!standing) await applyUndisturbed((standing = await namespaceWithStorage()));
    const args = ['kafka', 'renew', 'shop', '--allow-quorum-loss', '--settle', '0'];
    return subject(pawl, standing, args, await certificatesIn(standing));
  },
  writes: ['POST leases', ...times('PUT secrets', 2), 'PATCH podsets', ...RESTART, 'DELETE leases'],
  pivot: 'PUT secrets #2',
  renewalsAfter: ['PATCH podsets'],
  undisturbed: { endState: { deleted: [POD], showsItsSecret: true, changed: ['tls.crt'], ...ended } },
});
