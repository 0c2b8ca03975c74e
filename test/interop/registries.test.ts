import { symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { expect, test } from 'vitest';
import { run } from '../support/cli.js';
import { familyFiles, repositoriesAt } from '../support/family.js';
import { Folder } from '../support/project.js';
import { DAY1, DAY2, DAY3, PASSING } from '../support/release-fixture.js';
import { startCrane, startGitea } from './other-registries.js';

test.each([
  ['Gitea', startGitea],
  ['crane registry serve', startCrane],
])('three nights, a rollback and a prune on %s', async (_, start) => {
  const { host, owner, login } = await start();
  const repositories = repositoriesAt(`${host}/${owner}`);
  const retention = { dated: '7d', staging: '7d', keepLast: 1, promoted: 1 };
  using project = new Folder({
    ...familyFiles({ base: {}, jax: { parent: 'base' } }, 'scratch', { repositories, retention }),
    'flavors/jax.yaml': { parent: 'base', priority: 1000, tests: PASSING },
    'dockerfiles/jax.Dockerfile':
      'ARG BASE_IMAGE\nFROM ${BASE_IMAGE} AS mealkit\nCOPY jax.txt /\nFROM mealkit AS final\nENV READY=1\n',
    'docker/config.json': JSON.stringify({
      auths: login && { [host]: { auth: btoa(`${login.user}:${login.password}`) } },
    }),
  });
  symlinkSync(`${process.env.DOCKER_CONFIG ?? `${homedir()}/.docker`}/cli-plugins`, project.file('docker/cli-plugins'));
  project.env = { DOCKER_CONFIG: project.file('docker') };
  const crane = (...args: string[]) => run('crane', args, { env: project.env });
  const digestOf = (tag: string) => crane('digest', `${repositories.final}:${tag}`);
  const tagsOf = async (repository: string) => (await crane('ls', repository)).split('\n');

  for (const date of [DAY1, DAY2, DAY3]) {
    await project.write({ 'dockerfiles/jax.txt': date }).json(`run --publish --date ${date}`);
    expect(await digestOf('latest-verified')).toBe(await digestOf(`jax-${date}`));
  }
  await project.json('rollback jax');
  const second = await digestOf(`jax-${DAY2}`);
  expect(await digestOf('latest-verified')).toBe(second);

  const staged = await tagsOf(repositories.staging);
  const pruned = await project.json('prune --yes --date 2026-02-01');
  expect(pruned.repositories.flatMap(({ stuck }: any) => stuck)).toEqual([]);
  const left = await tagsOf(repositories.final);
  expect(left.filter((tag) => /^jax-2026/.test(tag)).sort()).toEqual([`jax-${DAY2}`, `jax-${DAY3}`]);
  expect(await tagsOf(repositories.staging)).not.toEqual(expect.arrayContaining(staged));
  expect(await digestOf('latest-verified')).toBe(second);
  // crane fetches and checks all that a tag names.
  for (const tag of left) await crane('pull', '--format=oci', `${repositories.final}:${tag}`, project.file('pulled'));
  expect((await project.json('prune --date 2026-02-01')).repositories.flatMap(({ removed }: any) => removed)).toEqual(
    [],
  );
});
