import { expect, onTestFinished, test } from 'vitest';
import { Repo } from '../../support/git.js';
import { startGithub } from '../../support/github.js';

async function setUp() {
  const upstream = new Repo({ a: '1\n' });
  const old = upstream.git('rev-parse', 'HEAD');
  upstream.side('refs/pull/1/head', { one: '1\n' });
  const project = new Repo({
    'images/imgbuild.yaml': { arch: 'amd64' },
    'images/manifest.yaml': `# Pins\nlib:\n  url: ${upstream.path}\n  latest_verified_commit: ${old}\n  patches:\n    pull/1/head:\n`,
    'images/flavors/app.yaml': {
      image: 'scratch',
      sources: 'lib',
      tests: { unit: { host: ['sh', '-c', 'test -z "$BREAK"'] } },
    },
    'images/dockerfiles/app.Dockerfile': 'FROM scratch\nCOPY --from=sources / /\n',
  });
  const origin = project.withOrigin();
  const github = await startGithub();
  Object.assign(project.env!, github.env, { GITHUB_RUN_ID: '42' });
  onTestFinished(() => github.stop().then(() => [upstream, project, origin].forEach((repo) => repo.remove())));
  const land = async (code: number, flags = '', env = {}) =>
    (await project.json(`-C images bump --land --date 2026-01-02 ${flags}`.trim(), code, env)).landing;
  const pushElsewhere = (files: Record<string, string>, branch = 'main') => {
    using other = new Repo();
    other.git('pull', origin.file('.git'), branch);
    const commit = other.commit(files);
    other.git('push', origin.file('.git'), `HEAD:${branch}`);
    return commit;
  };
  return { upstream, project, origin, github, land, pushElsewhere, old, tip: upstream.commit({ a: '2\n' }) };
}

const manifestOn = (origin: Repo, branch: string) => origin.git('show', `${branch}:images/manifest.yaml`);

test("a clean landing fast-forwards the branch, and takes none of the user's own work", async () => {
  const { project, origin, github, land, tip } = await setUp();
  const before = origin.git('rev-parse', 'main');
  project.commit({ 'unpushed.txt': 'mine' });
  project.write({
    'images/manifest.yaml': `${project.read('images/manifest.yaml')}# a draft note\n`,
    'staged.txt': 'mine',
    'untracked.txt': 'mine',
  });
  project.git('add', 'staged.txt');
  const state = () =>
    ['status --porcelain', 'diff', 'diff --cached', 'rev-parse HEAD', 'branch'].map((command) =>
      project.git(...command.split(' ')),
    );
  const own = state();

  expect(await land(0, '--mock')).toMatchObject({ status: 'skipped' });
  expect(await land(0)).toMatchObject({ status: 'landed', branch: 'main', commit: origin.git('rev-parse', 'main') });
  expect(origin.git('rev-parse', 'main^')).toBe(before);
  expect(origin.git('diff', '--name-only', 'main^', 'main').split('\n')).toEqual([
    'images/manifest.yaml',
    'images/patches/lib/PR-1.patch',
  ]);
  expect(manifestOn(origin, 'main')).toMatch(new RegExp(`^# Pins\n[^#]*${tip}[^#]*PR-1.patch$`));
  expect([state(), github.pulls]).toEqual([own, []]);

  await land(0);
  expect(origin.git('rev-parse', 'main^')).toBe(before);
});

test('a branch that moved is rebased on, unless it pinned that source elsewhere', async () => {
  const { upstream, project, origin, land, pushElsewhere, tip } = await setUp();
  const moved = pushElsewhere({
    'images/manifest.yaml': project.read('images/manifest.yaml').replace('# Pins', '# Our pins'),
  });
  await land(0);
  expect([origin.git('rev-parse', 'main^'), manifestOn(origin, 'main')]).toEqual([
    moved,
    expect.stringMatching(new RegExp(`^# Our pins[^]*${tip}`)),
  ]);

  const next = upstream.commit({ a: '3\n' });
  await land(0);
  const aside = upstream.side('refs/heads/hotfix', { b: '1\n' });
  pushElsewhere({ 'images/manifest.yaml': manifestOn(origin, 'main').replace(next, aside) });
  upstream.commit({ a: '4\n' });
  expect(await land(1)).toMatchObject({ status: 'proposed', reasons: ['main has other changes to lib'] });
  expect(manifestOn(origin, 'main')).toContain(aside);
});

test('a rejected push keeps its branch, and one draft pull request is opened and then updated', async () => {
  const { upstream, origin, github, land, pushElsewhere, old, tip } = await setUp();
  origin.write({
    '.git/hooks/update': '#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo protected branch; exit 1; }\n',
  });
  for (const ref of ['znightly-of-a-fork', 'a', 'b'])
    github.pulls.push({ state: 'open', base: 'main', head: { ref, repo: { full_name: 'fork/images' } } });
  let limited = false;
  github.route = () =>
    limited ? undefined : ((limited = true), [403, { message: 'secondary rate limit' }, { 'retry-after': '0' }]);

  expect(await land(1)).toMatchObject({
    status: 'proposed',
    branch: 'znightly-2026-01-02-42',
    pullRequest: { action: 'opened' },
  });
  expect(github.pulls[3]).toMatchObject({
    draft: true,
    base: 'main',
    head: { ref: 'znightly-2026-01-02-42' },
    body: expect.stringContaining('protected branch'),
  });
  expect([
    manifestOn(origin, 'main').includes(old),
    manifestOn(origin, 'znightly-2026-01-02-42').includes(tip),
  ]).toEqual([true, true]);

  const newer = upstream.commit({ a: '3\n' });
  expect(await land(1, '', { GITHUB_RUN_ID: undefined })).toMatchObject({
    branch: expect.stringMatching(/^znightly-2026-01-02-[0-9a-f]{7}$/),
    pullRequest: { action: 'updated' },
  });
  expect([github.pulls.length, manifestOn(origin, 'znightly-2026-01-02-42').includes(newer)]).toEqual([4, true]);

  const byHand = pushElsewhere({ fix: 'by hand' }, 'znightly-2026-01-02-42');
  await land(1, '', { GITHUB_RUN_ID: '44' });
  expect([origin.git('rev-parse', 'znightly-2026-01-02-42'), github.comments[0]?.body]).toEqual([
    byHand,
    expect.stringContaining('znightly-2026-01-02-44'),
  ]);
  expect((await land(1, '', { GITHUB_RUN_ID: '45', GITHUB_TOKEN: undefined })).reasons[1]).toContain(
    'Set GITHUB_TOKEN',
  );
});

test('the pins of an earlier bump land as they were built, and only if the run went well', async () => {
  const { upstream, project, origin, land, old, tip } = await setUp();
  await project.json('-C images bump');
  upstream.commit({ a: 'untested\n' });
  await project.json(`-C images flavor app --source-overrides lib=#${old}`);
  expect(await land(3)).toMatchObject({ status: 'refused' });

  await project.json('-C images plan --out ../.git/lock.json --date 2026-01-02');
  const locked = '--lock ../.git/lock.json';
  expect((await land(1, locked)).reasons).toEqual(['app final amd64 was never built']);
  await project.json(`-C images flavor app ${locked}`);
  expect((await land(1, locked)).reasons).toEqual(['app unit amd64 was not run']);
  await project.json('-C images verify app', 1, { BREAK: '1' });
  expect((await land(1)).reasons).toEqual(['app unit amd64 failed: exit code 1']);
  await project.json('-C images verify app');
  await land(0, locked);
  expect(manifestOn(origin, 'main')).toContain(tip);
});

test('a hand-written patch is neither pushed as a draft nor reverted, and an amended proposal stays', async () => {
  const { upstream, project, origin, land, old } = await setUp();
  const patch = upstream.git('format-patch', '--stdout', '-1', 'refs/pull/1/head');
  project.commit({
    'images/manifest.yaml': project.read('images/manifest.yaml').replace('pull/1/head', 'file://own.patch'),
    'images/own.patch': `${patch}\n`,
  });
  project.git('push');
  project.write({ 'images/own.patch': `${patch.replace('Change one', 'A draft')}\n` });
  const { status, branch } = await land(1);
  expect([status, manifestOn(origin, 'main').includes(old)]).toEqual(['proposed', true]);
  expect(origin.git('diff', '--name-only', 'main', branch)).toBe('images/manifest.yaml');

  using colleague = new Repo();
  colleague.git('pull', origin.file('.git'), branch);
  colleague.git('commit', '--amend', '--no-edit', '--date=2026-01-01T00:00:00Z');
  colleague.git('push', '--force', origin.file('.git'), `HEAD:${branch}`);
  await land(1);
  expect(origin.git('rev-parse', branch)).toBe(colleague.git('rev-parse', 'HEAD'));
});

test("a bump from a git hook leaves the hook's repository alone", async () => {
  const { project } = await setUp();
  const state = () => [project.read('.git/config'), project.git('rev-parse', 'HEAD'), project.git('ls-files', '-s')];
  const before = state();
  await project.json('-C images bump', 0, {
    GIT_DIR: project.file('.git'),
    GIT_INDEX_FILE: project.file('.git/index'),
  });
  expect(state()).toEqual(before);
});
