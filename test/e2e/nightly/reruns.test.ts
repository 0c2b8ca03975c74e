import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Repo } from '../../support/git.js';
import { withStatus, type Folder } from '../../support/project.js';
import { flavor, followingUpstream, newProject, NIGHTLY } from './project.js';

const pinIn = (project: Folder, run: any): string =>
  JSON.parse(project.read(run.lock.replace(project.path, ''))).pins.lib.commit;

test('a rerun resumes its date and revision, until the manifest is edited', async () => {
  using upstream = new Repo({ state: 'old' });
  const old = upstream.git('rev-parse', 'HEAD');
  using project = newProject(followingUpstream(upstream));
  const broken = upstream.commit({ state: 'broken' });
  expect(pinIn(project, await project.json(`${NIGHTLY} --bump`))).toBe(broken);
  const fixed = upstream.commit({ state: 'fixed' });

  // The manifest is as the run wrote it, but for a comment.
  project.write({ 'manifest.yaml': `# Our pins\n${project.read('manifest.yaml')}` });
  expect((await project.imgbuild(`${NIGHTLY} --bump`)).stdout).toMatch(/^bump +kept the pins of the earlier run$/m);
  // And now as the run read it.
  project.git('checkout', 'manifest.yaml');
  const again = await project.json(`${NIGHTLY} --bump`);
  expect([again.resumed, pinIn(project, again), withStatus(again.build, 'built')]).toEqual([true, broken, []]);

  const second = await project.json(`${NIGHTLY} --bump --revision 2`);
  expect([second.resumed, pinIn(project, second)]).toEqual([false, fixed]);
  expect(second.publish.images[0].digest).not.toBe(again.publish.images[0].digest);

  project.commit({ 'manifest.yaml': project.read('manifest.yaml').replace(fixed, old) });
  const edited = await project.json(`${NIGHTLY} --revision 2`, 3);
  expect([edited.resumed, pinIn(project, edited), edited.troubles]).toEqual([
    false,
    old,
    [expect.stringContaining('--revision')],
  ]);
});

test('a rerun of the whole family bumps the sources that a run of one flavor left out', async () => {
  using upstream = new Repo({ state: 'old' });
  using project = newProject({ ...followingUpstream(upstream), ...flavor('tools') });
  const tip = upstream.commit({ state: 'new' });
  await project.json(`${NIGHTLY} tools --bump --only build`);
  expect(pinIn(project, await project.json(`${NIGHTLY} --bump --only build`))).toBe(tip);
  // The later steps can be run on their own, on those builds.
  expect((await project.json(`${NIGHTLY} --only publish,report`)).publish.images).toMatchObject([
    { status: 'published' },
    { status: 'published' },
  ]);
});

test('a run of one flavor does not answer for its stale child, which an earlier run built', async () => {
  using project = newProject({ ...flavor('a'), ...flavor('child', { parent: 'a' }) });
  await project.json(NIGHTLY);
  project.write({ 'dockerfiles/a.txt': 'another' });
  const run = await project.json(`${NIGHTLY} a --revision 2`);
  expect(run.publish.images).toMatchObject([{ flavor: 'a', status: 'published' }]);
  expect((await project.json('report', 1)).problems).toEqual(['child amd64 build is pending']);
});

test('a run of one flavor tests the final image of a parent that it builds on and publishes', async () => {
  const tests = { ok: { host: ['true'] } };
  using project = newProject({ ...flavor('a', { tests }), ...flavor('child', { parent: 'a', tests }) });
  const run = await project.json(`${NIGHTLY} child`);
  expect(run.promote).toMatchObject([
    { flavor: 'a', status: 'promoted' },
    { flavor: 'child', status: 'promoted' },
  ]);
  expect((await project.imgbuild(`report --lock ${run.lock}`)).stdout).toContain('The run passed.');
});

test('a lock and a DOCKER_TAGS list beside the records disturb no command', async () => {
  using project = newProject(flavor('app', { tests: { unit: { host: ['true'] } } }));
  await project.json('plan --all --out run/lock.json');
  await project.json('flavor app --lock run/lock.json --records run');
  const padding = ' '.repeat(6_000_000);
  project.write({ 'run/large-lock.json': project.read('run/lock.json') + padding, 'run/tags.json': '[]' });
  expect((await project.json('verify app --records run')).ok).toBe(true);
  expect((await project.json('publish --from run')).outcome).toBe('done');
  expect((await project.json('report --records run --lock run/lock.json')).ok).toBe(true);
});

test.each([
  ['one folder', 'records', 'records'],
  ['two folders', 'first', 'second'],
])(
  'of two builds in %s, the later is published, although the clock was fast for the first',
  async (_, first, second) => {
    using project = newProject({
      ...flavor('app'),
      'fast-clock.cjs': `const Real = Date;
      globalThis.Date = class extends Real {
        constructor(...given) { super(...(given.length > 0 ? given : [Real.now() + 600_000])); }
        static now() { return Real.now() + 600_000; }
      };`,
    });
    const build = (folder: string, env = {}) =>
      project.json(`flavor app --date 2026-01-05 --records ${folder}`, 0, env);
    await build(first, { NODE_OPTIONS: `--require=${project.file('fast-clock.cjs')}` });
    const [record] = readdirSync(project.file(first));
    expect(Date.parse(JSON.parse(project.read(`${first}/${record}`)).writtenAt)).toBeGreaterThan(Date.now());
    project.write({ 'dockerfiles/app.txt': 'edited' });
    const { fingerprint } = (await build(second)).images[0];

    const { images } = await project.json(`publish --from ${first} --from ${second}`);
    const shown = await project.json(`inspect ${images[0].repository}@${images[0].digest}`);
    expect(JSON.stringify(shown)).toContain(fingerprint);
  },
);

test('a run with a date in the future takes a flag, fails the nights after it, and is undone by one of them', async () => {
  using project = newProject(flavor('app', { tests: { unit: { host: ['true'] } } }));
  const future = 'run --publish --date 2062-12-24';
  expect((await project.json(future, 3)).error.code).toBe('future-date');
  await project.json(`${future} --allow-future`);
  project.write({ 'dockerfiles/app.txt': 'edited' });
  expect((await project.json(NIGHTLY, 3)).troubles[0]).toMatch(/^moving a tag was refused: .*app-2062-12-24/);
  const { publish, promote } = await project.json(`${NIGHTLY} --allow-older`);
  expect(promote).toEqual([{ flavor: 'app', status: 'promoted', digest: publish.images[0].digest }]);
  await project.json('run --publish --date 2026-01-06');
});

test('promote finds a release by hand that got only the moving tag, after a scheduled one', async () => {
  const tags = { final: ['type=schedule,pattern=nightly-{{date}}', 'type=raw,value=latest'] };
  using project = newProject(flavor('app', { tags, tests: { unit: { host: ['true'] } } }));
  await project.json(NIGHTLY, 0, { GITHUB_EVENT_NAME: 'schedule' });
  project.write({ 'dockerfiles/app.txt': 'edited' });
  const { publish } = await project.json('run --publish --date 2026-01-06 --only build,verify,publish');
  expect((await project.json('promote app')).images[0].digest).toBe(publish.images[0].digest);
});
