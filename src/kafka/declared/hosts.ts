import * as z from 'zod';

const [V4, V6] = [z.ipv4(), z.ipv6()];

export function isIp(host: string): boolean {
  return V4.safeParse(host).success || (host.includes(':') && V6.safeParse(host).success);
}

/** The form of a host that a port may follow. */
export function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}

/** An IPv6 address can be spelled in several ways. */
export function isSameIp(a: string, b: string): boolean {
  const normalise = (ip: string) => URL.parse(`http://${bracketed(ip)}`)?.host ?? ip;
  return normalise(a) === normalise(b);
}
