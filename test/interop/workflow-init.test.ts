import { cpSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CLI, ROOT } from '../support/cli.js';
import { pushBase, repositoriesAt } from '../support/family.js';
import { Repo } from '../support/git.js';
import { startGithub, type FakeGithub } from '../support/github.js';
import { startRegistry, type Registry } from '../support/registry.js';
import { digestAt, tagsAt } from '../support/skopeo.js';
import { Act, passed, type Trigger } from './act.js';

// One story, on one date: each test goes on from what the last one left.

const TODAY = '2026-01-01';
const act = new Act();
const [upstream, project] = [new Repo({ a: '1\n' }), new Repo()];
let registry: Registry, github: FakeGithub, origin: Repo;

beforeAll(async () => {
  [registry, github] = await Promise.all([startRegistry(), startGithub()]);
  act.env = { BASE_IMAGE: await pushBase(registry.host), BUILD_NETWORK: 'host', REGISTRY: `${registry.host}/old` };
  await project.json('init');
  const settings = {
    repositories: repositoriesAt(registry.host),
    ci: { push: ['main'], tags: ['v*'] },
  };
  const added = Object.entries(settings).map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`);
  const tags = { final: ['{{flavor}}-{{date}}', '{{flavor}}', 'type=semver,pattern={{version}}'] };
  project.write({
    '.gitignore': '*.tgz\n',
    // The other story has two architectures, and a second would double the jobs of this one.
    'imgbuild.yaml': project.read('imgbuild.yaml').replace('[amd64, arm64]', '[amd64]') + added.join(''),
    'manifest.yaml': { lib: { url: upstream.path, latest_verified_commit: upstream.git('rev-parse', 'HEAD') } },
    'flavors/banner.yaml': { parent: 'greeter', tags },
  });
  await project.json('ci github');
  project.commit({}, 'Start');
  origin = project.withOrigin();
});
afterAll(async () => {
  await Promise.all([registry.stop(), github.stop()]);
  for (const folder of [act, upstream, project, origin]) folder.remove();
});

const trigger = (given: Trigger) => act.run('imgbuild.yml', origin, github, { today: TODAY, ...given });
const datedTags = async (repository: string) =>
  (await tagsAt(`${registry.host}/${repository}`)).filter((tag) => tag.startsWith('banner-2026')).sort();
const final = (tag: string) => digestAt(`${registry.host}/final:${tag}`);
const changedBanner = (line: string) => ({
  'dockerfiles/banner.Dockerfile': `${project.read('dockerfiles/banner.Dockerfile')}${line}\n`,
});

test('a manual run of a fresh project installs imgbuild, and is a mock run', async () => {
  const jobs = await trigger({ event: 'workflow_dispatch' });
  expect(passed(jobs).filter((id) => id.startsWith('build_'))).toHaveLength(7);
  expect(jobs.plan!.log).toMatch(/added \d+ packages/);
  expect(jobs.plan!.log).not.toContain('out of date');
  expect([await datedTags('mock-final'), await final('banner')]).toEqual([[`banner-${TODAY}`], undefined]);
});

test('the schedule publishes, promotes and lands', async () => {
  const tip = upstream.commit({ a: '2\n' });
  expect(passed(await trigger({ event: 'schedule' }))).toContain('land');
  expect(await datedTags('final')).toEqual([`banner-${TODAY}`]);
  expect(await final('latest-verified')).toMatch(/^sha256:/);
  expect(origin.git('show', 'main:manifest.yaml')).toContain(tip);
  project.git('pull', '--ff-only');
});

test('a push on that date takes the next revision when an image changed, and none when nothing did', async () => {
  const first = await final(`banner-${TODAY}`);
  project.commit(changedBanner('ENV CHANGED=1'));
  project.git('push');
  expect(passed(await trigger({ event: 'push' }))).toEqual(['build_banner_final_amd64', 'plan', 'publish', 'report']);
  const tags = await datedTags('final');
  expect(tags).toEqual([`banner-${TODAY}`, expect.stringMatching(/2$/)]);
  expect([await final(tags[0]!), await final(tags[1]!)]).toEqual([first, await final('banner')]);
  expect(await final('banner')).not.toBe(first);

  const all = await tagsAt(`${registry.host}/final`);
  project.commit({ 'notes.txt': 'No image reads this.\n' });
  project.git('push');
  expect(passed(await trigger({ event: 'push' }))).toEqual(['plan', 'publish', 'report']);
  expect(await tagsAt(`${registry.host}/final`)).toEqual(all);
});

test('a git tag lets a semver rule fire', async () => {
  origin.git('tag', 'v1.2.3', 'main');
  passed(await trigger({ event: 'push', ref: 'refs/tags/v1.2.3' }));
  expect(await final('1.2.3')).toBe(await final('banner'));
});

test('a pull request changes no real tag', async () => {
  const [ref, before] = ['refs/pull/7/merge', await final('banner')];
  project.side(ref, changedBanner('ENV PROPOSED=1'));
  project.git('push', 'origin', ref);
  const payload = {
    number: 7,
    pull_request: { number: 7, draft: false, head: { repo: { full_name: 'acme/images' } } },
  };
  const jobs = await trigger({ event: 'pull_request', ref, payload });
  expect(passed(jobs)).toEqual(['build_banner_final_amd64', 'plan', 'publish', 'report']);
  expect([await final('banner'), await datedTags('final')]).toEqual([before, [expect.anything(), expect.anything()]]);
  expect([github.issues, github.pulls]).toEqual([[], []]);
});

test("the released version's workflows run with this one", async () => {
  using old = new Repo();
  cpSync(`${ROOT}test/fixtures/released/workflows`, old.path, { recursive: true });
  old.commit({
    'launcher/package.json': JSON.stringify({ name: 'launcher', version: '1.0.0', bin: { imgbuild: 'run.cjs' } }),
    'launcher/run.cjs': `#!/usr/bin/env node\nrequire(${JSON.stringify(CLI)});\n`,
  });
  using remote = old.withOrigin();
  expect(passed(await act.run('imgbuild.yml', remote, github, { event: 'schedule' }))).toEqual([
    ...['build_base_final_amd64', 'land', 'plan', 'publish', 'report', 'test_base_smoke_amd64'],
  ]);
  expect(await digestAt(`${registry.host}/old/final:latest-verified`)).toMatch(/^sha256:/);
  const inputs = { ACTION: 'verify', FLAVOR: 'base', FORCE: true };
  const jobs = await act.run('imgbuild-manual.yml', remote, github, { event: 'workflow_dispatch', inputs });
  expect(passed(jobs)).toEqual(['resolve', 'test_base_smoke_amd64']);
});
