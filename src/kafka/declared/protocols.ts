// How a node's listeners meet clients. A container that restarts in place reads the newest ConfigMap, which may be that
// of an apply that was then taken back, so its pod's revision does not tell.
import type { Option } from '../../clients/kafka/answers.ts';
import { hashOf } from './hash.ts';
import type { Options } from './options.ts';

const MAP = 'listener.security.protocol.map';
const CLIENT_AUTH = /^listener\.name\.[^.]+\.ssl\.client\.auth$/;

/** The values of client authentication are left out, as one may be a placeholder. This is a stored format. */
export function protocolsMarkOf(properties: Readonly<Partial<Options>>): string {
  const mutual = Object.keys(properties).filter((name) => CLIENT_AUTH.test(name));
  return hashOf([properties[MAP], mutual.sort()]);
}

export function protocolsMarkIn(settings: ReadonlyMap<string, Option>): string {
  return protocolsMarkOf(Object.fromEntries([...settings].map(([name, { sources }]) => [name, sources.file])));
}
