import type { User } from './kubeconfig-file.ts';

/** Each value needs a header line of its own: the API server would read "a, b" as one group. */
export function impersonationHeaders(user: User): Record<string, string[]> {
  if (!user.as) return {};
  const extra = Object.entries(user['as-user-extra']).map(
    ([key, values]) => [`impersonate-extra-${encodeURIComponent(key).replace(/[()]/g, escape)}`, values] as const,
  );
  const headers = [
    ['impersonate-user', [user.as]],
    ['impersonate-uid', user['as-uid'] ? [user['as-uid']] : []],
    ['impersonate-group', user['as-groups']],
    ...extra,
  ] as const;
  // Node writes headers in Latin-1, and the API server reads them as UTF-8.
  const asBytes = (value: string) => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    headers.filter(([, values]) => values.length > 0).map(([name, values]) => [name, values.map(asBytes)]),
  );
}

function escape(character: string): string {
  return `%${character.charCodeAt(0).toString(16)}`;
}
