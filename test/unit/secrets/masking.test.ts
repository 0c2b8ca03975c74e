import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Docker from 'dockerode';
import { expect, test } from 'vitest';
import { runContainer } from '../../../src/adapters/docker/container.js';
import type { Engine } from '../../../src/adapters/docker/engine.js';
import { looksSecret, namesSecret, redactor } from '../../../src/base/redact.js';
import { maskFile } from '../../../src/verify/redaction.js';
import { Folder } from '../../support/project.js';

const SECRET = `a&b<c>"d'e/f\\g é😀`;
const redact = redactor([SECRET]);

test.each([
  ['plain', SECRET],
  ['XML', 'a&amp;b&lt;c&gt;&quot;d&apos;e/f\\g é😀'],
  ['XML with numbers', `a&#38;b&#x3C;c>"d&#039;e&#x2f;f\\g &#233;&#x1F600;`],
  ['JSON', JSON.stringify(SECRET).slice(1, -1)],
  ['ASCII JSON', `a\\u0026b\\u003cc\\u003E\\"d'e\\/f\\\\g \\u00e9\\ud83d\\ude00`],
  ['a URL', encodeURIComponent(SECRET)],
  ['a form', new URLSearchParams({ x: SECRET }).toString().slice(2)],
])('a secret is masked in %s', (_, written) => {
  expect(redact(`before ${written} after`)).toBe('before *** after');
});

test('each line of a long secret is masked, and a short value is not', () => {
  const long = Array.from({ length: 901 }, (_, index) => index).join('-');
  expect(redactor([`first line\r\n${long}`, 'short'])(`short, first line, ${long}`)).toMatch(/^short, \*{3}, \*+$/);
});

test.each([
  ...['GH_PAT', 'WANDB_API_KEY', 'HF_TOKEN', 'PGPASSWORD', 'DB_PASS', 'npm_token_2'].map((name) => [name, true, true]),
  ...['TOKENIZER', 'KEY_FILE', 'AWS_ACCESS_KEY_ID'].map((name) => [name, false, true]),
  ...['PATH', 'COMPAT', 'BYPASS', 'GIT_AUTHOR_NAME', 'SSH_AUTH_SOCK'].map((name) => [name, false, false]),
] as [string, boolean, boolean][])('%s: refused %s, masked %s', (name, refused, masked) => {
  expect([namesSecret(name), looksSecret(name)]).toEqual([refused, masked]);
});

test('a binary file keeps its size and its other bytes, also where a secret lies across two chunks', async () => {
  const around = (...parts: Buffer[]) => Buffer.concat([Buffer.alloc(3_999_995, '\0\xff', 'latin1'), ...parts]);
  const secrets = [Buffer.from(SECRET), Buffer.from(SECRET, 'utf16le')];
  using folder = new Folder({
    core: around(...secrets, Buffer.from('https://me:pw@host')),
    clean: around(),
    empty: '',
  });
  const mask = (name: string) => maskFile(folder.file(name), folder.file(`${name}.copy`), redact);
  const expected = ['*'.repeat(secrets[0]!.length), '*\0'.repeat(SECRET.length), 'https://*****@host'];
  expect(readFileSync(await mask('core')).equals(around(Buffer.from(expected.join(''))))).toBe(true);
  expect([await mask('clean'), await mask('empty')]).toEqual([folder.file('clean'), folder.file('empty')]);
});

test('a container’s variables go to the engine in the body of the request, and not in its URL', async () => {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      seen.push(request.url!, body);
      response.writeHead(500).end('{}');
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new Docker({ protocol: 'http', host: '127.0.0.1', port: (server.address() as AddressInfo).port });
  const run = {
    image: 'x',
    command: ['true'],
    env: { A: 'made-up' },
    mounts: [],
    copyOut: [],
    folder: '',
    onLine() {},
  };
  await expect(
    runContainer({ client } as Engine, { ...run, arch: 'arm64' }, new AbortController().signal),
  ).rejects.toThrow();
  server.close().closeAllConnections();
  expect(seen).toEqual(['/containers/create?platform=linux%2Farm64', expect.stringContaining('"Env":["A=made-up"]')]);
});
