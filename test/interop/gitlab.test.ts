import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NPM_ROUTE, ROOT, run, start } from '../support/cli.js';
import { blocksOf } from '../support/docs.js';
import { baseImage, repositoriesAt } from '../support/family.js';
import { Repo } from '../support/git.js';
import { startRegistry } from '../support/registry.js';

const LOGIN = { user: 'gitlab-ci-token', password: 'token-of-this-job' };

test("the manual's pipeline passes in gitlab-ci-local for a merge request, a schedule and a push", async ({
  onTestFinished,
}) => {
  const registry = await startRegistry({ htpasswd: LOGIN });
  onTestFinished(() => registry.stop());
  using project = new Repo({
    '.gitlab-ci.yml': blocksOf('docs/gitlab.md', 'yaml')[0]!,
    'imgbuild.yaml': {
      arch: ['amd64'],
      repositories: repositoriesAt(`${registry.host}/group/images`),
      build: { network: 'host' },
      tags: { final: ['{{flavor}}-{{date}}', '{{flavor}}', 'type=schedule', 'type=ref,event=pr'] },
    },
    'flavors/app.yaml': { image: baseImage(), tests: { smoke: { run: ['cat', '/note'], network: 'none' } } },
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nCOPY note /\n',
    'dockerfiles/note': 'first',
    'vendor/imgbuild.tgz': '',
  });
  // "npm pack" would build dist again while other tests use it.
  const packed = ['--transform=s,^,package/,', 'package.json', 'dist'];
  await run('tar', ['-czf', project.file('vendor/imgbuild.tgz'), ...packed], { cwd: ROOT });
  project.commit({});
  project.git('remote', 'add', 'origin', 'https://gitlab.invalid/group/images.git');

  const pipeline = async (variables: Record<string, string>) => {
    const all = { CI_REGISTRY: registry.host, CI_REGISTRY_USER: LOGIN.user, CI_REGISTRY_PASSWORD: LOGIN.password };
    const args = [
      `${ROOT}node_modules/gitlab-ci-local/dist/index.js`,
      ...['--shell-isolation', '--force-shell-executor', '--no-artifacts-to-source', '--ignore-predefined-vars'],
      Object.keys({ ...all, ...variables }).join(),
      ...Object.entries({ ...all, ...variables }).map((pair) => `--variable=${pair.join('=')}`),
    ];
    const env = { ...NPM_ROUTE, npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
    const { code, stdout, stderr } = await start('node22', args, { cwd: project.path, env }).finished;
    expect([code, stdout], stdout + stderr).toEqual([0, expect.stringMatching(/PASS.*images/)]);
    expect(stdout + stderr).not.toContain(LOGIN.password);
  };
  const listTags = async (name: string): Promise<string[]> => {
    const authorization = `Basic ${btoa(`${LOGIN.user}:${LOGIN.password}`)}`;
    const url = `http://${registry.host}/v2/group/images/${name}/tags/list`;
    const { tags = [] }: any = await (await fetch(url, { headers: { authorization } })).json();
    return tags
      .filter((tag: string) => !tag.startsWith('sha256-'))
      .map((tag: string) => tag.replace(/\d{4}-\d\d-\d\d/, 'DAY'))
      .sort();
  };

  await pipeline({ CI_PIPELINE_SOURCE: 'merge_request_event', CI_MERGE_REQUEST_IID: '7' });
  expect([await listTags('staging'), await listTags('final')]).toEqual([[], []]);
  expect(await listTags('mock-final')).toContain('pr-7');

  await pipeline({ CI_PIPELINE_SOURCE: 'schedule' });
  expect(await listTags('final')).toEqual(expect.arrayContaining(['app-DAY', 'app-latest-verified', 'nightly']));
  expect(readdirSync(project.file('.gitlab-ci-local/artifacts/images/report'))).toContain('index.html');

  project.commit({ 'dockerfiles/note': 'second' });
  await pipeline({ CI_PIPELINE_SOURCE: 'push' });
  expect(await listTags('final')).toContain('app-DAY.2');
});
