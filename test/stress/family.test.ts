import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run } from '../support/cli.js';
import { dockerfileOf, familyFiles, JAX_SHAPE, pushBase, repositoriesAt } from '../support/family.js';
import { call } from '../support/in-process.js';
import { Folder, withStatus } from '../support/project.js';
import { startRegistry, type Registry } from '../support/registry.js';
import { configAt, copyWhole, digestAt, platformsAt, tagsAt } from '../support/skopeo.js';

describe('a family of 11 flavors in a real registry', () => {
  let registry: Registry;
  let project: Folder;
  let built: any;
  let published: any;
  const final = (tag: string) => `${registry.host}/final:${tag}`;

  beforeAll(async () => {
    registry = await startRegistry();
    project = new Folder(
      familyFiles(JAX_SHAPE, await pushBase(registry.host), { repositories: repositoriesAt(registry.host) }),
    );
    built = await call(project, 'flavor --all --arch amd64,arm64 --date 2026-01-02');
    published = await call(project, 'publish');
  });
  afterAll(async () => {
    project.remove();
    await registry.stop();
  });

  test('is built as 38 images, and published as 21 indexes under the default tags', async () => {
    expect(withStatus(built, 'built')).toHaveLength(38);
    expect(published.images).toHaveLength(21);
    const tagsOf = (names: string[]) => [...names.flatMap((name) => [name, `${name}-2026-01-02`]), 'latest'].sort();
    expect(await tagsAt(`${registry.host}/final`)).toEqual(tagsOf(Object.keys(JAX_SHAPE)));
    expect(await tagsAt(`${registry.host}/mealkit`)).toEqual(tagsOf(Object.keys(JAX_SHAPE).slice(1)));
    expect(await digestAt(final('latest'))).toBe(await digestAt(final('jax')));
    expect(await platformsAt(final('pax'))).toEqual(['amd64', 'arm64']);
    expect(await platformsAt(final('triton'))).toEqual(['amd64']);
  });

  test.each([
    ['amd64', 'x86_64'],
    ['arm64', 'aarch64'],
  ])('runs on %s, with the files of every ancestor', async (arch, machine) => {
    const docker = ['run', '--rm', '--pull=always', '--network=none', `--platform=linux/${arch}`, final('t5x')];
    expect(await run('docker', docker)).toBe(machine);
    expect((await run('docker', [...docker, 'cat', '/installed'])).split('\n')).toEqual([
      'base',
      'jax',
      't5x',
      'upstream-t5x',
    ]);
    await run('docker', ['rmi', final('t5x')]);
  });

  test('labels each image with the very mealkit and parent that it was built on', async () => {
    const manifestOf = async (ref: string) => (await call(project, ['inspect', ref])).images[1].digest;
    expect((await configAt(final('maxtext'), 'arm64')).config.Labels).toMatchObject({
      'dev.imgbuild.flavor': 'maxtext',
      'dev.imgbuild.stage': 'final',
      'dev.imgbuild.mealkit': await manifestOf(`${registry.host}/mealkit:maxtext`),
      'dev.imgbuild.parent': await manifestOf(`${registry.host}/mealkit:jax`),
      'dev.imgbuild.base': `${registry.host}/busybox:base@${await digestAt(`${registry.host}/busybox:base`)}`,
      'org.opencontainers.image.version': '2026-01-02',
    });
    expect((await configAt(`${registry.host}/mealkit:maxtext`, 'arm64')).config.Labels['dev.imgbuild.mealkit']).toBe(
      '',
    );
  });

  test('can be copied whole by skopeo, from the registry and from the on-disk store', async () => {
    using onDisk = new Folder(familyFiles(JAX_SHAPE, 'scratch'));
    const stored = await call(onDisk, ['publish', '--from', project.file('.imgbuild/records')]);
    expect(stored.images.map(({ digest }: any) => digest)).toEqual(published.images.map(({ digest }: any) => digest));
    for (const { repository, flavor } of [...published.images, ...stored.images])
      await copyWhole(`${repository}:${flavor}`);
  });

  test('ships everything else when one arm64 build is broken', async () => {
    const broken = ['upstream-t5x', 't5x'];
    const before = await Promise.all(broken.map((name) => digestAt(final(name))));
    const dockerfile = dockerfileOf('upstream-t5x', JAX_SHAPE['upstream-t5x']!);
    project.write({
      'dockerfiles/upstream-t5x.arm64.Dockerfile': dockerfile.replace(
        'COPY',
        'RUN echo no wheel for $(uname -m); exit 7\nCOPY',
      ),
      'dockerfiles/upstream-t5x.txt': 'changed\n',
      'dockerfiles/levanter.txt': 'changed\n',
    });

    const build = await project.imgbuild('flavor --all --date 2026-01-03 --json');
    expect(build.code).toBe(1);
    expect(withStatus(build.json, 'failed')).toEqual(['upstream-t5x mealkit arm64']);
    expect(withStatus(build.json, 'blocked')).toEqual([
      't5x final arm64',
      't5x mealkit arm64',
      'upstream-t5x final arm64',
    ]);
    expect(withStatus(build.json, 'built')).toEqual(
      expect.arrayContaining(['t5x final amd64', 'levanter final arm64']),
    );
    expect(build.stderr).toMatch(/failed \(exit code: 7\)[^]*no wheel for aarch64\n\s+log: (\S+)/);
    expect(project.read(/log: (\S+)/.exec(build.stderr)![1]!)).toContain('no wheel for aarch64');

    const { images } = await project.json('publish', 3);
    const refused = images.filter(({ status }: any) => status === 'refused');
    expect(refused.map(({ flavor }: any) => flavor)).toEqual(['upstream-t5x', 'upstream-t5x', 't5x', 't5x']);
    expect(refused[0].reason).toContain('arm64');
    expect(await Promise.all(broken.map((name) => digestAt(final(name))))).toEqual(before);
    const dated = (await tagsAt(`${registry.host}/final`)).filter((tag) => tag.endsWith('-2026-01-03'));
    expect(dated.map((tag) => tag.slice(0, -11)).sort()).toEqual(
      Object.keys(JAX_SHAPE)
        .filter((name) => !broken.includes(name))
        .sort(),
    );
    expect(await digestAt(final('levanter'))).not.toBe(await digestAt(final('levanter-2026-01-02')));
  });
});
