const PLAIN: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection closed',
  UND_ERR_SOCKET: 'connection closed',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'no such host',
  ENETUNREACH: 'no route to the host',
  EHOSTUNREACH: 'no route to the host',
  ETIMEDOUT: 'timed out',
  UND_ERR_CONNECT_TIMEOUT: 'timed out',
  ERR_SSL_WRONG_VERSION_NUMBER: 'it does not speak TLS',
  ERR_SSL_PACKET_LENGTH_TOO_LONG: 'it does not speak TLS',
};

/** The innermost cause in a few words, free of ports and timings so that it reads the same on every try. */
export function describeNetworkError(error: unknown): string {
  if (!Error.isError(error)) return String(error);
  if (error.name === 'TimeoutError') return 'timed out';
  const plain = 'code' in error ? PLAIN[String(error.code)] : undefined;
  return (
    plain ?? (error.cause ? describeNetworkError(error.cause) : (error.message.trim().split('\n')[0] ?? error.name))
  );
}

/** grpc-js's account of a call that found no peer, without its addresses and timings. */
export function describeGrpcOutage(details: string): string {
  const code = Object.keys(PLAIN).find((each) => details.includes(each));
  if (/DEADLINE_EXCEEDED/.test(details)) return 'timed out';
  return tlsFaultIn(details) ?? PLAIN[code ?? ''] ?? details.replace(/^\d+ [A-Z_]+: |\.? Resolution note:.*$/gs, '');
}

/** The cause in grpc-js's account of a connection that failed, if TLS is to blame. */
export function tlsFaultIn(details: string): string | undefined {
  if (/wrong version number|packet length too long/i.test(details)) return PLAIN.ERR_SSL_WRONG_VERSION_NUMBER;
  return /(?<=Last error: ).*(?:certificate|SSL|TLS).*?(?=\. Resolution|$)/im.exec(details)?.[0].slice(0, 200);
}
