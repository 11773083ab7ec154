const SENSITIVE_NAME =
  /(password|passwd|passphrase|secret|token|credentials?|jaas.config|(secret|private|access|api|account|keystore).?key)$/i;

/** Whether a setting of this name would hold a secret. */
export function isSensitive(name: string, value: string): boolean {
  return SENSITIVE_NAME.test(name) && value !== '' && !/^(true|false)$/.test(value);
}

/** Finds a password in a JAAS line or a URL. */
export function embedsPassword(value: string): boolean {
  return /(password|secret)\s*=\s*["']?[^\s"';&]|:\/\/[^/\s:]+:[^/\s@]+@/i.test(value);
}
