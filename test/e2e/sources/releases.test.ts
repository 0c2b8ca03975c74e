import { afterAll, beforeEach, expect, test } from 'vitest';
import { hostArch } from '../../../src/base/names/platform.js';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { configAt } from '../../support/skopeo.js';

const upstream = new Repo({ a: 'old\n' });
const old = upstream.git('rev-parse', 'HEAD');
const released = upstream.commit({ a: 'released\n' });
const tip = upstream.commit({ a: 'tip\n' });
upstream.side('refs/pull/1/head', { one: '1\n' });
const foreign = hostArch() === 'amd64' ? 'arm64' : 'amd64';
let project: Folder;
afterAll(() => upstream.remove());

const entry = (commit: string, version: string) => ({
  url: upstream.path,
  tracking_ref: 'main',
  latest_verified_commit: commit,
  release: { version, commit },
});

const flavor = (source: string) => ({
  image: 'scratch',
  dockerfile: 'dockerfiles/lib.Dockerfile',
  sources: [source],
  slowUnderEmulation: { stages: 'lib-compiled' },
});

beforeEach(() => {
  project = new Folder({
    'imgbuild.yaml': { arch: foreign },
    'manifest.yaml': { lib: entry(released, '2.0'), 'lib-old': { ...entry(old, '1.10'), as: 'lib', frozen: true } },
    'flavors/new.yaml': flavor('lib'),
    'flavors/old.yaml': flavor('lib-old'),
    'dockerfiles/lib.Dockerfile': [
      'ARG RELEASE_LIB',
      'ARG ROUTE=${RELEASE_LIB:+released}',
      'FROM scratch AS lib-released',
      'FROM scratch AS lib-compiled',
      'FROM lib-${ROUTE:-compiled}',
      'ARG URLREF_LIB RELEASE_LIB',
      'COPY --from=sources patches/lib /patches',
      'LABEL seen="${RELEASE_LIB}|${URLREF_LIB}"',
    ].join('\n'),
  });
  return () => project.remove();
});

/** What each flavor's Dockerfile was given, and which flavors drew the warning about emulation. */
async function build(flags: string) {
  const { code, stderr, json } = await project.imgbuild(`flavor ${flags} --json`);
  expect(code, stderr).toBe(0);
  await call(project, 'publish --allow-overrides');
  const seen: Record<string, string> = {};
  for (const { flavor } of json.images) {
    const { config } = await configAt(`oci:${project.file('.imgbuild/store/final')}:${flavor}`, foreign);
    seen[flavor] = config.Labels.seen.replace(`${upstream.path}#`, '');
  }
  return { ...seen, warned: [...stderr.matchAll(/(\w+) compiles for many hours/g)].map(([, name]) => name) };
}

test('a pin that is exactly its release gives the version, and no warning', async () => {
  expect(await build('--all')).toEqual({ new: `2.0|${released}`, old: `1.10|${old}`, warned: [] });
});

test('a bump leaves the release behind, and a frozen entry where it is', async () => {
  expect((await call(project, 'bump')).sources.map(({ name }: any) => name)).toEqual(['lib']);
  expect(await build('--all')).toEqual({ new: `|${tip}`, old: `1.10|${old}`, warned: ['new'] });
  expect((await call(project, 'bump lib-old')).sources).toMatchObject([{ name: 'lib-old', to: tip }]);
});

test("a nightly's bump leaves a frozen entry where it is", async () => {
  await call(project, 'run old --bump --publish --only build');
  expect(project.read('manifest.yaml')).not.toContain(tip);
});

test('a patched release is no release', async () => {
  expect(await build('new --patches lib=pull/1/head')).toEqual({ new: `|${released}`, warned: ['new'] });
});

test('a lock keeps what the pin is', async () => {
  await call(project, 'plan --all --out lock.json --source-overrides lib-old=#main');
  expect(await build('--all --lock lock.json')).toEqual({ new: `2.0|${released}`, old: `|${tip}`, warned: ['old'] });
});

test.each([
  ['old', 'lib=#main', { 'lib-old': tip }],
  ['--all', 'lib=#main', { lib: tip, 'lib-old': tip }],
  ['--all', `lib-old=#${old},lib=#main`, { lib: tip, 'lib-old': old }],
])('plan %s --source-overrides %s reaches the entries of that name', async (flavors, overrides, commits) => {
  await call(project, `plan ${flavors} --out lock.json --source-overrides ${overrides}`);
  const { pins } = JSON.parse(project.read('lock.json'));
  expect(Object.fromEntries(Object.entries(pins).map(([name, { commit }]: any) => [name, commit]))).toEqual(commits);
});

test.each([
  [{ sources: ['lib', 'lib-old'] }, 'lib and lib-old would both have the name "lib"'],
  [{ args: { RELEASE_LIB: '3' } }, 'imgbuild sets RELEASE_LIB itself'],
  [{ slowUnderEmulation: { stages: ['other'] } }, 'its Dockerfile has no stage "other"'],
])('%j is a mistake', async (keys, message) => {
  project.write({ 'flavors/new.yaml': { ...flavor('lib'), ...keys } });
  const { code, stderr } = await project.imgbuild('plan new');
  expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`flavors/new.yaml:\\d+.*${message}`))]);
});

test("a frozen entry's patches can be frozen without moving its pin, as the warning says", async () => {
  const patched = { ...entry(tip, '3.0'), frozen: true, patches: { 'pull/1/head': null } };
  project.write({ 'manifest.yaml': { lib: patched, 'lib-old': { ...entry(old, '1.10'), as: 'lib' } } });
  expect((await project.imgbuild('plan new')).stderr).toContain('set its tracking_ref to its pin');
  project.write({ 'manifest.yaml': project.read('manifest.yaml').replace('main', tip) });
  expect((await call(project, 'bump lib')).sources).toMatchObject([{ from: tip, to: tip }]);
  expect((await project.imgbuild('plan new')).stderr).toBe('');
});
