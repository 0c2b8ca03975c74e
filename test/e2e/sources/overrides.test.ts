import { afterAll, beforeEach, expect, test } from 'vitest';
import { hostArch } from '../../../src/base/names/platform.js';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';

const upstream = new Repo({ a: '1\n' });
const pinned = upstream.git('rev-parse', 'HEAD');
const fix = upstream.side('refs/heads/fix', { a: '2\n' });
upstream.side('refs/pull/1/head', { one: '1\n' });
upstream.side('refs/pull/2/head', { two: '2\n' });
const project = new Folder({ 'imgbuild.yaml': { arch: 'amd64' }, 'patches/frozen.patch': 'as it is\n' });
afterAll(() => [upstream, project].forEach((folder) => folder.remove()));

beforeEach(() => {
  const down = { url: 'http://127.0.0.1:9/down.git', latest_verified_commit: pinned };
  project.write({
    'manifest.yaml': {
      'my-lib': { ...down, url: upstream.path, patches: { 'pull/9/head': 'file://patches/frozen.patch' } },
      xla: down,
      unused: down,
    },
    'flavors/patched.yaml': { image: 'scratch', sources: ['my-lib'] },
    'flavors/plain.yaml': { image: 'scratch', sources: ['xla'] },
    'dockerfiles/patched.Dockerfile': 'FROM scratch\nCOPY --from=sources patches/my-lib /patches\n',
    'dockerfiles/plain.Dockerfile': 'FROM scratch\nCOPY --from=sources pins.json /\n',
  });
});

async function pinsOf(...flags: string[]) {
  const { code, stderr } = await project.imgbuild(['plan', '--out', 'lock.json', ...flags]);
  expect(code, stderr).toBe(0);
  const { pins } = JSON.parse(project.read('lock.json'));
  return { ...pins, stderr, patches: pins['my-lib'].patches.map(({ name }: any) => name) };
}

test('a pinned and frozen source needs no upstream', async () => {
  expect(await pinsOf()).toMatchObject({
    xla: { commit: pinned, overrides: [] },
    patches: ['frozen.patch'],
    stderr: '',
  });
});

test.each([`MY_LIB=${upstream.path}#fix`, `my-lib=#${fix.slice(0, 8)}`, ` xla=#${pinned}, My_Lib = #fix ,`])(
  '--source-overrides %j is resolved to a commit',
  async (text) => {
    expect(await pinsOf('--source-overrides', text)).toMatchObject({
      'my-lib': { commit: fix, overrides: ['--source-overrides'] },
      xla: { overrides: [] },
    });
  },
);

test.each([
  ['my-lib=pull/2/head,pull/1/head', ['PR-2.patch', 'PR-1.patch'], ['--patches']],
  ['my-lib=,', [], ['--patches']],
  ['my-lib=', ['frozen.patch'], []],
])('--patches %j gives %j', async (text, patches, overrides) => {
  expect(await pinsOf('--patches', text)).toMatchObject({ patches, 'my-lib': { overrides } });
});

test.each([
  ['--source-overrides=mylib=#fix', 'Did you mean "my-lib"?'],
  ['--source-overrides=unused=#fix', 'none of the flavors being built uses the source unused'],
  ['--source-overrides=my-lib', 'Write NAME=URL#REF'],
  ['--source-overrides=my-lib=fix', 'is not URL#REF'],
  ['--source-overrides=my-lib=--upload-pack=x/y#z', 'is not URL#REF'],
  ['--source-overrides=my-lib=#absent', 'no branch, tag or commit "absent"'],
  ['--patches=xla=pull/1/head', 'plain would build xla without reading any patches'],
])('%s is a usage error', async (flag, message) => {
  expect(await project.imgbuild(['plan', flag])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test('a missing pin or patch is resolved once with a warning, and an upstream that is down costs only its users', async () => {
  const lib = { url: upstream.path, tracking_ref: 'fix', patches: { 'pull/1/head': null } };
  project.write({ 'manifest.yaml': { 'my-lib': lib, xla: { url: upstream.path } } });
  const pins = await pinsOf();
  expect(pins).toMatchObject({ 'my-lib': { commit: fix, overrides: [] }, patches: ['PR-1.patch'] });
  expect(pins.stderr.match(/my-lib has (no pin|patches that are not frozen)/g)).toHaveLength(2);

  project.write({ 'manifest.yaml': { 'my-lib': lib, xla: { url: 'http://127.0.0.1:9/down.git' } } });
  expect((await project.json('plan', 1)).images.map(({ status }: any) => status)).toEqual(['build', 'failed']);
});

test('a build with an override is marked, and kept from real tags', async () => {
  await call(project, ['flavor', 'patched', '--source-overrides', 'my-lib=#fix']);
  expect((await project.json('publish', 3)).images[0].reason).toContain('built with --source-overrides');
  const { images } = await call(project, 'publish --mock');
  expect((await call(project, ['inspect', images[0].ref])).images[0].pins['my-lib'].commit).toBe(fix);
});

test('a slow flavor draws a warning before it is built under emulation', async () => {
  const foreign = hostArch() === 'amd64' ? 'arm64' : 'amd64';
  project.write({ 'flavors/plain.yaml': { image: 'scratch', arch: [hostArch(), foreign], slowUnderEmulation: true } });
  expect((await project.imgbuild(`flavor plain --arch ${hostArch()}`)).stderr).not.toContain('emulation');
  expect((await project.imgbuild('flavor plain')).stderr).toMatch(
    new RegExp(`^warning: plain compiles for many hours under emulation.*build.builders.${foreign}`),
  );
});
