// Connecting to every node is most of a short step's time, so an operation's next step takes over its last one's connections.
import { Session } from '../../clients/kafka/session.ts';
import type { Step } from '../step.ts';

const KEEP_MS = 2000;
const spare = new Map<string, { session: Session; expiry: NodeJS.Timeout }>();

/** For this caller alone, until it gives it back. */
export function takeSession({ kube, operation: { id, namespace } }: Step): Session {
  const { session = new Session(kube, namespace), expiry } = spare.get(id) ?? {};
  clearTimeout(expiry);
  spare.delete(id);
  return session;
}

export function giveBack({ operation: { id } }: Step, session: Session): void {
  const kept = spare.get(id);
  if (kept) return kept.session.absorb(session);
  session.forgetFailures();
  const close = () => {
    spare.delete(id);
    session.close();
  };
  spare.set(id, { session, expiry: setTimeout(close, KEEP_MS).unref() });
}
