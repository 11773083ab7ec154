// Temporal's server on PostgreSQL, as the images in docker-compose.yml set them up. test/lab/postgres.sh builds both.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { run, start, tempDir } from './process.ts';
import { later, until } from './wait.ts';

const DB_PORT = '25432';
/** The usual ports may be another test's. */
const PORTS = Object.fromEntries([
  ['FRONTEND_HTTP_PORT', '27243'],
  ...['FRONTEND', 'HISTORY', 'MATCHING', 'WORKER'].flatMap((service, index) => [
    [`${service}_GRPC_PORT`, String(27233 + index)],
    [`${service}_MEMBERSHIP_PORT`, String(26933 + index)],
  ]),
]);

const built = (path) => join(process.env.PAWL_LAB, path);

function composeEnvironment() {
  const text = readFileSync(new URL('../../docker-compose.yml', import.meta.url), 'utf8');
  return load(text.replace(/\$\{\w+:-([^}]*)\}/g, '$1')).services.temporal.environment;
}

/** PostgreSQL refuses to run as root, so it runs under another id in a user namespace. */
const unprivileged = (program, ...args) => ['unshare', ['--map-user=1000', built(`postgres/bin/${program}`), ...args]];

async function startDatabase({ POSTGRES_USER: user, POSTGRES_PWD: password }) {
  const home = tempDir();
  const [data, passwordFile] = [join(home, 'data'), join(home, 'password')];
  writeFileSync(passwordFile, password);
  await run(...unprivileged('initdb', '-D', data, '-U', user, '--pwfile', passwordFile, '--auth=scram-sha-256'));
  let server;
  const database = {
    async start() {
      server = start(...unprivileged('postgres', '-D', data, '-h', '127.0.0.1', '-p', DB_PORT, '-k', home));
      await server.says(/ready to accept connections/);
    },
    /** SIGINT is how Docker stops it. SIGQUIT is a crash, after which it must recover from its log. */
    async stop(signal) {
      server.signal(signal);
      await server.ended;
    },
  };
  await database.start();
  later(() => database.stop('SIGQUIT'));
  return database;
}

async function createSchemas({ DB, POSTGRES_USER, POSTGRES_PWD }) {
  const login = ['--plugin', DB, '--ep', '127.0.0.1', '-p', DB_PORT, '-u', POSTGRES_USER, '--pw', POSTGRES_PWD];
  for (const [name, schema] of Object.entries({ temporal: 'temporal', temporal_visibility: 'visibility' })) {
    const sql = (...args) => run(built('temporal/bin/sql'), [...login, '--db', name, ...args]);
    await sql('create');
    await sql('setup-schema', '-v', '0.0');
    await sql('update-schema', '-d', built(`temporal/schema/${schema}/versioned`));
  }
}

export async function startTemporalOnPostgres() {
  const settings = composeEnvironment();
  const database = await startDatabase(settings);
  await createSchemas(settings);
  const DYNAMIC_CONFIG_FILE_PATH = join(tempDir(), 'dynamic.yaml');
  writeFileSync(DYNAMIC_CONFIG_FILE_PATH, '');
  const env = { ...settings, ...PORTS, DB_PORT, POSTGRES_SEEDS: '127.0.0.1', DYNAMIC_CONFIG_FILE_PATH };
  const server = start(built('temporal/bin/server'), ['--root', built('temporal'), '--env', 'docker', 'start'], {
    env,
  });

  const address = `127.0.0.1:${PORTS.FRONTEND_GRPC_PORT}`;
  const operator = (...args) => run('temporal', ['operator', ...args, '--address', address]);
  await until(
    () => `Temporal in:\n${server.stderr}${server.stdout.slice(-2000)}`,
    async () => (await operator('cluster', 'health')).includes('SERVING'),
    { intervalMs: 1000 },
  );
  await operator('namespace', 'create', '--namespace', 'default', '--retention', settings.DEFAULT_NAMESPACE_RETENTION);
  return { address, database, server };
}
