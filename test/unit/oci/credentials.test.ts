import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { findCredential } from '../../../src/oci/credentials.js';

const dir = mkdtempSync(join(tmpdir(), 'imgbuild-login-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

function find(host: string, config: object | string, env = {}) {
  writeFileSync(join(dir, 'config.json'), typeof config === 'string' ? config : JSON.stringify(config));
  return findCredential(host, runContext({ env: { DOCKER_CONFIG: dir, ...env } }));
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
