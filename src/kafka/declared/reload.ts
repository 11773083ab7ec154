// Whether a running broker can take the certificates in its Secret. Only a listener's own can be reloaded: Kafka's
// quorum client keeps the node's certificate and its CAs for as long as the process runs, and would expire unseen.
import { listenerStem } from './names.ts';
import type { Content } from './secrets.ts';
import { canSucceed } from './x509.ts';

/** The certificates that a process shows to a new connection, as PEM. */
export interface Shown {
  readonly node: string;
  /** Those with a certificate of their own. */
  readonly listeners: readonly { readonly name: string; readonly chain: string; readonly isFromFile: boolean }[];
}

export function judgeReload(content: Content, shown: Shown | undefined): 'loaded' | 'reload' | 'restart' {
  if (!shown || shown.node !== content['tls.crt']) return 'restart';
  const wanted = (name: string) => content[`${listenerStem(name)}.crt`];
  const isUnseen = (key: string) => !shown.listeners.some(({ name }) => key.startsWith(`${listenerStem(name)}.`));
  if (Object.keys(content).some((key) => key.startsWith(listenerStem('')) && isUnseen(key))) return 'restart';
  const stale = shown.listeners.filter(({ name, chain }) => chain !== wanted(name));
  if (stale.length === 0) return 'loaded';
  const canReload = stale.every(({ name, chain, isFromFile }) => {
    const next = wanted(name);
    return isFromFile && next !== undefined && canSucceed(next, chain);
  });
  return canReload ? 'reload' : 'restart';
}
