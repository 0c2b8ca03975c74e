import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { baseImage } from '../../support/family.js';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { startPrivateGit } from '../../support/private-git.js';
import { Folder } from '../../support/project.js';
import { startRegistry, type Registry } from '../../support/registry.js';

const START = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';
/** Every made-up secret has this word, which no escaping changes. */
const MARK = 'zzplanted';
const secret = (place: string) => `${place}&"<${MARK}>/é`;

let registry: Registry;
beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

/** From each file's path to its bytes, decompressed. */
function readAll(folder: string): Map<string, Buffer> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(
    files.map(({ parentPath, name }) => {
      const bytes = readFileSync(join(parentPath, name));
      return [join(parentPath, name), bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes];
    }),
  );
}
const holding = (files: Map<string, Buffer>, text: string) =>
  [...files].flatMap(([file, bytes]) => (bytes.includes(text) || file.includes(text) ? [file] : []));

test('secrets planted in every place of a project are in no blob, log, record, lock, report or command line', async () => {
  using lib = new Repo({ 'from-git': `${process.pid} ${Date.now()}\n` });
  using tools = new Repo({ 'from-context': `${process.pid} ${Date.now()}\n` });
  using forked = new Repo({ 'from-fork': `${process.pid} ${Date.now()}\n` });
  const passwords = ['source', 'rotated', 'context', 'override'].map(secret);
  using libHost = await startPrivateGit(lib, passwords.slice(0, 2));
  using toolsHost = await startPrivateGit(tools, passwords.slice(2, 3));
  using forkHost = await startPrivateGit(forked, passwords.slice(3));
  const manifest = (password: string) => ({
    'manifest.yaml': {
      lib: { url: libHost.url(password), tracking_ref: 'main' },
      fork: { url: 'https://git.invalid/fork.git', latest_verified_commit: 'a'.repeat(40) },
    },
  });
  const spy = (program: string) =>
    `#!/bin/sh\necho "$*" >>"$COMMAND_LINES"\nexec ${execFileSync('which', [program]).toString().trim()} "$@"\n`;
  using project = new Folder({
    'imgbuild.yaml': {
      arch: ['amd64'],
      build: { network: 'none' },
      secretEnv: ['LICENCE'],
      ci: { secrets: ['WORKFLOW_VALUE'] },
      repositories: {
        staging: `${registry.host}/planted/staging`,
        final: [`${registry.host}/planted/final`, { name: 'oci:public', testLogs: false, testerName: false }],
      },
    },
    ...manifest(secret('source')),
    'flavors/app.yaml': {
      image: baseImage(),
      sources: ['lib', 'fork'],
      contexts: { tools: `${toolsHost.url(secret('context'))}#${tools.git('rev-parse', 'HEAD')}` },
      secrets: { a: { env: 'BUILD_VALUE' }, b: { file: 'private.txt' } },
      tests: {
        inside: {
          run: ['sh', '-c', 'cat /lib/from-git /fork/from-fork /from-context && env | tee $IMGBUILD_RESULTS/env.txt'],
          env: { WANDB_API_KEY: secret('env'), DATABASE: `postgres://app:${MARK}@db.invalid/x` },
          passEnv: ['PASSED'],
          network: 'none',
        },
        outside: { host: ['node', 'suite.cjs'] },
      },
    },
    'private.txt': `${secret('file')}\n`,
    'dockerfiles/app.Dockerfile': `${START} AS mealkit
ARG URLREF_LIB URLREF_FORK
ADD --keep-git-dir=true \${URLREF_LIB} /lib
ADD \${URLREF_FORK} /fork
COPY --from=tools from-context /
COPY --from=sources pins.json /
FROM mealkit AS final
RUN --mount=type=secret,id=a --mount=type=secret,id=b --mount=type=secret,id=GIT_AUTH_CONFIG,required \\
    cat /run/secrets/a /run/secrets/b /run/secrets/GIT_AUTH_CONFIG
`,
    'suite.cjs': `const write = (name, content) => require('fs').writeFileSync(process.env.IMGBUILD_RESULTS + '/' + name, content);
const all = ['LICENCE', 'GH_PAT', 'WORKFLOW_VALUE', 'BUILD_VALUE'].map((name) => process.env[name]);
const xml = all.join(' ').replaceAll('&', '&amp;').replaceAll('"', '&quot;').replaceAll('<', '&lt;');
console.log('the suite prints', all.join(' '), JSON.stringify(all), all.map(encodeURIComponent).join(' '));
write('junit.xml', '<testsuite><testcase name="' + xml + '"><system-out>' + xml + '</system-out></testcase></testsuite>');
write('core.log', '\\0' + all.join('\\0'));
write('old.log.gz', require('zlib').gzipSync(all.join('\\n')));
write(encodeURIComponent(all[0]) + '.txt', 'named after a secret');
`,
    'bin/git': spy('git'),
    'bin/docker': spy('docker'),
  });
  project.env = {
    ...Object.fromEntries(
      ['LICENCE', 'GH_PAT', 'WORKFLOW_VALUE', 'BUILD_VALUE', 'PASSED'].map((name) => [name, secret(name)]),
    ),
    ...lib.env,
    USER: 'the-tester',
    PATH: `${project.file('bin')}:${process.env.PATH}`,
    COMMAND_LINES: project.file('.imgbuild-command-lines'),
  };
  const override = ['--source-overrides', `fork=${forkHost.url(secret('override'))}#main`];

  const ran = await project.imgbuild(['run', '--publish', '--allow-overrides', ...override, '--verbose', '--json']);
  expect(ran.code, ran.stderr).toBe(0);
  expect(ran.json.promote).toHaveLength(1);
  expect(readdirSync(project.file('.imgbuild'))).toEqual(expect.arrayContaining(['logs', 'records', 'report']));

  const [stored, open] = [readAll(registry.dataDir), readAll(project.file('public'))];
  const everything = new Map([
    ...stored,
    ...open,
    ...readAll(project.file('.imgbuild')),
    ['output', Buffer.from(ran.stdout + ran.stderr)],
    ['command lines', Buffer.from(project.read('.imgbuild-command-lines'))],
  ]);
  for (const text of [MARK, ...passwords.map((password) => Buffer.from(`bot:${password}`).toString('base64'))])
    expect(holding(everything, text), text).toEqual([]);
  expect(holding(everything, libHost.url())).toContain('command lines');
  for (const text of ['the suite prints', 'WANDB_API_KEY=***', 'PASSED=***', 'the-tester']) {
    expect(holding(stored, text), text).not.toEqual([]);
    expect(holding(open, text), text).toEqual([]);
  }
  expect(holding(open, '"suite": "outside"')).toHaveLength(1);

  project.write(manifest(secret('rotated')));
  const { images } = await call(project, ['plan', 'app', ...override]);
  expect(images.map(({ status }: any) => status)).toEqual(['reuse', 'reuse']);
});

test('the logins of a proxy and of an archive context reach the build, and are not in the image or its provenance', async () => {
  const logins: string[] = [];
  const server = createServer((request, response) => {
    logins.push(request.headers.authorization ?? '');
    response.end(`${process.pid}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://me:${MARK}@127.0.0.1:${(server.address() as AddressInfo).port}`;
  const repositories = { staging: `${registry.host}/proxy/staging`, final: `${registry.host}/proxy/final` };
  using project = new Folder({
    'imgbuild.yaml': { arch: ['amd64'], build: { network: 'none' }, repositories },
    'flavors/app.yaml': { image: baseImage(), volatileArgs: { HTTPS_PROXY: url }, contexts: { data: `${url}/data` } },
    'dockerfiles/app.Dockerfile': `${START}\nCOPY --from=data / /data\nRUN echo "$HTTPS_PROXY" | grep '//me:'\n`,
  });
  await call(project, 'flavor app').finally(() => server.close().closeAllConnections());
  expect((await call(project, 'publish')).images).toMatchObject([{ status: 'published' }]);
  expect(logins).toContain(`Basic ${Buffer.from(`me:${MARK}`).toString('base64')}`);
  const stored = readAll(registry.dataDir);
  expect(holding(stored, `${new URL(url).host}/data`), 'the provenance').not.toEqual([]);
  expect(holding(new Map([...stored, ...readAll(project.file('.imgbuild'))]), MARK)).toEqual([]);
});

test('a secret in an arg stops a real run at once, and a publish on any machine, until it is gone or harmless', async () => {
  const settings = {
    'imgbuild.yaml': { arch: ['amd64'], repositories: { staging: `${registry.host}/args/staging` } },
    'dockerfiles/base.Dockerfile': `${START}\nARG INDEX\nLABEL a=b\n`,
    'dockerfiles/app.Dockerfile': `${START}\nLABEL c=d\n`,
    'flavors/app.yaml': { parent: 'base' },
  };
  const base = (keys: object = {}) => ({
    'flavors/base.yaml': {
      image: baseImage(),
      volatileArgs: { INDEX: '${INDEX:-}', UNDECLARED: '${GH_PAT:-}' },
      ...keys,
    },
  });
  using builder = new Folder({ ...settings, ...base() });
  using publisher = new Folder({ ...settings, ...base() });
  builder.env = { INDEX: `https://me:${MARK}@pypi.invalid/simple`, GH_PAT: MARK };
  const publish = ['publish', 'app', '--from', builder.file('.imgbuild/records')];

  const early = await builder.imgbuild('run --publish');
  expect([early.code, early.stderr]).toEqual([3, expect.stringMatching(/base\.yaml:\d+: the arg INDEX of base holds/)]);
  expect(readdirSync(builder.path)).not.toContain('.imgbuild');

  const built = await call(builder, 'flavor app');
  expect(holding(readAll(builder.file('.imgbuild')), MARK)).toEqual([]);
  const [refused] = (await publisher.json(publish, 3)).images;
  expect(refused.refusals).toMatchObject([
    { code: 'holds-secret', hint: expect.stringContaining('harmless: [INDEX]') },
    { code: 'holds-secret', hint: expect.stringContaining('harmless: [UNDECLARED]') },
  ]);
  await expect(
    call(publisher, ['publish', '--source', built.images[1].ref, '--target', 'oci:out', '--tags', 'type=raw,value=x']),
  ).rejects.toThrow('holds-secret');
  await call(publisher, [...publish, '--mock']);

  const reasons = async (folder: Folder) => (await call(folder, 'plan app')).images.map(({ reason }: any) => reason);
  expect(await reasons(builder)).toEqual(['unchanged', 'unchanged']);
  // A volatile arg is no part of the fingerprint, so only the image can say that it had a secret.
  expect(await reasons(publisher)).toEqual(['the earlier image holds a credential', 'parent rebuilt']);

  publisher.write(base({ harmless: ['INDEX', 'UNDECLARED'] }));
  expect(await reasons(publisher)).toEqual(['unchanged', 'unchanged']);
  expect((await call(publisher, publish)).images).toMatchObject([{ status: 'published' }]);
});

test('an image with a login in its history, from a build that did not check, is refused and is rebuilt once', async () => {
  const url = `https://bot:${MARK}@git.invalid/lib.git`;
  using project = new Folder({
    'imgbuild.yaml': { arch: ['amd64'], repositories: { staging: `${registry.host}/old/staging` } },
    'manifest.yaml': { lib: { url, latest_verified_commit: 'a'.repeat(40) } },
    'flavors/app.yaml': { image: baseImage(), sources: ['lib'] },
    'dockerfiles/app.Dockerfile': `${START}\nARG URLREF_LIB\nRUN --network=none true\n`,
    // Calls buildx as the first release did: with the login in the arg, and without the label.
    'bin/docker': `#!/bin/bash
for arg; do [[ $arg == --label=dev.imgbuild.exposures=* ]] || args+=("\${arg/URLREF_LIB=https:\\/\\//URLREF_LIB=https://bot:earlier-token@}"); done
exec ${execFileSync('which', ['docker']).toString().trim()} "\${args[@]}"
`,
  });
  await call({ path: project.path, env: { PATH: `${project.file('bin')}:${process.env.PATH}` } }, 'flavor app');

  expect((await project.json('publish', 3)).images[0].reason).toContain('the arg URLREF_LIB of app holds');
  expect((await call(project, 'flavor app')).images).toMatchObject([
    { status: 'built', reason: 'the earlier image holds a credential' },
  ]);
  expect((await call(project, 'plan app')).images).toMatchObject([{ status: 'reuse' }]);
  await call(project, 'publish');
  expect(holding(readAll(project.file('.imgbuild/store/final')), 'earlier-token')).toEqual([]);
});
