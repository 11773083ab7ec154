// TLS, mTLS and the API key for Temporal, from the variables that its SDKs and its CLI read.
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import type { TLSConfig } from '@temporalio/client';
import { messageOf, PawlError } from '../operations/failure.ts';

export interface TemporalSecurity {
  readonly tls?: TLSConfig | false;
  readonly apiKey?: string;
}

/** No error quotes a value, as some are secrets. */
export function readTemporalSecurity(env: Readonly<Record<string, string | undefined>>): TemporalSecurity {
  const pem = (name: string, cliName: string) => {
    const data = env[`TEMPORAL_TLS_${name}_DATA`] || env[`TEMPORAL_TLS_${cliName}_DATA`];
    const variable = [`TEMPORAL_TLS_${name}_PATH`, `TEMPORAL_TLS_${cliName}`].find((each) => env[each]);
    if (data && variable) throw invalid(`${variable} and its _DATA are both set`);
    let content = data ? Buffer.from(data) : undefined;
    try {
      if (variable) content = readFileSync(env[variable] ?? '');
    } catch (error) {
      throw invalid(`the file in ${variable} cannot be read (${(error as NodeJS.ErrnoException).code})`);
    }
    if (content && !content.includes('-----BEGIN'))
      throw invalid(`${variable ?? `TEMPORAL_TLS_${name}_DATA`} holds no PEM`);
    return content;
  };
  const [crt, key, ca] = [pem('CLIENT_CERT', 'CERT'), pem('CLIENT_KEY', 'KEY'), pem('SERVER_CA_CERT', 'CA')];
  const [serverName, apiKey, wish] = [env.TEMPORAL_TLS_SERVER_NAME, env.TEMPORAL_API_KEY?.trim(), env.TEMPORAL_TLS];
  if (!crt !== !key)
    throw invalid('mTLS to Temporal needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH');
  if (wish && !/^(true|false|1|0)$/i.test(wish)) throw invalid('TEMPORAL_TLS must be true or false');
  if (apiKey && !/^[ -~]+$/.test(apiKey)) throw invalid('TEMPORAL_API_KEY must be one line of ASCII');
  try {
    if (crt) createSecureContext({ cert: crt, key });
  } catch (error) {
    throw invalid(`the client certificate and key for Temporal cannot be used: ${messageOf(error)}`);
  }

  const isOn = wish ? /^(true|1)$/i.test(wish) : Boolean(crt ?? ca ?? (serverName || apiKey));
  return {
    apiKey: apiKey || undefined,
    tls: isOn && {
      serverNameOverride: serverName || undefined,
      serverRootCACertificate: ca,
      clientCertPair: crt && key && { crt, key },
    },
  };
}

/** Temporal's own tools allow this too, for a sidecar that adds TLS. */
export function plaintextWarning(env: Readonly<Record<string, string | undefined>>): string | undefined {
  const names = Object.keys(env).filter((name) => /^TEMPORAL_(API_KEY$|TLS_)/.test(name));
  return /^(false|0)$/i.test(env.TEMPORAL_TLS ?? '') && names.length > 0
    ? `TEMPORAL_TLS is off, so everything goes to Temporal in clear in spite of ${names.join(', ')}`
    : undefined;
}

function invalid(message: string): PawlError {
  return new PawlError('INVALID_REQUEST', message, { nextStep: 'Correct that environment variable' });
}
