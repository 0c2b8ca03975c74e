import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../support/cli.js';
import { Repo } from '../support/git.js';
import { Folder } from '../support/project.js';
import { digestAt, platformsAt, tagsAt } from '../support/skopeo.js';
import { runStep } from './actions-runner.js';
import { jobsWith, openSite, passed, type ProjectFixture } from './workflow-fixture.js';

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

const night = (date: string) => fixture.trigger('imgbuild.yml', date, { event: 'schedule' });
const byHand = (inputs: Record<string, string | boolean>) =>
  fixture.trigger('imgbuild-manual.yml', '', { event: 'workflow_dispatch', inputs });
const pullRequest = (from: string, sha: string, draft = false) =>
  fixture.trigger('imgbuild.yml', '2026-01-05', {
    event: 'pull_request',
    sha,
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
    passed(jobs);
    expect(jobsWith(jobs, 'skipped')).toEqual(['alert', 'fork_amd64', 'fork_arm64']);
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

    expect(
      ['build_jax_final_amd64', 'build_jax_final_arm64', 'test_jax_unit_amd64'].map((id) => jobs[id]!.runners),
    ).toEqual([['big'], ['ubuntu-24.04-arm'], ['gpu,a100', 'gpu,h100: $(x)']]);
    expect(jobs.report!.log).toMatch(/^set up[^]*real=true\nbadges\n/);
    expect(jobs.plan!.log).not.toContain('out of date');
  } finally {
    await twin.close();
  }
});

test('a night without changes starts no build and no test, and adds a dated tag', async () => {
  expect(passed(await night('2026-01-02'))).toEqual(['plan', 'publish', 'land', 'report']);
  expect(await final('jax-2026-01-02')).toBe(await final('jax-2026-01-01'));
});

test('when a branch breaks, the rest is published and promoted, the pins wait, and an issue is filed', async () => {
  const tip = upstream.commit({ a: '3\n' });
  const file = 'images/dockerfiles/gemma.Dockerfile';
  const whole = fixture.project.read(file);
  fixture.push({ [file]: whole.replace('COPY', 'RUN false\nCOPY') });

  const jobs = await night('2026-01-03');
  expect(jobsWith(jobs, 'failure')).toEqual(['build_gemma_mealkit_amd64', 'publish', 'land', 'report']);
  expect(jobsWith(jobs, 'skipped')).toEqual([
    ...['build_base_final_amd64', 'build_base_final_arm64', 'build_gemma_final_amd64', 'test_gemma_smoke_amd64'],
    ...['alert', 'fork_amd64', 'fork_arm64'],
  ]);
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
  expect([jobsWith(jobs, 'failure'), jobsWith(jobs, 'success')]).toEqual([['plan'], ['alert']]);
  expect(fixture.github.issues).toHaveLength(1);
  expect(fixture.github.comments).toMatchObject([
    { body: expect.stringMatching(/without a report[^]*actions\/runs\/42/) },
  ]);
});

test("a pull request is a mock run, a fork's writes to no registry, and a draft starts nothing", async () => {
  const sha = fixture.project.side('refs/pull/7/merge', { 'images/dockerfiles/gemma.txt': 'gemma 2\n' });
  fixture.project.git('push', 'origin', 'refs/pull/7/merge');
  const [real, main] = [writes(REAL), fixture.origin.git('rev-parse', 'main')];
  expect(real).not.toEqual([]);
  expect(passed(await pullRequest('acme/images', sha, true))).toEqual([]);
  expect(passed(await pullRequest('acme/images', sha))).toEqual([
    ...['plan', 'build_gemma_mealkit_amd64', 'build_gemma_final_amd64', 'test_gemma_smoke_amd64', 'publish', 'report'],
  ]);
  expect(await tagsAt(`${fixture.host}/mock-final`)).toContain('gemma-latest-verified');
  expect([writes(REAL), fixture.origin.git('rev-parse', 'main')]).toEqual([real, main]);

  const all = writes();
  const jobs = await pullRequest('stranger/images', sha);
  expect(passed(jobs)).toEqual(['fork_amd64', 'fork_arm64']);
  expect(jobs.fork_amd64!.log).toMatch(/fork=true[^]*skipping jax unit[^]*verify +1 passed/);
  expect(writes()).toEqual(all);
});

test('shell syntax in an input stays text', async () => {
  using folder = new Folder();
  const touch = `touch ${folder.file('ran')}`;
  const text = `"; ${touch}; '$(${touch})' \`${touch}\` \${{ github.token }}\n${touch}`;
  const dispatch = (inputs: Record<string, string>) =>
    fixture.trigger('imgbuild.yml', '2026-01-05', { event: 'workflow_dispatch', inputs });
  const runs = await Promise.all([
    dispatch({ CUDA_IMAGE: text }),
    dispatch({ SOURCE_OVERRIDES: text }),
    ...['verify', 'promote', 'rollback'].map((ACTION) =>
      byHand({ ACTION, FLAVOR: 'gemma', IMAGE: text, REASON: text }),
    ),
    byHand({ ACTION: 'trial', FLAVOR: 'gemma', BASE_IMAGE: text, PATCHES: text }),
  ]);
  expect(runs.map((jobs) => jobsWith(jobs, 'failure').join())).toEqual([
    ...['plan', 'plan', 'resolve', 'promote', 'rollback', 'trial_gemma_amd64'],
  ]);
  expect(runs[0]!.plan!.log).toContain(`$(${touch})`);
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
  expect(passed(verified)).toEqual(['resolve', 'test_jax_unit_amd64', 'test_jax_unit_arm64']);
  expect(verified.resolve!.outputs.ref).toBe(`${fixture.host}/final@${later}`);

  const promote = { ACTION: 'promote', FLAVOR: 'jax', IMAGE: 'jax-2026-01-03' };
  expect(jobsWith(await byHand(promote), 'failure')).toEqual(['promote']);
  expect(passed(await byHand({ ...promote, FORCE: true, REASON: 'a false alarm' }))).toEqual(['promote']);
  expect(await final('latest-verified')).toBe(later);
});

test('a trial builds and tests one flavor with another base and patches, and touches nothing real', async () => {
  upstream.side('refs/pull/1/head', { one: '1\n' });
  upstream.side('refs/pull/2/head', { two: '2\n' });
  const real = writes(REAL);
  const [based, patched] = await Promise.all([
    byHand({ ACTION: 'trial', FLAVOR: 'gemma', BASE_IMAGE: `${fixture.host}/busybox:base` }),
    byHand({ ACTION: 'trial', FLAVOR: 'jax', PATCHES: 'lib=pull/1/head,pull/2/head' }),
  ]);
  expect(passed(based)).toEqual(['trial_gemma_amd64', 'test_gemma_smoke_amd64']);
  expect(based.trial_gemma_amd64!.log).not.toContain('jax mealkit');
  expect(passed(patched)).toEqual(['trial_jax_amd64', 'trial_jax_arm64', 'test_jax_unit_amd64', 'test_jax_unit_arm64']);
  expect(patched.trial_jax_amd64!.log).toMatch(/jax +final +amd64 +built/);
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
  const env = { GITHUB_ACTIONS: 'true', GITHUB_ACTION_PATH: ROOT };
  const { ok, outputs, log } = await runStep(action.runs.steps.at(-1), { inputs }, folder, folder.path, env);
  expect(ok, log).toBe(true);
  expect(await platformsAt(`${fixture.host}/shipped:one`)).toEqual(['amd64', 'arm64']);
  expect(outputs).toMatchObject({
    digest: await digestAt(`${fixture.host}/shipped:two`),
    tags: `${fixture.host}/shipped:two\n${fixture.host}/shipped:one`,
  });
});
