import { expect, onTestFinished, test } from 'vitest';
import { run } from '../../support/cli.js';
import { startEngine } from '../../support/engine.js';
import { familyFiles, pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';
import { copyWhole, platformsAt } from '../../support/skopeo.js';

test("the engine's classic image store builds into registry staging, with gzip for zstd, and takes --load", async () => {
  const [engine, registry] = await Promise.all([startEngine({ classic: true }), startRegistry()]);
  onTestFinished(() => Promise.all([engine.stop(), registry.stop()]).then());
  const shape = { base: {}, jax: { parent: 'base' } };
  using project = new Folder(
    familyFiles(shape, await pushBase(registry.host), {
      repositories: repositoriesAt(registry.host),
      build: { network: 'host', compression: 'zstd' },
    }),
  );
  project.env = engine.env;

  const { code, stderr, json } = await project.imgbuild('flavor jax --load --json');
  expect([code, stderr.match(/cannot write zstd/g)?.length], stderr).toEqual([0, 1]);
  const { images } = json;
  await call(project, 'publish');
  expect(await platformsAt(`${registry.host}/final:jax`)).toEqual(['amd64', 'arm64']);
  await copyWhole(`${registry.host}/final:jax`);
  expect(await run('docker', ['run', '--rm', '--network=none', images.at(-1).loaded], { env: engine.env })).toBe(
    'aarch64',
  );

  project.write({ 'imgbuild.yaml': {} });
  const { checks } = await call(project, 'doctor');
  expect(checks.find(({ name }: any) => name === 'image store')).toMatchObject({
    status: 'warning',
    fix: expect.stringContaining('containerd'),
  });
});
