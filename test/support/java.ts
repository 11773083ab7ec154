// Kafka's own Java client, set up from the Secrets that pawl wrote and nothing else.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { secretText } from './declared.ts';
import { start, tempDir } from './process.ts';

export function startJava(...args) {
  const [lab, libs] = [process.env.PAWL_LAB, `${process.env.PAWL_LAB}/kafka/4.3.1/opt/kafka/libs`];
  const tuning = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-Dsun.net.inetaddr.ttl=1'];
  return start(`${lab}/kafka/root/opt/java/bin/java`, [
    ...tuning,
    '-cp',
    `${lab}/clients:${lab}/tools/*:${libs}/*`,
    ...args,
  ]);
}

/**
 * An application that has the user's Secret as it is now. With `usesPem` it takes user.crt and user.key, and otherwise
 * user.p12. `run` gives one line for each action of test/lab/clients/Application.java.
 */
export async function applicationOf(namespace, user, address, { tls = true, usesPem = false } = {}) {
  const [directory, { data }] = [tempDir(), await namespace.get('secrets', user)];
  const text = (key) => Buffer.from(data[key], 'base64').toString();
  const file = (name, content) => (writeFileSync(join(directory, name), content), join(directory, name));
  const properties = {
    'bootstrap.servers': address,
    'security.protocol': `${data.password ? 'SASL_' : ''}${tls ? 'SSL' : 'PLAINTEXT'}`,
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.certificates': await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt'),
    ...(data.password
      ? { 'sasl.mechanism': 'SCRAM-SHA-512', 'sasl.jaas.config': text('sasl.jaas.config') }
      : usesPem
        ? {
            'ssl.keystore.type': 'PEM',
            'ssl.keystore.certificate.chain': text('user.crt'),
            'ssl.keystore.key': text('user.key'),
          }
        : {
            'ssl.keystore.type': 'PKCS12',
            'ssl.keystore.location': file('user.p12', Buffer.from(data['user.p12'], 'base64')),
            'ssl.keystore.password': text('user.password'),
          }),
  };
  const escape = (value) => value.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
  const path = file(
    'client.properties',
    Object.entries(properties)
      .map(([name, value]) => `${name}=${escape(value)}\n`)
      .join(''),
  );
  const begin = (...actions) => startJava('Application', path, ...actions);
  return { start: begin, run: async (...actions) => (await begin(...actions).ended).stdout.trim().split('\n') };
}
