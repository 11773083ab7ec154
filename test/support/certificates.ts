import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { run, tempDir } from './process.ts';

async function create(subject, ...options) {
  const [certFile, keyFile] = ['crt', 'key'].map((ending) => join(tempDir(), `tls.${ending}`));
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyFile];
  await run('openssl', ['req', '-x509', '-days', '2', '-subj', subject, ...key, '-out', certFile, ...options]);
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}

/** A CA, which can issue certificates until the present test ends. With `root`, an intermediate one. */
export async function createCa(root) {
  const ca = await (root
    ? create('/CN=test-intermediate', '-CA', root.certFile, '-CAkey', root.keyFile)
    : create('/CN=test-ca'));
  const issue = (name, ...hosts) => {
    const names = hosts.length > 0 ? ['-addext', `subjectAltName=${hosts.map((host) => `DNS:${host}`).join()}`] : [];
    return create(
      `/CN=${name}`,
      '-CA',
      ca.certFile,
      '-CAkey',
      ca.keyFile,
      '-addext',
      'basicConstraints=CA:FALSE',
      ...names,
    );
  };
  return { ...ca, issue };
}

/** What a server shows to a new connection that trusts `ca`. */
export async function certificateAt(host, port, ca) {
  const socket = connect({ host, port, ca, servername: host });
  await once(socket, 'secureConnect');
  const certificate = socket.getPeerX509Certificate();
  socket.destroy();
  return certificate;
}
