import assert from 'node:assert/strict';
import { run } from '../../test/support/cli.js';
import { familyFiles } from '../../test/support/family.js';
import { recordRelease } from '../../test/support/named-record.js';
import { startRegistry } from '../../test/support/registry.js';
import { COPIERS, MAX_MEGABYTES, MIB, pushSource, TAG, timeCopy } from './copy.js';
import { listed, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { imgbuildCommand, measure } from './measure.js';
import { readManifest, withStore } from './registry.js';

/** The first is too large for the size field of a plain tar header. */
const LAYER_BYTES = [8704, 512, 512, 512].map((size) => size * MIB);

export const exportJob: Job = async () => {
  const repository = await pushSource(LAYER_BYTES, 3);
  const { copy } = await timeCopy(repository, COPIERS.imgbuild);
  const project = await releasedProject(repository);
  const options = { cwd: project, env: { DOCKER_CONFIG: project } };

  const exported = await measure(imgbuildCommand('export', '26.01', '--out', 'big.tar'), options);
  const manifest = await readManifest(repository, TAG);
  const listing = await run('tar', ['-tvf', 'big.tar'], options);
  for (const layer of manifest.layers) {
    const hex = layer.digest.slice('sha256:'.length);
    assert.match(listing, new RegExp(` ${layer.size} .* blobs/sha256/${hex}`));
    await assertInArchive(`${project}/big.tar`, `blobs/sha256/${hex}`, layer.digest);
  }
  const target = `${hold(await startRegistry()).host}/target`;
  const imported = await measure(imgbuildCommand('import', 'big.tar', '--target', target), options);
  assert.deepEqual(await readManifest(target, TAG), manifest);

  return Object.entries({ copy, export: exported, import: imported }).map(([command, sample]) => ({
    title: `Memory to ${command} 10 GiB`,
    basis: listed({ imgbuild: sample }),
    value: sample.megabytes ?? NaN,
    unit: 'MB',
    atMost: MAX_MEGABYTES,
  }));
};

/** The folder of a project whose release 26.01 is the repository's image. */
export async function releasedProject(repository: string): Promise<string> {
  const staging = `${repository}-staging`;
  const { digest } = (await withStore(repository, (store) => store.resolve(TAG)))!;
  await withStore(staging, (store) => recordRelease(store, '26.01', { big: { repository, digest, tags: [TAG] } }));
  return heldFolder(familyFiles({ big: {} }, 'scratch', { repositories: { staging, final: repository } })).path;
}

export async function assertInArchive(archive: string, name: string, digest: string): Promise<void> {
  const hashed = await run('sh', ['-c', 'tar -xOf "$0" "$1" | openssl dgst -sha256 -r', archive, name]);
  assert.equal(`sha256:${hashed.split(' ')[0]}`, digest);
}
