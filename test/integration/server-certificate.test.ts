import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync } from 'node:fs';
import { connect as connectTls } from 'node:tls';
import { expect, test } from '@jest/globals';
import { connect } from '../../src/index.ts';
import { createCa } from '../support/certificates.ts';
import { offline } from '../support/pawl.ts';
import { later } from '../support/wait.ts';

test('a server takes a renewed certificate while it runs, and keeps the last one while its files do not match', async () => {
  const ca = await createCa();
  const [first, second] = await Promise.all([ca.issue('first', 'localhost'), ca.issue('second', 'localhost')]);
  const server = await offline().serve([
    '--no-leader-election',
    '--tls-cert',
    first.certFile,
    '--tls-key',
    first.keyFile,
  ]);
  const port = Number(server.grpc.split(':')[1]);
  const client = connect(`localhost:${port}`, { ca: ca.cert });
  later(() => client.close());
  const expectToShow = async ({ cert }) => {
    const socket = connectTls({ host: '127.0.0.1', port, ca: ca.cert, servername: 'localhost', ALPNProtocols: ['h2'] });
    await once(socket, 'secureConnect');
    expect(socket.getPeerX509Certificate().fingerprint256).toBe(new X509Certificate(cert).fingerprint256);
    socket.destroy();
    expect((await client.listOperations({})).operations).toEqual([]);
  };
  await expectToShow(first);

  copyFileSync(second.certFile, first.certFile);
  await server.says(/cannot be used.*The last ones stay in use/);
  await expectToShow(first);

  copyFileSync(second.keyFile, first.keyFile);
  await server.says(/loaded the server's new certificate/);
  await expectToShow(second);
});
