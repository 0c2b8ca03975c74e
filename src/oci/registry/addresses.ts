import { failure } from '../../base/errors.js';

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\]|\[::ffff:7f[0-9a-f]{2}:[0-9a-f]+\])$/.test(hostname);
}

function isLinkLocal({ hostname }: URL): boolean {
  return /^(169\.254(\.\d+){2}|0\.0\.0\.0|\[::\]|\[(fe[89ab][0-9a-f]|::ffff:a9fe):.*)$/.test(hostname);
}

/** The clouds' own services that are not link-local: AWS and Google on IPv6, Alibaba, Azure, Oracle, and Google's name. */
const CLOUD_SERVICES = [
  /^\[(fd00:ec2:.*|fd20:ce::254|fd00:c1::a9fe:a9fe)\]$/,
  /^(100\.100\.100\.200|168\.63\.129\.16|192\.0\.0\.192)$/,
  /^\[::ffff:(6464:64c8|a83f:8110|c000:c0)\]$/,
  /^metadata\.(google\.internal|goog)\.?$/,
];

function isMachineService(url: URL): boolean {
  return isLinkLocal(url) || CLOUD_SERVICES.some((pattern) => pattern.test(url.hostname));
}

/** Resolves an address that a registry handed out: a redirect, an upload location, a next page or a token service. */
export function resolveAddress(address: string, base: URL, registry: URL): URL {
  const refuse = (what: string): Error =>
    failure('registry-protocol', `${registry.host} redirected the request to ${what}`, {
      hint: "Check the registry's external address, and any proxy in front of it.",
    });
  if (!URL.canParse(address, base.href)) throw refuse('an invalid address');
  const url = new URL(address, base);
  if (url.protocol !== 'http:' && url.protocol !== 'https:') throw refuse('an address that is not HTTP');
  url.username = url.password = '';
  // A registry behind a TLS proxy often gives plain HTTP addresses.
  if (url.host === registry.host && registry.protocol === 'https:') url.protocol = 'https:';
  if (url.hostname !== registry.hostname && (isMachineService(url) || (isLoopback(url) && !isLoopback(registry)))) {
    throw refuse(`the local address ${url.host}`);
  }
  return url;
}

/** The target of `Link: <…>; rel="next"`. */
export function nextLink(header: string | undefined): string | undefined {
  for (const [, target, parameters = ''] of header?.matchAll(/<([^<>]*)>([^<]*)/g) ?? []) {
    if (/;\s*rel\s*=\s*(?:"[^"]*\bnext\b|next\b)/i.test(parameters)) return target;
  }
  return undefined;
}
