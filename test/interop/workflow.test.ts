import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT, run } from '../support/cli.js';
import { Repo } from '../support/git.js';
import { Folder } from '../support/project.js';
import { digestAt, platformsAt, tagsAt } from '../support/skopeo.js';
import { failed, passed } from './act.js';
import { openSite, type ProjectFixture } from './workflow-fixture.js';

// One story: each test goes on from what the last one left.

let upstream: Repo, fixture: ProjectFixture, old: string;

beforeAll(async () => {
  upstream = new Repo({ a: '1\n' });
  old = upstream.git('rev-parse', 'HEAD');
  fixture = await openSite(upstream, old);
});
afterAll(async () => {
  await fixture.close();
  upstream.remove();
});

const night = (today: string) => fixture.trigger('imgbuild.yml', { event: 'schedule', today });
const byHand = (inputs: Record<string, string | boolean>) =>
  fixture.trigger('imgbuild-manual.yml', { event: 'workflow_dispatch', inputs });
const pullRequest = (from: string, draft = false) =>
  fixture.trigger('imgbuild.yml', {
    event: 'pull_request',
    today: '2026-01-05',
    ref: 'refs/pull/7/merge',
    payload: { number: 7, pull_request: { number: 7, draft, head: { repo: { full_name: from } } } },
  });
const final = (tag: string) => digestAt(`${fixture.host}/final:${tag}`);
const manifestOf = ({ origin }: ProjectFixture) => origin.git('show', 'main:images/manifest.yaml');

/** Every file of the registry, with the time of its last write. */
function writes(pattern = /./): string[] {
  const { dataDir } = fixture.registry;
  const files = readdirSync(dataDir, { recursive: true, encoding: 'utf8' }).filter((file) => pattern.test(file));
  return files.sort().map((file) => `${file} ${statSync(`${dataDir}/${file}`).mtimeMs}`);
}
const REAL = /repositories\/(staging|mealkit|final)\//;

test('from empty registries, a scheduled run ends with the same tags, pins and platforms as "run"', async () => {
  const tip = upstream.commit({ a: '2\n' });
  const twin = await openSite(upstream, old);
  try {
    const [jobs] = await Promise.all([
      night('2026-01-01'),
      twin.project.json('-C images run --publish --bump --land --date 2026-01-01'),
    ]);
    expect(passed(jobs).filter((id) => !/^(build|test)_/.test(id))).toEqual(['land', 'plan', 'publish', 'report']);
    const [releases, expected] = await Promise.all([fixture.releases(), twin.releases()]);
    expect(releases).toEqual(expected);
    expect(releases).toMatchObject({
      'final:latest-verified': { amd64: [tip], arm64: [tip] },
      'final:gemma-latest-verified': { amd64: [tip] },
      'mealkit:jax-2026-01-01': { amd64: [tip], arm64: [tip] },
    });
    expect(manifestOf(fixture)).toContain(tip);
    expect(manifestOf(fixture)).toBe(manifestOf(twin));
    expect([fixture.github.issues, fixture.github.pulls]).toEqual([[], []]);

    expect(jobs.report!.log).toMatch(/^set up, fork=, logins in \/docker\.[^]*real=true\n[^]*12%3A30\.xml/m);
    expect(jobs.plan!.log).not.toContain('out of date');
  } finally {
    await twin.close();
  }
});

test('a night without changes starts no build and no test, and adds a dated tag', async () => {
  expect(passed(await night('2026-01-02'))).toEqual(['land', 'plan', 'publish', 'report']);
  expect(await final('jax-2026-01-02')).toBe(await final('jax-2026-01-01'));
});

test('when a branch breaks, the rest is published and promoted, the pins wait, and an issue is filed', async () => {
  const tip = upstream.commit({ a: '3\n' });
  const file = 'images/dockerfiles/gemma.Dockerfile';
  const whole = fixture.project.read(file);
  fixture.push({ [file]: whole.replace('COPY', 'RUN false\nCOPY') });

  const jobs = await night('2026-01-03');
  expect(failed(jobs)).toEqual(['build_gemma_mealkit_amd64', 'land', 'publish', 'report']);
  expect(Object.keys(jobs).filter((id) => /base|gemma|alert/.test(id))).toEqual(['build_gemma_mealkit_amd64']);
  expect(await final('latest-verified')).toBe(await final('jax-2026-01-03'));
  expect(await final('latest-verified')).not.toBe(await final('jax-2026-01-02'));
  expect([await final('gemma-2026-01-03'), await final('gemma')]).toEqual([undefined, await final('gemma-2026-01-02')]);
  expect(manifestOf(fixture)).not.toContain(tip);
  expect(fixture.github.pulls).toMatchObject([{ draft: true, head: { ref: 'znightly-2026-01-03-42' } }]);
  expect(fixture.github.issues).toMatchObject([
    { body: expect.stringMatching(/job publish failed[^]*imgbuild triage gemma/) },
  ]);
  expect(jobs.report!.log).toContain('real=true');
  fixture.push({ [file]: whole });
});

test('a scheduled run that cannot plan says so in the same issue', async () => {
  const settings = fixture.project.read('images/imgbuild.yaml');
  fixture.push({ 'images/imgbuild.yaml': `${settings}mistake: 1\n` });
  const jobs = await night('2026-01-04');
  fixture.push({ 'images/imgbuild.yaml': settings });
  expect([failed(jobs), Object.keys(jobs)]).toEqual([['plan'], ['plan', 'alert']]);
  expect(fixture.github.issues).toHaveLength(1);
  expect(fixture.github.comments).toMatchObject([
    { body: expect.stringMatching(/without a report[^]*actions\/runs\/42/) },
  ]);
});

test('a list of jobs that GitHub dropped fails the run, and nothing is published', async () => {
  const jobs = await fixture.trigger('imgbuild.yml', { event: 'workflow_dispatch', dropsOutputs: true });
  expect([failed(jobs), Object.keys(jobs)]).toEqual([
    ['plan_lost', 'report'],
    ['plan', 'plan_lost', 'report'],
  ]);
  expect(jobs.plan_lost!.log).toContain('contains the value of a secret');
});

test("a pull request is a mock run, a fork's writes to no registry, and a draft starts nothing", async () => {
  fixture.project.side('refs/pull/7/merge', { 'images/dockerfiles/gemma.txt': 'gemma 2\n' });
  fixture.project.git('push', 'origin', 'refs/pull/7/merge');
  const [real, main] = [writes(REAL), fixture.origin.git('rev-parse', 'main')];
  expect(real).not.toEqual([]);
  expect(passed(await pullRequest('acme/images', true))).toEqual([]);
  expect(passed(await pullRequest('acme/images'))).toEqual([
    ...['build_gemma_final_amd64', 'build_gemma_mealkit_amd64', 'plan', 'publish', 'report', 'test_gemma_smoke_amd64'],
  ]);
  expect(await tagsAt(`${fixture.host}/mock-final`)).toContain('gemma-latest-verified');
  expect([writes(REAL), fixture.origin.git('rev-parse', 'main')]).toEqual([real, main]);

  const all = writes();
  const jobs = await pullRequest('stranger/images');
  expect(passed(jobs)).toEqual(['fork_amd64', 'fork_arm64']);
  expect(jobs.fork_amd64!.log).toMatch(/fork=true[^]*skipping jax unit[^]*verify +1 passed/);
  expect(writes()).toEqual(all);
});

test('shell syntax in an input stays text', async () => {
  using folder = new Folder();
  const touch = `touch ${folder.file('ran')}`;
  const text = `"; ${touch}; '$(${touch})' \`${touch}\` \${{ github.token }}\n${touch}`;
  const dispatch = (inputs: Record<string, string>) =>
    fixture.trigger('imgbuild.yml', { event: 'workflow_dispatch', inputs });
  const runs = await Promise.all([
    dispatch({ SOURCE_OVERRIDES: text }),
    ...['verify', 'promote', 'rollback', 'release'].map((ACTION) =>
      byHand({ ACTION, FLAVOR: 'gemma', IMAGE: text, REASON: text }),
    ),
    byHand({ ACTION: 'trial', FLAVOR: 'gemma', BASE_IMAGE: text, PATCHES: text }),
  ]);
  expect(runs.map((jobs) => failed(jobs).join())).toEqual([
    ...['plan', 'resolve', 'promote', 'rollback', 'release', 'test,trial'],
  ]);
  expect(runs[0]!.plan!.log).toContain('cannot read "";"');
  expect(JSON.stringify(runs)).not.toContain(fixture.github.env.GITHUB_TOKEN);
  expect(existsSync(folder.file('ran'))).toBe(false);
});

test('the manual workflow rolls back, verifies and promotes a named image', async () => {
  const [earlier, later] = [await final('jax-2026-01-02'), await final('jax-2026-01-03')];
  const REASON = '--force "$(slow)"';
  expect(passed(await byHand({ ACTION: 'rollback', FLAVOR: 'jax', REASON, MOVING: true }))).toEqual(['rollback']);
  expect([await final('latest-verified'), await final('latest')]).toEqual([earlier, earlier]);
  expect(JSON.stringify(await fixture.project.json('-C images history jax'))).toContain(JSON.stringify(REASON));

  const verified = await byHand({ ACTION: 'verify', FLAVOR: 'jax', IMAGE: later!, FORCE: true });
  expect(passed(verified)).toEqual(['resolve', 'test']);
  expect(verified.test!.log.match(/unit a\w+64 GPU=.*: passed/g)).toHaveLength(4);
  expect(verified.test!.log).toContain('h100: $(x)');

  const promote = { ACTION: 'promote', FLAVOR: 'jax', IMAGE: 'jax-2026-01-03' };
  expect(failed(await byHand(promote))).toEqual(['promote']);
  expect(passed(await byHand({ ...promote, FORCE: true, REASON: 'a false alarm' }))).toEqual(['promote']);
  expect(await final('latest-verified')).toBe(later);

  expect(passed(await byHand({ ACTION: 'release', FLAVOR: 'gemma', RELEASE: '26.01 jax' }))).toEqual(['release']);
  expect(await final('jax-26.01')).toBe(later);
});

test('a trial builds and tests one flavor with another base and patches, and touches nothing real', async () => {
  upstream.side('refs/pull/1/head', { one: '1\n' });
  upstream.side('refs/pull/2/head', { two: '2\n' });
  const real = writes(REAL);
  const [based, patched] = await Promise.all([
    byHand({ ACTION: 'trial', FLAVOR: 'gemma', BASE_IMAGE: `${fixture.host}/busybox:base` }),
    byHand({ ACTION: 'trial', FLAVOR: 'jax', PATCHES: 'lib=pull/1/head,pull/2/head' }),
  ]);
  expect(passed(based)).toEqual(['resolve', 'test', 'trial']);
  expect(based.trial!.log).not.toContain('jax mealkit');
  expect(passed(patched)).toEqual(['resolve', 'test', 'trial']);
  expect(patched.trial!.log).toMatch(/jax +final +amd64 +built/);
  expect(writes(REAL)).toEqual(real);
});

test("action.yml's publish step combines images under tag rules, and gives its outputs", async () => {
  using folder = new Folder();
  const action = parse(readFileSync(`${ROOT}action.yml`, 'utf8'));
  const { images } = await fixture.project.json(`inspect ${fixture.host}/final:jax`);
  const inputs = {
    SOURCE_IMAGE: images.map(({ digest }: any) => `${fixture.host}/final@${digest}\n`).join(''),
    TARGET_IMAGE: `${fixture.host}/shipped`,
    TARGET_TAGS: 'type=raw,value=one\ntype=raw,value=two,priority=900\n',
  };
  expect(Object.keys(action.inputs)).toEqual(Object.keys(inputs));
  // The step before it would build imgbuild anew, under the other tests' feet.
  const step = action.runs.steps.at(-1);
  expect(step.env).toEqual(Object.fromEntries(Object.keys(inputs).map((name) => [name, `\${{ inputs.${name} }}`])));
  const env = { ...inputs, GITHUB_ACTIONS: 'true', GITHUB_ACTION_PATH: ROOT, GITHUB_OUTPUT: folder.file('output') };
  await run('bash', ['-ec', step.run], { cwd: folder.path, env });
  const written = folder.read('output').matchAll(/^(\w+)<<(.+)\n([^]*?)\n\2$/gm);
  const outputs = Object.fromEntries([...written].map(([, name, , text]) => [name, text]));
  expect(await platformsAt(`${fixture.host}/shipped:one`)).toEqual(['amd64', 'arm64']);
  expect(outputs).toMatchObject({
    digest: await digestAt(`${fixture.host}/shipped:two`),
    tags: `${fixture.host}/shipped:two\n${fixture.host}/shipped:one`,
  });
});
