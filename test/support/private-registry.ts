import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { run, tempDir } from './process.ts';
import { later } from './wait.ts';

/** The lab's registry behind a certificate that nobody trusts, and a basic login if one is given. */
export async function startPrivateRegistry(login = '') {
  const directory = tempDir();
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(directory, name));
  const subject = ['-subj', '/CN=private', '-addext', 'subjectAltName=DNS:registry.lab'];
  await run('openssl', ['req', '-x509', '-nodes', '-newkey', 'ed25519', '-keyout', key, '-out', cert, ...subject]);

  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (incoming, response) => {
    const { method, url: path, headers } = incoming;
    if (login && headers.authorization !== `Basic ${btoa(login)}`) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="private"' }).end();
      return;
    }
    request({ host: 'registry.lab', method, path, headers: { accept: headers.accept ?? '*/*' } }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
      .on('error', () => response.destroy())
      .end();
  });
  await once(server.listen(0, 'registry.lab'), 'listening');
  later(() => {
    server.close();
    server.closeAllConnections();
  });
  return { host: `registry.lab:${server.address().port}`, certificate: readFileSync(cert, 'utf8') };
}
