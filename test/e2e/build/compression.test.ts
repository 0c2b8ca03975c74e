import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { hostArch } from '../../../src/base/names/platform.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { registryError, startProxy } from '../../support/proxy.js';
import { startRegistry } from '../../support/registry.js';
import { copyWhole, rawManifest } from '../../support/skopeo.js';

async function layerTypes(repository: string, tag: string): Promise<string[]> {
  const [{ digest }] = (await rawManifest(`${repository}:${tag}`)).manifests;
  const { layers } = await rawManifest(`${repository}@${digest}`);
  return layers.map(({ mediaType }: any) => /\w+$/.exec(mediaType)![0]);
}

function countExports(project: Folder): number | undefined {
  return readFileSync(project.file(`.imgbuild/logs/app-final-${hostArch()}.log`), 'utf8').match(/building with/g)
    ?.length;
}

test('a zstd image is verified, published, promoted and compared, and gzip is the way back', async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const repositories = repositoriesAt(registry.host);
  using upstream = new Repo({ id: randomUUID() });
  using project = new Folder({
    'imgbuild.yaml': { arch: hostArch(), repositories, build: { compression: '${COMPRESSION:-zstd}' } },
    'flavors/app.yaml': {
      image: await pushBase(registry.host),
      tests: { smoke: { run: ['test', '-s', '/opt/lib/id'], network: 'none' } },
    },
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nCOPY lib /opt/lib\n',
  });
  const release = async (date: string, env = {}) => {
    project.env = env;
    cpSync(upstream.path, project.file('dockerfiles/lib'), { recursive: true });
    const { images } = await call(project, `flavor app --date ${date}`);
    for (const command of ['verify app', 'publish', 'promote app']) await call(project, command);
    return images[0];
  };

  const from = upstream.git('rev-parse', 'HEAD');
  await release('2026-01-01');
  const to = upstream.commit({ second: '2' });
  await release('2026-01-02');
  expect(await layerTypes(repositories.final, 'app-latest-verified')).toEqual(['gzip', 'zstd']);
  await copyWhole(`${repositories.final}:app-latest-verified`);
  const { platforms } = await call(project, 'diff app-2026-01-01 app-latest-verified --repo-dirs /opt/lib');
  expect(platforms[0].sources).toMatchObject([{ name: 'lib', from, to }]);

  // The builder's cache now holds this very layer as zstd.
  expect(await release('2026-01-03', { COMPRESSION: 'gzip' })).toMatchObject({ reason: 'compression zstd → gzip' });
  expect(await layerTypes(repositories.final, 'app-latest-verified')).toEqual(['gzip', 'gzip']);
  expect(countExports(project)).toBe(2);

  upstream.commit({ third: '3' });
  cpSync(upstream.path, project.file('dockerfiles/lib'), { recursive: true });
  await call(project, 'flavor app');
  expect(countExports(project)).toBe(1);
});

test('a cached zstd layer is converted for the on-disk store, and for a registry that rejects it', async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const proxy = await startProxy(registry.host);
  onTestFinished(() => proxy.stop());
  using project = new Folder({
    'imgbuild.yaml': {
      arch: hostArch(),
      repositories: repositoriesAt(proxy.host),
      build: { compression: '${COMPRESSION:-gzip}' },
    },
    'flavors/app.yaml': { image: await pushBase(registry.host) },
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nCOPY id /\n',
    'dockerfiles/id': randomUUID(),
  });
  project.env = { COMPRESSION: 'zstd' };
  await call(project, 'flavor app --on-disk');
  project.env = {};

  const [onDisk] = (await call(project, 'flavor app --on-disk')).images;
  const [store, root] = onDisk.ref.replace('oci:', '').split('@');
  const manifest = readFileSync(resolve(project.path, store, 'blobs', root.replace(':', '/')), 'utf8');
  expect(JSON.parse(manifest).layers.map(({ mediaType }: any) => mediaType.slice(-4))).toEqual(['gzip', 'gzip']);
  expect(countExports(project)).toBe(2);

  proxy.fail({ method: 'PUT', kind: 'manifest' }, registryError(415, 'MANIFEST_INVALID', 'no zstd'), 1);
  await call(project, 'flavor app');
  expect(proxy.requests().filter(({ status }) => status === 415)).toHaveLength(1);
  expect(await layerTypes(`${registry.host}/staging`, `app-final-${hostArch()}-last`)).toEqual(['gzip', 'gzip']);
});
