import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readBlob, writeBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { noise, pushImage } from '../../support/images.js';
import { registryError } from '../../support/proxy.js';
import { client, expectWhole, failureOf, MIB, scratch, useRegistry } from './harness.js';

const login = { user: 'ci', password: 'pass:wörd-kept-secret' };
const auth = Buffer.from(`${login.user}:${login.password}`).toString('base64');
const fixture = useRegistry({ tls: true, htpasswd: login });

/** A client with this `config.json`, and `docker-credential-test` as a shell script. */
function dockerUser(config: object, helper?: string) {
  const dir = scratch();
  writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
  if (helper) writeFileSync(join(dir, 'docker-credential-test'), `#!/bin/sh\ncd ${dir}\n${helper}\n`, { mode: 0o755 });
  return { dir, ...client({ env: { DOCKER_CONFIG: dir, PATH: `${dir}:${process.env.PATH}` } }) };
}

const withAuth = (host: string, entry: object = { auth }) => dockerUser({ auths: { [host]: entry } });

describe.each([
  ['basic', {}],
  ['bearer', { tokens: { login } }],
])('%s authentication', (_, behaviour) => {
  it("takes the login from Docker's config, and is challenged only once", async () => {
    const { proxy, name, direct } = await fixture(behaviour);
    await pushImage(withAuth(proxy.host).open(name), { tag: 'v1', layers: ['a', 'b', 'c'] });
    await expectWhole(direct, 'v1');
    expect(proxy.requests({ status: 401 })).toHaveLength(1);
  });

  it('sends the first lookups together, and logs in once for all of them', async () => {
    const { proxy, name } = await fixture(behaviour);
    const store = withAuth(proxy.host).open(name);
    const found = await Promise.all(['a', 'b', 'c'].map((tag) => store.resolve(tag)));
    expect(found).toEqual([undefined, undefined, undefined]);
    expect(proxy.requests({ status: 401 })).toHaveLength(3);
    expect(proxy.requests({ kind: 'token' })).toHaveLength('tokens' in behaviour ? 1 : 0);
  });

  it.each([{}, { username: 'ci', password: 'wrong-and-secret' }])('fails as unauthorized with %j', async (entry) => {
    const { proxy, name } = await fixture(behaviour);
    const error = await failureOf(withAuth(proxy.host, entry).open(name).resolve('v1'));
    expect(error).toMatchObject({ code: 'unauthorized', hint: expect.stringContaining(`docker login ${proxy.host}`) });
    expect(proxy.requests().length).toBeLessThan(4);
  });

  it('keeps credentials from the origin that a download is redirected to', async () => {
    const { proxy, name, direct } = await fixture({ ...behaviour, redirectBlobs: true });
    const blob = await writeBlob(direct, 'x', noise(1000));
    proxy.fail({ kind: 'storage' }, 'cut-reply');
    expect(await readBlob(withAuth(proxy.host).open(name), blob, MIB)).toEqual(noise(1000));
    expect(proxy.requests({ kind: 'storage' }).map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('keeps credentials from the origin that an upload is sent to', async () => {
    const [{ proxy, name }, other] = [await fixture(behaviour), await fixture()];
    proxy.fail({ method: 'POST' }, { status: 202, headers: { location: `http://${other.proxy.host}/upload?sig=1` } });
    other.proxy.fail({}, 201);
    await writeBlob(withAuth(proxy.host).open(name), 'x', noise(10));
    expect(other.proxy.requests().map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  it('keeps secrets out of errors and events, even when a server repeats them', async () => {
    const { proxy, name } = await fixture(behaviour);
    const { open, events } = withAuth(proxy.host);
    await open(name).listTags();
    const secrets = [login.password, auth];
    const errors = [];
    for (const status of [403, 500]) {
      proxy.configure({
        before({ headers }) {
          const sent = headers.authorization?.split(' ')[1] ?? '';
          secrets.push(sent);
          return registryError(status, 'DENIED', `bad ${sent} for ${login.password} at /x?signature=signed-secret`);
        },
      });
      errors.push(await failureOf(open(name).listTags()), await failureOf(open(`${name}/new`).listTags()));
    }
    const shown = inspect([errors, events], { depth: 10, maxArrayLength: null });
    expect(shown).toContain('DENIED');
    for (const secret of [...secrets, 'signed-secret']) expect(shown).not.toContain(secret);
  });
});

describe('a token', () => {
  it('is fetched once for requests that need the same scope', async () => {
    const { proxy, name } = await fixture({ tokens: {} });
    const store = client().open(name);
    await Promise.all(Array.from({ length: 20 }, (_, index) => store.resolve(`v${index}`)));
    expect(proxy.requests({ kind: 'token' })).toHaveLength(1);
  });

  it('is renewed by the clock, before the registry has to refuse it', async () => {
    const { proxy, name } = await fixture({ tokens: { expiresIn: 600 } });
    const store = client().open(name);
    await store.listTags();
    proxy.clearLog();
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 595_000 });
    onTestFinished(() => void vi.useRealTimers());
    await store.listTags();
    expect(proxy.requests().map(({ kind }) => kind)).toEqual(['token', 'tags']);
  });

  it('that expires during a long upload costs a second commit, and the layer is not sent again', async () => {
    const { proxy, name, direct } = await fixture({
      tokens: { login },
      after: ({ method }) => (method === 'PATCH' ? 'expire-tokens' : undefined),
    });
    const blob = await writeBlob(withAuth(proxy.host).open(name), 'x', noise(2 * MIB));
    expect(await direct.hasBlob(blob)).toBe(true);
    expect(proxy.requests(({ size }) => size > 0)).toHaveLength(1);
    expect(proxy.requests({ method: 'PUT' }).map(({ status }) => status)).toEqual([401, 201]);
  });

  it.each([
    ['a 400 with no challenge', registryError(400, 'DENIED', 'Your authorization token has expired.')],
    ['another realm', registryError(401, 'UNAUTHORIZED', '', { 'www-authenticate': 'Bearer realm="/nowhere"' })],
  ])('is renewed when its expiry draws %s', async (_, answer) => {
    const { proxy, name } = await fixture({ tokens: {} });
    const store = client().open(name);
    await store.listTags();
    proxy.fail({ kind: 'tags' }, answer);
    await store.listTags();
    expect(proxy.requests({ kind: 'token' })).toHaveLength(2);
  });

  it('for a mount covers both repositories', async () => {
    const { proxy, name, direct } = await fixture({ tokens: {} });
    const [{ root }, { open }] = [await pushImage(direct), client()];
    await copyContent(open(name), open(`${name}/copy`), root.descriptor);
    expect(proxy.requests({ kind: 'mount' }).map(({ status }) => status)).toEqual([201, 201]);
  });

  it('that grants too little ends in unauthorized', async () => {
    const { proxy, name, path } = await fixture({ tokens: {} });
    proxy.configure({ tokens: { denied: [path] } });
    expect(await failureOf(client().open(name).resolve('v1'))).toMatchObject({ code: 'unauthorized' });
  });

  it('service that answers 404 does not make a tag absent', async () => {
    const { proxy, name } = await fixture({ tokens: {} });
    proxy.fail({ kind: 'token' }, 404);
    expect(await failureOf(client().open(name).resolve('v1'))).toMatchObject({ code: 'registry-protocol' });
  });

  it('is had for an identity token', async () => {
    const { proxy, name } = await fixture({ tokens: { identityToken: 'refresh-me' } });
    await pushImage(withAuth(proxy.host, { identitytoken: 'refresh-me' }).open(name));
    expect(proxy.requests({ kind: 'token', method: 'GET' })).toEqual([]);
    const refused = await failureOf(withAuth(proxy.host, { identitytoken: 'revoked' }).open(name).listTags());
    expect(refused.code).toBe('unauthorized');
  });
});

describe('a credential helper', () => {
  const answer = (Username: string, Secret: string) => `cat >> asked; echo '${JSON.stringify({ Username, Secret })}'`;

  it('is asked once a run, for the host, and wins over "auths"', async () => {
    const { proxy, name } = await fixture();
    const config = { credHelpers: { [proxy.host]: 'test' }, auths: { [proxy.host]: { password: 'old' } } };
    const { open, dir } = dockerUser(config, answer(login.user, login.password));
    await pushImage(open(name));
    expect(readFileSync(join(dir, 'asked'), 'utf8')).toBe(proxy.host);
  });

  it('can hand out an identity token', async () => {
    const { name } = await fixture({ tokens: { identityToken: 'refresh-me' } });
    expect(await dockerUser({ credsStore: 'test' }, answer('<token>', 'refresh-me')).open(name).listTags()).toEqual([]);
  });

  it('that has no login leaves the client anonymous', async () => {
    const { name } = await fixture({ tokens: {} });
    const { open } = dockerUser({ credsStore: 'test' }, 'echo credentials not found in native keychain; exit 1');
    expect(await open(name).listTags()).toEqual([]);
  });

  it.each([undefined, 'echo \'{"Secret":"kept-secret"}\'; exit 1', 'echo kept-secret'])(
    'that is missing or broken is named, and its output is not (%s)',
    async (script) => {
      const error = await failureOf(
        dockerUser({ credsStore: 'test' }, script)
          .open((await fixture()).name)
          .listTags(),
      );
      expect(error).toMatchObject({ code: 'credential-helper-failed', message: expect.stringContaining('-test') });
      expect(inspect(error)).not.toContain('kept-secret');
    },
  );
});

it("a vendor's login is fetched again when the registry says that it has expired", async () => {
  const { proxy, name } = await fixture();
  const passwords = ['yesterday', login.password];
  const vendor = { login: async () => ({ username: login.user, password: passwords.shift()! }) };
  proxy.fail(({ headers }) => 'authorization' in headers, registryError(403, 'DENIED', 'Your token has expired.'));
  expect(await client({ vendor }).open(name).listTags()).toEqual([]);
  expect(passwords).toEqual([]);
});

it('a push ends whole through random faults, with TLS and a login all the way', async () => {
  const { proxy, name, direct } = await fixture({ tls: true, random: { seed: 1, rate: 0.2 } });
  const env = { DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { [proxy.host]: { auth } } }) };
  const { open } = client({ env, hosts: { [proxy.host]: { caFile: proxy.caFile } }, timing: { attempts: 20 } });
  await pushImage(open(name), { tag: 'v1', attested: true, layers: [noise(2 * MIB), 'a'] });
  await expectWhole(direct, 'v1');
});
