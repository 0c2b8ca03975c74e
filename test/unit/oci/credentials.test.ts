import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { findCredential, findCredentialForDocker } from '../../../src/oci/credentials.js';

const dir = mkdtempSync(join(tmpdir(), 'imgbuild-login-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

function find(repository: string, config: object | string, env = {}) {
  const [host = '', ...segments] = repository.split('/');
  writeFileSync(join(dir, 'config.json'), typeof config === 'string' ? config : JSON.stringify(config));
  return findCredential(
    { host, path: segments.join('/') },
    runContext({ env: { DOCKER_CONFIG: dir, HOME: dir, XDG_RUNTIME_DIR: dir, ...env } }),
  );
}

const entry = (pair: string) => ({ auth: Buffer.from(pair).toString('base64') });

it.each([
  ['docker.io', 'https://index.docker.io/v1/', true],
  ['a.test', 'https://a.test/v2/', true],
  ['a.test', 'a.test:5000', false],
  ['a.test', 'a.test.other.test', false],
  ['a.test', 'sub.a.test', false],
])('the login for %s under the key %s is used: %s', async (host, key, used) => {
  expect((await find(host, { auths: { [key]: entry('me:pw') } }))?.password).toBe(used ? 'pw' : undefined);
});

it('any password comes back as it was stored', async () => {
  const property = fc.asyncProperty(fc.string({ unit: 'grapheme', minLength: 1 }), async (password) => {
    const found = await find('a.test', { auths: { 'a.test': entry(`me:${password}`) } });
    expect(found).toMatchObject({ username: 'me', password });
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

it('DOCKER_AUTH_CONFIG wins over the file, for the hosts that it names', async () => {
  const env = { DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { 'a.test': entry('me:inline') } }) };
  const config = { auths: { 'a.test': entry('me:file'), 'b.test': entry('me:file') } };
  expect((await find('a.test', config, env))?.password).toBe('inline');
  expect((await find('b.test', config, env))?.password).toBe('file');
});

it.each(['{"auths": kept-secret', { auths: { 'a.test': { auth: 'kept-secret' } } }])(
  'a broken config is named, and not quoted (%#)',
  async (config) => {
    const error = await find('a.test', config).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'credentials-unreadable', message: expect.stringContaining('config.json') });
    expect(error.message).not.toContain('kept-secret');
  },
);

describe('a key with a path', () => {
  const auths = { 'a.test/red': entry('me:red'), 'a.test/red/deep': entry('me:deep'), 'a.test/blue': entry('me:blue') };

  it.each([
    ['a.test/red', 'red'],
    ['a.test/red/x', 'red'],
    ['a.test/red/deep/x', 'deep'],
    ['a.test/blue/x', 'blue'],
    ['a.test/redder/x', undefined],
    ['b.test/red/x', undefined],
  ])('gives %s the login %s', async (repository, password) => {
    expect((await find(repository, { auths }))?.password).toBe(password);
  });

  it("wins over the host's, which covers the rest", async () => {
    const config = { auths: { 'a.test': entry('me:host'), ...auths } };
    expect((await find('a.test/blue/x', config))?.password).toBe('blue');
    expect((await find('a.test/green/x', config))?.password).toBe('host');
  });

  it('covers the whole host when it is the only one, as for Docker', async () => {
    expect((await find('a.test/blue/x', { auths: { 'a.test/red': entry('me:red') } }))?.password).toBe('red');
  });
});

describe("Podman's auth.json", () => {
  function write(file: string, auths: object): string {
    const path = join(dir, file);
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, JSON.stringify({ auths }));
    onTestFinished(() => rmSync(path));
    return path;
  }

  it("is read after Docker's file, from the runtime folder and then from the lasting one", async () => {
    write('containers/auth.json', { 'a.test': entry('me:runtime'), 'docker.io/acme': entry('me:runtime') });
    write('.config/containers/auth.json', { 'docker.io': entry('me:lasting') });
    const config = { auths: { 'a.test': entry('me:docker') } };
    expect((await find('a.test/x', config))?.password).toBe('docker');
    expect((await find('docker.io/acme/x', config))?.password).toBe('runtime');
    expect((await find('docker.io/other/x', config))?.password).toBe('lasting');
  });

  it('can be named by REGISTRY_AUTH_FILE, and keeps a login to its path', async () => {
    const env = { REGISTRY_AUTH_FILE: write('named.json', { 'a.test/red': entry('me:red') }) };
    expect(await find('a.test/red/x', {}, env)).toMatchObject({ password: 'red', source: env.REGISTRY_AUTH_FILE });
    expect(await find('a.test/blue/x', {}, env)).toBeUndefined();
  });

  it('is handed to Docker only where Docker has no login of its own', async () => {
    write('containers/auth.json', { 'a.test': entry('me:podman'), 'b.test': entry('me:podman') });
    await find('a.test', { auths: { 'a.test': entry('me:docker') } });
    const context = runContext({ env: { DOCKER_CONFIG: dir, HOME: dir, XDG_RUNTIME_DIR: dir } });
    expect(await findCredentialForDocker({ host: 'a.test', path: 'x' }, context)).toBeUndefined();
    expect(await findCredentialForDocker({ host: 'b.test', path: 'x' }, context)).toMatchObject({ password: 'podman' });
  });
});
