import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, withStatus } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';
import { configAt, digestAt, rawManifest } from '../../support/skopeo.js';
import { buildUnedited, uneditedFamily } from '../../support/unedited-family.js';

let registry: Awaited<ReturnType<typeof startRegistry>>;
let base: string;
beforeAll(async () => {
  registry = await startRegistry();
  base = await pushBase(registry.host);
});
afterAll(() => registry.stop());

test('a parent and a sibling stand in for hard-coded names, and a sibling rebuilds or blocks only its readers', async () => {
  const repositories = repositoriesAt(registry.host);
  using project = new Folder(uneditedFamily(base, { repositories }));
  await buildUnedited(project);

  await call(project, 'publish app');
  const { manifests } = await rawManifest(`${repositories.final}:app`);
  expect(manifests[0].platform).toEqual({ os: 'linux', architecture: 'amd64', variant: 'v3' });
  const { Labels } = (await configAt(`${repositories.final}@${manifests[0].digest}`, 'amd64')).config;
  expect(Labels['dev.imgbuild.base']).toBe(`${base}@${await digestAt(base)}`);
  expect(Labels['org.opencontainers.image.base.name']).toBe(repositories.final);

  project.write({ 'dockerfiles/tool.txt': 'two\n' });
  const plan = await call(project, 'plan app');
  expect(withStatus(plan, 'build')).toEqual(['app final amd64/v3', 'tools final amd64']);
  expect(plan.images.at(-1).reason).toBe('sibling tools rebuilt');

  await call(project, 'flavor tools');
  expect((await call(project, 'plan app')).images.at(-1).reason).toBe('sibling tools rebuilt');
  expect((await project.imgbuild('publish app')).stdout).toContain('is pending');

  // Undoing the edit builds nothing, but the recorded app still holds it.
  await call(project, 'flavor app');
  project.write({ 'dockerfiles/tool.txt': 'one\n' });
  expect(withStatus(await call(project, 'flavor tools'), 'reused')).toEqual(['tools final amd64']);
  expect((await project.imgbuild('publish app')).stdout).toContain('is pending');
  expect(withStatus(await call(project, 'flavor app'), 'built')).toEqual([]);
  await call(project, 'publish app');

  project.write({ 'dockerfiles/tools.Dockerfile': 'FROM scratch\nCOPY missing /\n' });
  const failed = await project.json('flavor app', 1);
  expect(failed.images.at(-1)).toMatchObject({ flavor: 'app', status: 'blocked', reason: 'tools final amd64 failed' });
});

test.each([
  ['false', undefined],
  ['min', false],
  ['max', true],
])('provenance: %s', async (provenance, hasArgs) => {
  using project = new Folder({
    'imgbuild.yaml': { arch: ['amd64'], build: { provenance } },
    'flavors/app.yaml': { args: { UNREAD: 'its-value' } },
    'dockerfiles/app.Dockerfile': 'FROM scratch\nCOPY app.Dockerfile /\n',
  });
  const { images } = await call(project, 'flavor app');
  const [, store, hex] = /^oci:(.*)@sha256:(\w+)$/.exec(images[0].ref)!;
  const blob = (digest: string) => run('cat', [`${store}/blobs/${digest.replace(':', '/')}`]);
  const attestation = JSON.parse(await blob(`sha256:${hex}`)).manifests?.[1];
  const statement = attestation && (await blob(JSON.parse(await blob(attestation.digest)).layers[0].digest));
  expect(statement?.includes('its-value')).toBe(hasArgs);
});
