// A real Temporal behind a stand-in for a hosted one's gateway, which wants mTLS and an API key and denies the operator service.
import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createCa } from '../support/certificates.ts';
import { offline } from '../support/pawl.ts';
import { tempDir } from '../support/process.ts';
import { temporal } from '../support/temporal.ts';
import { later } from '../support/wait.ts';

const KEY = 's3cret-api-key';
const ignore = () => {};

async function startGateway(address, ca) {
  const upstream = connect(`http://${address}`).on('error', ignore);
  const { cert, key } = await ca.issue('temporal', 'temporal.test');
  const gateway = createSecureServer({ cert, key, ca: ca.cert, requestCert: true, rejectUnauthorized: true });
  gateway.on('stream', (stream, headers) => {
    stream.on('error', ignore);
    const denial =
      headers.authorization === `Bearer ${KEY}` ? headers[':path'].includes('OperatorService') && '7' : '16';
    if (denial)
      return stream.respond({ 'content-type': 'application/grpc', 'grpc-status': denial }, { endStream: true });
    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', ignore);
    let trailers = {};
    call.on('trailers', (sent) => (trailers = sent));
    call.on('response', (sent) => {
      if (stream.destroyed) return;
      const isWhole = 'grpc-status' in sent;
      stream.respond(sent, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close()).pipe(call);
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  later(() => [gateway.close(), upstream.destroy()]);
  return `127.0.0.1:${gateway.address().port}`;
}

test('[extended] a server works through mTLS with an API key, and each thing that is missing is named', async () => {
  const [real, ca] = await Promise.all([offline().serve(), createCa()]);
  const client = await ca.issue('pawl');
  const env = {
    TEMPORAL_ADDRESS: await startGateway(real.temporal, ca),
    TEMPORAL_API_KEY: KEY,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca.cert,
    TEMPORAL_TLS_CLIENT_CERT_PATH: client.certFile,
    TEMPORAL_TLS_CLIENT_KEY_PATH: client.keyFile,
    PAWL_TASK_QUEUE: 'secured',
    PAWL_KEY_FILE: join(tempDir(), 'key'),
  };

  const server = await offline(env).replica(['server', '--listen', '127.0.0.1:0', '--no-leader-election']);
  const { failure } = await offline().json(['cleanup', 'widgets', '--server', server.grpc]);
  expect(failure.message).toContain('Kubernetes API server');
  expect(server.stderr).toContain('"step":"planCleanup"');
  expect(server.stderr).not.toContain(KEY);

  await temporal(real, 'operator', 'namespace', 'create', '-n', 'bare');
  for (const [change, message] of [
    [{ TEMPORAL_API_KEY: `wrong-${KEY}` }, 'refuses these credentials'],
    [{ TEMPORAL_TLS_SERVER_CA_CERT_DATA: '' }, 'TLS to Temporal at'],
    [{ TEMPORAL_TLS_CLIENT_KEY_PATH: '' }, 'needs both'],
    [{ TEMPORAL_TLS_CLIENT_KEY_PATH: ca.keyFile }, 'certificate and key for Temporal cannot be used'],
    [{ TEMPORAL_TLS_CLIENT_CERT_PATH: client.key }, 'the file in TEMPORAL_TLS_CLIENT_CERT_PATH cannot be read'],
    [{ TEMPORAL_TLS: 'maybe' }, 'TEMPORAL_TLS must be true or false'],
    [{ TEMPORAL_NAMESPACE: 'bare' }, 'Create these with the type Keyword: PawlKind'],
  ]) {
    const { stderr } = await offline({ ...env, ...change }).run(['ops', 'list']);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(KEY);
    expect(stderr).not.toContain('PRIVATE KEY');
  }
});

test('[extended] TLS on one side only is named, and so is a Temporal that has stopped', async () => {
  const pawl = offline();
  const real = await pawl.serve();
  const secured = { TEMPORAL_ADDRESS: real.temporal, TEMPORAL_API_KEY: KEY };

  const { stderr } = await offline(secured).run(['ops', 'list']);
  expect(stderr).toContain('fails: it does not speak TLS');
  expect(stderr).not.toContain('Warning');

  const flags = ['server', '--listen', '127.0.0.1:0', '--no-leader-election'];
  const server = await offline({
    ...secured,
    TEMPORAL_TLS: 'false',
    PAWL_KEY_FILE: join(pawl.stateDir, 'key'),
  }).replica(flags);
  expect(server.stderr).toContain('in clear in spite of TEMPORAL_API_KEY');

  // First its owner, which would start it again.
  real.signal('SIGKILL');
  await real.ended;
  process.kill(pawl.temporalPid(), 'SIGKILL');
  expect((await offline().run(['ops', 'list', '--server', server.grpc])).stderr).toMatch(
    /Temporal does not answer: (timed out|connection refused)\. Check/,
  );
});
