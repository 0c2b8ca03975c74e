import { failure } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { isLoopback } from './addresses.js';

/**
 * The proxy for an address, by the rules of Go and so of Docker: loopback never has one, and a name in NO_PROXY covers
 * its subdomains. proxy-from-env differs on both, knows no CIDR ranges, and reads only the process's own environment.
 */
export async function proxyFor(url: URL, env: Environment): Promise<URL | undefined> {
  const setting = (name: string): string | undefined => [env[name], env[name.toLowerCase()]].find(Boolean);
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = setting(variable);
  if (!proxy || isLoopback(url)) return undefined;
  for (const entry of setting('NO_PROXY')
    ?.toLowerCase()
    .split(/[\s,]+/) ?? []) {
    if (entry && (await covers(entry, url))) return undefined;
  }
  const address = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw failure('proxy-invalid', `${variable} is not an http or https URL`, {
    hint: 'Write it as http://host:port, or unset it.',
  });
}

async function covers(entry: string, url: URL): Promise<boolean> {
  if (entry === '*') return true;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) {
    const { BlockList, isIP } = await import('node:net');
    const version = isIP(network);
    if (version === 0 || version !== isIP(host) || Number(bits) > (version === 4 ? 32 : 128)) return false;
    const family = version === 4 ? 'ipv4' : 'ipv6';
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const domain = name.replace(/^\*?\.|^\[|\]$/g, '');
  return host === domain || host.endsWith(`.${domain}`);
}
