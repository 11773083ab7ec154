import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import * as z from 'zod';
import { parseReference } from '../clients/registry/reference.ts';
import { parseInput } from '../operations/request.ts';
import { plaintextWarning, readTemporalSecurity } from './temporal-security.ts';

const Environment = z.object({
  TEMPORAL_ADDRESS: z
    .string()
    .regex(/^[^/\s]+:\d+$/, 'must be HOST:PORT')
    .refine((address) => !(Number(address.replace(/.*:/, '')) > 65_535), 'must have a port up to 65535')
    .default('127.0.0.1:7233'),
  TEMPORAL_NAMESPACE: z.string().default('default'),
  PAWL_TASK_QUEUE: z.string().default('pawl'),
  PAWL_TEMPORAL_BIN: z.string().default('temporal'),
  PAWL_KEY_FILE: z.string().optional(),
  PAWL_REPLACE_KEY: z.string().optional(),
  PAWL_STATE_DIR: z.string().optional(),
  XDG_STATE_HOME: z.string().optional(),
  PAWL_OPM_IMAGE: z.string().refine(parseReference, 'must be an image reference').optional(),
  PAWL_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error'], 'must be debug, info, warn or error').default('info'),
});

export type Config = ReturnType<typeof readConfig>;

/** An empty variable counts as unset. */
export function readConfig() {
  const set = Object.fromEntries(Object.entries(process.env).filter(([, value]) => value));
  const env = parseInput(Environment, set, { field: (name) => name, help: 'Correct that environment variable' });
  const stateHome =
    env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME) ? env.XDG_STATE_HOME : join(homedir(), '.local', 'state');
  return {
    temporal: {
      address: env.TEMPORAL_ADDRESS,
      namespace: env.TEMPORAL_NAMESPACE,
      security: () => readTemporalSecurity(set),
    },
    temporalWarning: plaintextWarning(set),
    namesTemporal: 'TEMPORAL_ADDRESS' in set,
    taskQueue: env.PAWL_TASK_QUEUE,
    temporalBin: env.PAWL_TEMPORAL_BIN,
    stateDir: resolve(env.PAWL_STATE_DIR ?? join(stateHome, 'pawl')),
    keyFile: env.PAWL_KEY_FILE,
    replacedKey: env.PAWL_REPLACE_KEY,
    opmImage: env.PAWL_OPM_IMAGE,
    logLevel: env.PAWL_LOG_LEVEL,
  };
}
