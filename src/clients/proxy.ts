// Chooses a proxy by Go's rules, which kubectl and operator-sdk follow.
import { BlockList, isIP } from 'node:net';

export class ProxyError extends Error {
  readonly nextStep = 'Write it as http://HOST:PORT, with any password percent-encoded';
}

export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const setting = (name: string) => (env[name] || env[name.toLowerCase()] || '').trim();
  const name = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = setting(name);
  const exempt = [
    'localhost',
    '127.0.0.0/8',
    '::1',
    ...setting('NO_PROXY')
      .toLowerCase()
      .split(/[,\s]+/),
  ];
  if (!value || exempt.some((entry) => entry && covers(entry, target))) return undefined;
  return parseProxy(name, value);
}

export function parseProxy(setting: string, value: string): URL {
  // The proxy resolves host names under either name of SOCKS5.
  const proxy = URL.parse(value.includes('://') ? value.replace(/^socks5h:/, 'socks5:') : `http://${value}`);
  if (proxy && /^(https?|socks5):$/.test(proxy.protocol) && !/%(?![0-9a-f]{2})/i.test(proxy.href)) return proxy;
  // The value may hold a password.
  throw new ProxyError(`${setting} is not a proxy's address`);
}

function covers(entry: string, target: URL): boolean {
  const host = target.hostname.replace(/^\[|\]$/g, '');
  const [, pattern = entry, port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (target.port || (target.protocol === 'https:' ? '443' : '80'))) return false;
  if (pattern === '*') return true;
  if (isIP(host)) return isInRange(host, pattern);
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, network = '', bits = width] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > width) return false;
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits), family);
  return subnet.check(address, family);
}
