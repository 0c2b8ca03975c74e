import { afterEach, beforeEach, expect, test } from 'vitest';
import { metadata, publish, tags } from '../../../src/index.js';
import { run, testEnv } from '../../support/cli.js';
import type { Folder } from '../../support/project.js';
import { smallProject } from '../project/harness.js';

const env = testEnv({
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_COMMITTER_DATE: '2025-01-09T23:30:00-08:00',
});
let folder: Folder;

const git = (args: string): Promise<string> =>
  run('git', `-c user.name=t -c user.email=t@example.com ${args}`.split(' '), { cwd: folder.path, env });
const namesFor = async (...rules: string[]): Promise<readonly string[]> =>
  (await metadata({ cwd: folder.path, env, tags: rules })).tags;

beforeEach(async () => {
  folder = smallProject();
  await git('init -b main');
  await git('commit --allow-empty -m first');
});
afterEach(() => {
  folder.remove();
});

test('the branch, commit, its date and the remote come from git', async () => {
  const sha = await git('rev-parse HEAD');
  await git('remote add origin https://me:secret@example.com/acme/app.git');
  expect(await namesFor('type=edge', 'type=ref,event=branch', "{{commit_date 'YYYYMMDD'}}", 'type=sha')).toEqual([
    'edge',
    'main',
    '20250110',
    `sha-${sha.slice(0, 7)}`,
  ]);
  expect((await metadata({ cwd: folder.path, env })).labels).toMatchObject({
    'org.opencontainers.image.revision': sha,
    'org.opencontainers.image.source': 'https://example.com/acme/app',
  });
});

test("the default branch is the remote's", async () => {
  await git('update-ref refs/remotes/origin/release/next HEAD');
  await git('symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/release/next');
  expect(await namesFor('type=edge')).toEqual([]);
  await git('switch -c release/next');
  expect(await namesFor('type=edge', '{{branch}}')).toEqual(['edge', 'release-next']);
});

test('a detached commit takes its git tag, else its branch, else no ref', async () => {
  await git('switch --detach');
  expect(await namesFor()).toEqual(['main']);
  await git('tag -a v1.2.3 -m release');
  expect(await namesFor()).toEqual(['v1.2.3', 'latest']);
  await git('commit --allow-empty -m second');
  expect(await namesFor()).toEqual([]);
});

test('outside git, {{sha}} is an error and not an empty text', async () => {
  using plain = smallProject();
  await expect(metadata({ cwd: plain.path, env, tags: ['a-{{sha}}'] })).rejects.toThrow('needs a git commit');
});

test("an empty {{branch}} in a project's rule stops `tags` and `publish`", async () => {
  folder.write({ 'imgbuild.yaml': { tags: { final: ['{{branch}}-{{flavor}}'] } } });
  const options = { cwd: folder.path, env };
  expect((await tags(options)).images[0]?.tags).toEqual(['main-base']);
  await git('tag v1');
  await git('switch --detach');
  folder.write({ 'built.json': JSON.stringify([{ flavor: 'base', stage: 'final', priority: 900, tag: '' }]) });
  const expected = /tag rule "\{\{branch\}\}-\{\{flavor\}\}": it gives "-base"/;
  await expect(tags(options)).rejects.toThrow(expected);
  await expect(publish({ ...options, from: ['built.json'] })).rejects.toThrow(expected);
});
