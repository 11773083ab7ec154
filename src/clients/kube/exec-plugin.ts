// Runs a client-go credential plugin. Its arguments and all that it prints may be secret, so no error quotes them.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { load } from 'js-yaml';
import * as z from 'zod';
import { decodeText } from '../text.ts';
import { bearer, type Credential, CredentialError, readPem } from './credential.ts';
import type { Cluster, Exec } from './kubeconfig-file.ts';

const ExecCredential = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});
const MAX_OUTPUT_BYTES = 1 << 20;
/** A person who logs in through a browser needs longer than a program. */
const INTERACTIVE_TIME_FACTOR = 5;

/** What `provideClusterInfo` tells a plugin. */
export function clusterInfo(cluster: Cluster): object {
  const ca = readPem(cluster, 'certificate-authority');
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'] || undefined,
    'disable-compression': cluster['disable-compression'] || undefined,
    config: cluster.extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

export async function runExecPlugin(exec: Exec, cluster: object | undefined, timeoutMs: number): Promise<Credential> {
  const interactive = exec.interactiveMode !== 'Never' && Boolean(process.stdin.isTTY);
  if (exec.interactiveMode === 'Always' && !interactive) throw failure(exec, 'needs a terminal as standard input');
  const info = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive, cluster } };
  const env = {
    ...process.env,
    ...Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify(info),
  };

  let child: ChildProcess;
  try {
    child = spawn(exec.command, exec.args, { env, stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'] });
    await once(child, 'spawn');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const hint = exec.installHint.trim().replace(/\s+/g, ' ').replace(/\.$/, '');
    throw failure(exec, code === 'ENOENT' ? `is not installed${hint && `. ${hint}`}` : `cannot be run (${code})`);
  }
  return credentialIn(exec, await outputOf(exec, child, interactive ? timeoutMs * INTERACTIVE_TIME_FACTOR : timeoutMs));
}

/** Returns only once the plugin is gone, so that the next run never overlaps it. */
async function outputOf(exec: Exec, child: ChildProcess, timeoutMs: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  let stopped: CredentialError | undefined;
  const kill = () => void child.kill('SIGKILL');
  const stop = (reason: CredentialError) => {
    stopped ??= reason;
    kill();
    // A process that the plugin started may keep the pipe open.
    child.stdout?.destroy();
  };
  child.stdout?.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) stop(failure(exec, 'printed far more than a credential'));
  });
  const timer = setTimeout(() => stop(failure(exec, `did not finish within ${timeoutMs / 1000} s`, true)), timeoutMs);
  process.on('exit', kill);
  await once(child, 'close').finally(() => {
    clearTimeout(timer);
    process.off('exit', kill);
  });

  if (stopped) throw stopped;
  if (child.signalCode) throw failure(exec, `was ended by ${child.signalCode}`);
  if (child.exitCode !== 0)
    throw failure(exec, `failed with exit code ${child.exitCode}; what it said is on the worker's stderr`);
  return Buffer.concat(chunks);
}

function credentialIn(exec: Exec, output: Buffer): Credential {
  let status: z.output<typeof ExecCredential>['status'];
  try {
    // client-go takes YAML here as well as JSON.
    ({ status } = ExecCredential.parse(load(decodeText(output), { json: true })));
  } catch {
    throw failure(exec, 'printed no ExecCredential');
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
  if (!cert !== !key) throw failure(exec, 'gave only one of a certificate and its key');
  if (!token && !cert) throw failure(exec, 'gave neither a token nor a certificate with its key');
  return {
    authorization: token ? bearer(token) : undefined,
    cert: cert || undefined,
    key: key || undefined,
    expiresAtMs: expirationTimestamp ? Date.parse(expirationTimestamp) : undefined,
  };
}

function failure({ command }: Exec, what: string, isTransient = false): CredentialError {
  return new CredentialError(`the exec plugin ${command} ${what}`, { isTransient });
}
