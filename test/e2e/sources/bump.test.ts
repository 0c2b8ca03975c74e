import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';

const STALE = 'a'.repeat(40);
const projectWith = (manifest: object) => new Folder({ 'imgbuild.yaml': '', 'manifest.yaml': manifest });
const byName = ({ sources }: any) => Object.fromEntries(sources.map((source: any) => [source.name, source]));

test('bump follows the exact branch, then the peeled tag, and goes on past an upstream that is down', async () => {
  using upstream = new Repo({ file: 'one' });
  const tagged = upstream.git('rev-parse', 'HEAD');
  upstream.git('tag', '--annotate', '-m', 'A release', 'v1.10');
  upstream.git('branch', 'a/main');
  upstream.git('branch', 'a/refs/heads/main');
  upstream.git('branch', 'only/stable');
  const tip = upstream.commit({ file: 'two' });
  upstream.git('tag', 'main', tagged);
  const entry = (ref: string, url = upstream.path) => ({ url, tracking_ref: ref, latest_verified_commit: STALE });
  using project = projectWith({
    branch: entry('main', 'https://forge.invalid/acme/lib.git'),
    tag: { ...entry('v1.10'), mode: 'pip-vcs' },
    alike: entry('stable'),
    down: entry('main', 'http://user:hunter2@127.0.0.1:9/lib.git'),
    fixed: { mode: 'pip-constraint', version: 'X.Y.Z' },
  });
  project.env = {
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: `url.${upstream.path}.insteadOf`,
    GIT_CONFIG_VALUE_0: 'https://forge.invalid/acme/lib.git',
  };
  const before = project.read('manifest.yaml');

  await project.json('bump --dry-run', 1);
  expect(project.read('manifest.yaml')).toBe(before);
  const { code, stdout, stderr } = await project.imgbuild('bump');
  expect(project.read('manifest.yaml')).toBe(before.replace(STALE, tip).replace(STALE, tagged));
  expect(stdout).toContain(`https://forge.invalid/acme/lib/compare/${STALE}...${tip}`);
  expect(stdout).toMatch(/alike +failed .* no branch, tag or commit "stable"/);
  expect(stdout).toMatch(/down +failed .* cannot read/);
  expect([code, stdout + stderr]).toEqual([1, expect.not.stringContaining('hunter2')]);
  expect((await call(project, 'bump Branch')).files).toEqual([]);
});

test('bump freezes pull requests, mirror branches and files, so that they apply in order', async () => {
  using upstream = new Repo({ a: '1\n', b: '1\n' });
  upstream.side('refs/pull/7/head', { a: '2\n' }, { latin: Buffer.from('caf\xe9\r\n', 'latin1') });
  using mirror = new Repo();
  mirror.git('pull', upstream.path, 'main');
  mirror.side('refs/pull/7/head', { c: 'from the mirror\n' });
  const start = mirror.side('refs/heads/patch/x', { b: '2\n' });
  const tip = upstream.commit({ b: '3\n' });
  // This branch merges upstream, and settles a conflict on the way.
  mirror.git('checkout', start);
  mirror.git('pull', '--no-rebase', '--no-commit', '--strategy=ours', upstream.path, 'main');
  mirror.git('update-ref', 'refs/heads/patch/x', mirror.commit({ b: '5\n' }));
  mirror.side('refs/own', { d: 'own\n' });
  const patches = { 'pull/7/head': null, 'mirror/pull/7/head': null, 'mirror/patch/x': null, 'file://own.patch': null };
  using project = projectWith({ lib: { url: upstream.path, mirror_url: mirror.path, tracking_ref: 'main', patches } });
  project.write({ 'own.patch': `${mirror.git('format-patch', '--stdout', 'main..refs/own')}\n` });

  const { lib } = byName(await call(project, 'bump --output out/pins.yaml'));
  expect(existsSync(project.file('patches'))).toBe(false);
  const files = lib.patches.map(({ file }: any) => file);
  expect(files).toEqual([
    'patches/lib/PR-7.patch',
    'patches/lib/mirror-PR-7.patch',
    'patches/lib/mirror-patch-x.patch',
    'own.patch',
  ]);
  using clone = new Repo();
  clone.git('pull', upstream.path, tip);
  clone.git('am', '--3way', '--keep-cr', ...files.map((file: string) => project.file(`out/${file}`)));
  expect(['a', 'b', 'c', 'd'].map((file) => clone.read(file))).toEqual(['2\n', '5\n', 'from the mirror\n', 'own\n']);
  expect(clone.git('rev-parse', 'HEAD:latin')).toBe(upstream.git('rev-parse', 'refs/pull/7/head:latin'));

  using outside = new Folder();
  expect((await call(outside, ['bump', '--manifest', project.file('out/pins.yaml')])).sources[0].status).toBe(
    'unchanged',
  );
});

test.each([
  ['with a merge commit', ['--no-ff'], false],
  ['with a merge commit, and changed since', ['--no-ff'], true],
  ['by a fast-forward', ['--ff-only'], false],
  ['squashed', ['--squash'], false],
])('a pull request that was merged %s fails nothing, and is named', async (_, how, changedSince) => {
  using upstream = new Repo({ a: '1\n' });
  upstream.side('refs/pull/1/head', { a: '2\n' }, { a: '3\n' });
  upstream.git('merge', ...how, 'refs/pull/1/head');
  const tip = upstream.commit({ other: 'later', ...(changedSince && { a: '4\n' }) });
  using project = projectWith({ lib: { url: upstream.path, tracking_ref: 'main', patches: { 'pull/1/head': null } } });
  const { code, stderr } = await project.imgbuild('bump');
  expect([code, stderr]).toEqual([0, expect.stringContaining('upstream has merged the patch pull/1/head')]);
  expect(project.read('manifest.yaml')).toContain(tip);
  if (project.read('patches/lib/PR-1.patch') !== '')
    upstream.git('am', '--3way', project.file('patches/lib/PR-1.patch'));
  expect(upstream.git('diff', tip)).toBe('');
});

test('a source whose patch conflicts keeps its pin and its patch file', async () => {
  using upstream = new Repo({ a: '1\n' });
  upstream.side('refs/pull/1/head', { a: 'theirs\n' });
  using project = projectWith({
    lib: { url: upstream.path, patches: { 'pull/1/head': null } },
    plain: { url: upstream.path },
  });
  const first = byName(await call(project, 'bump')).lib.to;
  const patch = project.read('patches/lib/PR-1.patch');
  upstream.side('refs/pull/1/head', { a: 'theirs, again\n' });
  const tip = upstream.commit({ a: 'ours\n' });

  const { lib, plain } = byName(await project.json('bump', 1));
  expect(lib).toMatchObject({
    status: 'failed',
    reason: expect.stringMatching(/pull\/1\/head does not apply.*CONFLICT/),
  });
  expect(plain.to).toBe(tip);
  expect([project.read('manifest.yaml').includes(first), project.read('patches/lib/PR-1.patch')]).toEqual([
    true,
    patch,
  ]);
});
