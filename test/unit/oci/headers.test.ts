import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { nextLink, resolveAddress } from '../../../src/oci/registry/addresses.js';
import { parseChallenge } from '../../../src/oci/registry/challenge.js';
import { printable } from '../../../src/oci/registry/errors.js';
import { proxyFor } from '../../../src/oci/registry/proxy.js';
import { parseRetryAfter } from '../../../src/oci/registry/backoff.js';
import { parseToken } from '../../../src/oci/registry/token.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });
afterAll(() => fc.resetConfigureGlobal());
const anyText = fc.string({ unit: 'binary' });

describe('WWW-Authenticate', () => {
  it.each([
    ['Basic realm="x"', { scheme: 'basic' }],
    ['bearer REALM=https://a.test/t, Service = "s"', { scheme: 'bearer', realm: 'https://a.test/t', service: 's' }],
    ['Basic realm="no", Bearer realm="yes"', { scheme: 'bearer', realm: 'yes' }],
    ['Bearer realm="yes", Basic realm="no"', { scheme: 'bearer', realm: 'yes' }],
    ['Negotiate', undefined],
  ])('%s', (header, expected) => expect(parseChallenge(header)).toEqual(expected));

  it('gives back any quoted values', () => {
    const quote = (value: string) => `"${value.replace(/["\\]/g, '\\$&')}"`;
    fc.assert(
      fc.property(fc.string(), fc.string(), fc.string(), (realm, service, scope) => {
        const header = `Bearer realm=${quote(realm)},service=${quote(service)}, scope=${quote(scope)}`;
        expect(parseChallenge(header)).toEqual({ scheme: 'bearer', realm, service, scope });
      }),
    );
  });
});

describe('Retry-After', () => {
  it.each([
    ['120', 120_000],
    ['Sun, 06 Nov 1994 08:49:37 GMT', 37_000],
    ['Sunday, 06-Nov-94 08:49:37 GMT', 37_000],
    ['Sun Nov  6 08:49:37 1994', 37_000],
    ['Sun, 06 Nov 1994 08:00:00 GMT', 0],
    ['880.092µs', undefined],
    ['-1', undefined],
    ['in 5', undefined],
  ])('%s', (header, expected) => expect(parseRetryAfter(header, Date.UTC(1994, 10, 6, 8, 49))).toBe(expected));

  it('is never negative or NaN', () => {
    fc.assert(fc.property(anyText, (text) => (parseRetryAfter(text, 0) ?? 0) >= 0));
  });
});

it.each([
  ['</v2/a/tags/list?last=b&n=2>; rel="next"', '/v2/a/tags/list?last=b&n=2'],
  ['</one>; rel="prev", </two?a=1,2>; title="x"; rel=next', '/two?a=1,2'],
  ['</one>; rel="prev"', undefined],
])('Link: %s', (header, expected) => expect(nextLink(header)).toBe(expected));

describe('an address from a registry', () => {
  const registry = new URL('https://registry.test/v2/');
  it.each([
    ['/upload?state=a%3D', 'https://registry.test/upload?state=a%3D'],
    ['http://registry.test/upload', 'https://registry.test/upload'],
    ['https://me:secret@storage.test/a', 'https://storage.test/a'],
  ])('%s', (address, expected) => expect(resolveAddress(address, registry, registry).href).toBe(expected));

  it.each(['ftp://storage.test/a', 'http://127.0.0.1/', 'http://[fe80::1]/', 'http://'])(
    'is refused: %s',
    (address) => {
      expect(() => resolveAddress(address, registry, registry)).toThrow('redirected the request to');
    },
  );

  it.each([
    '169.254.169.254',
    '[fd00:ec2::254]',
    '[FD00:0EC2:0::23]',
    '[fd20:ce::254]',
    '100.100.100.200',
    '[::ffff:100.100.100.200]',
    '168.63.129.16',
    'metadata.google.internal.',
  ])("is refused if it is a cloud's metadata service: %s", (host) => {
    expect(() => resolveAddress(`http://${host}/`, registry, registry)).toThrow('the local address');
  });

  it.each(['10.0.0.7', '100.100.100.20', '[fd00:1::254]'])('may be in a private network: %s', (host) => {
    expect(resolveAddress(`http://${host}/`, registry, registry).host).toBe(host);
  });
});

describe('NO_PROXY', () => {
  it.each([
    ['*', 'a.test', false],
    ['other.test, Corp.test', 'hub.corp.test', false],
    ['.corp.test', 'hub.corp.test', false],
    ['corp.test', 'notcorp.test', true],
    ['a.test:5000', 'a.test:5000', false],
    ['a.test:5000', 'a.test', true],
    ['192.0.2.0/24', '192.0.2.7:5000', false],
    ['192.0.2.0/24', '198.51.100.7', true],
    ['2001:db8::/32', '[2001:db8::1]', false],
    ['', 'localhost:5000', false],
  ])('"%s" with %s', async (no_proxy, host, proxied) => {
    const proxy = await proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: 'proxy.test:3128', no_proxy });
    expect(proxy?.href).toBe(proxied ? 'http://proxy.test:3128/' : undefined);
  });

  it('takes any text', async () => {
    const entry = fc.oneof(
      anyText,
      fc.tuple(fc.oneof(fc.ipV4(), fc.ipV6()), fc.nat(200)).map((parts) => parts.join('/')),
    );
    await fc.assert(
      fc.asyncProperty(entry, async (NO_PROXY) => {
        await proxyFor(new URL('https://192.0.2.7'), { HTTPS_PROXY: 'proxy.test', NO_PROXY });
      }),
    );
  });
});

it('a token lasts 60 seconds unless it says otherwise, and is renewed before that', () => {
  const parse = (reply: object) => parseToken(Buffer.from(JSON.stringify(reply)), 0);
  expect(parse({ token: '', access_token: 'a' })).toEqual({ authorization: 'Bearer a', renewAt: 50_000 });
  expect(parse({ token: 'a', expires_in: 1 })?.renewAt).toBe(750);
  expect(parse({ token: 'two\nlines' })).toBeUndefined();
});

it("a server's words become one short line with no control characters", () => {
  fc.assert(fc.property(anyText, (text) => /^\P{Cc}{0,300}$/u.test(printable(text.repeat(50)))));
});
