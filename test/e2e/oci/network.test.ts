import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { writeBlob } from '../../../src/oci/content.js';
import { noise, pushImage } from '../../support/images.js';
import { client, expectWhole, failureOf, MIB, scratch, useRegistry } from './harness.js';

const fixture = useRegistry();

describe('TLS', () => {
  it('is found out for a loopback host, and refused when its authority is unknown', async () => {
    const [secure, plain, { open, stores }] = [await fixture({ tls: true }), await fixture(), client()];
    const error = await failureOf(open(secure.name).listTags());
    expect(error).toMatchObject({ code: 'tls-failed', hint: expect.stringContaining('caFile') });
    expect(await stores.isPlainHttp(secure.proxy.host)).toBe(false);
    expect(await stores.isPlainHttp(plain.proxy.host)).toBe(true);
  });

  it('trusts caFile, certs.d, SSL_CERT_FILE and NODE_EXTRA_CA_CERTS', async () => {
    const { proxy, name } = await fixture({ tls: true });
    const { host, caFile } = proxy;
    const dir = scratch();
    mkdirSync(join(dir, 'certs.d', host), { recursive: true });
    copyFileSync(caFile!, join(dir, 'certs.d', host, 'ca.crt'));
    for (const options of [
      { hosts: { [host]: { caFile } } },
      { env: { DOCKER_CONFIG: dir } },
      { env: { SSL_CERT_FILE: caFile } },
      { env: { NODE_EXTRA_CA_CERTS: caFile } },
    ]) {
      expect(await client(options).open(name).listTags()).toEqual([]);
    }
  });

  it.each(['missing.pem', 'junk.pem'])('names a caFile that cannot be used (%s)', async (file) => {
    const [{ proxy, name }, dir] = [await fixture({ tls: true }), scratch()];
    writeFileSync(join(dir, 'junk.pem'), 'junk');
    const error = await failureOf(
      client({ hosts: { [proxy.host]: { caFile: join(dir, file) } } })
        .open(name)
        .listTags(),
    );
    expect(error).toMatchObject({ code: 'tls-failed', message: expect.stringContaining(file) });
  });

  it('suggests plainHttp for a host that does not speak it', async () => {
    const { proxy, name } = await fixture();
    const error = await failureOf(
      client({ hosts: { [proxy.host]: { plainHttp: false } } })
        .open(name)
        .listTags(),
    );
    expect(error).toMatchObject({ code: 'tls-failed', hint: expect.stringContaining('plainHttp') });
  });
});

it.each([false, true])('a slow reader may keep the pieces of a large download (TLS: %s)', async (tls) => {
  const { proxy, name, direct } = await fixture({ tls });
  const store = client({ hosts: { [proxy.host]: { caFile: proxy.caFile } } }).open(name);
  const download = async (content: Buffer) => {
    const pieces: Buffer[] = [];
    for await (const piece of await store.openBlob(await writeBlob(direct, 'application/octet-stream', content))) {
      pieces.push(await setTimeout(1, piece));
    }
    expect(Buffer.concat(pieces).equals(content)).toBe(true);
  };
  await Promise.all([1, 2, 3].map((seed) => download(noise(4 * MIB, seed))));
});

// Loopback is never proxied, so these use a name that only the test's proxy knows.
describe('a forward proxy', () => {
  const forwardLogin = { user: 'me', password: 'p@ss-kept-secret' };
  const withLogin = (url: string, password: string) => url.replace('//', `//me:${encodeURIComponent(password)}@`);

  it('carries TLS in tunnels that are kept alive', async () => {
    const { proxy, path, direct } = await fixture({ tls: true, tokens: {}, forwardLogin });
    const env = { HTTPS_PROXY: withLogin(proxy.forwardUrl, forwardLogin.password) };
    const { open } = client({ env, hosts: { 'registry.test': { caFile: proxy.caFile, connections: 2 } } });
    await pushImage(open(`registry.test/${path}`), { tag: 'v1', layers: [noise(2 * MIB), 'a'] });
    await expectWhole(direct, 'v1');
    expect(proxy.connections.opened).toBeLessThanOrEqual(2);
  });

  it('carries plain HTTP', async () => {
    const { proxy, path, direct } = await fixture();
    const { open } = client({ env: { http_proxy: proxy.forwardUrl }, hosts: { 'registry.test': { plainHttp: true } } });
    await pushImage(open(`registry.test/${path}`), { tag: 'v1', layers: [noise(2 * MIB), 'a', 'b'] });
    await expectWhole(direct, 'v1');
  });

  it('that refuses the tunnel is blamed, without its password', async () => {
    const { proxy, path } = await fixture({ tls: true, forwardLogin });
    const { open } = client({ env: { HTTPS_PROXY: withLogin(proxy.forwardUrl, 'wrong-kept-secret') } });
    const error = await failureOf(open(`registry.test/${path}`).resolve('v1'));
    expect(error).toMatchObject({ code: 'registry-unreachable', message: expect.stringMatching(/proxy.*407/) });
    expect(inspect(error)).not.toContain('kept-secret');
  });
});

it('a redirect loop ends in an error', async () => {
  const { proxy, name } = await fixture();
  proxy.fail({}, { status: 307, headers: { location: '/v2/again' } }, Infinity);
  expect(await failureOf(client().open(name).resolve('v1'))).toMatchObject({ code: 'registry-protocol' });
});

it("a registry's warning is passed on once", async () => {
  const [{ proxy, name }, { open, events }] = [await fixture(), client()];
  proxy.fail({}, { status: 404, headers: { warning: '299 - "moving soon"' } }, 2);
  await Promise.all([open(name).resolve('a'), open(name).resolve('b')]);
  expect(events).toEqual([{ type: 'warning', message: `${proxy.host}: moving soon` }]);
});
