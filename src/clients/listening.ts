import { connect } from 'node:net';

/** Whether a connection is accepted at once. Nothing is sent. */
export function isListening(host: string, port: number, timeoutMs = 100): Promise<boolean> {
  const socket = connect({ host, port, timeout: timeoutMs });
  return new Promise<boolean>((resolve) => {
    socket
      .on('connect', () => resolve(true))
      .on('error', () => resolve(false))
      .on('timeout', () => resolve(false));
  }).finally(() => socket.destroy());
}
