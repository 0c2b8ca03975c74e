import assert from 'node:assert/strict';
import { run } from '../../test/support/cli.js';
import { familyFiles } from '../../test/support/family.js';
import { recordRelease } from '../../test/support/named-record.js';
import { startRegistry } from '../../test/support/registry.js';
import { MAX_MEGABYTES, pushSource, TAG } from './copy.js';
import { listed, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { imgbuildCommand, measure } from './measure.js';
import { readManifest, withStore } from './registry.js';

/** The first is too large for the size field of a plain tar header. */
const LAYER_MEBIBYTES = [8704, 512, 512, 512];

export const exportJob: Job = async () => {
  const repository = await pushSource(LAYER_MEBIBYTES, 3);
  const staging = `${repository}-staging`;
  const { digest } = (await withStore(repository, (store) => store.resolve(TAG)))!;
  await withStore(staging, (store) => recordRelease(store, '26.01', { big: { repository, digest, tags: [TAG] } }));
  const project = heldFolder().write(
    familyFiles({ big: {} }, 'scratch', { repositories: { staging, final: repository } }),
  );
  const options = { cwd: project.path, env: { DOCKER_CONFIG: project.path } };

  const exported = await measure(imgbuildCommand('export', '26.01', '--out', 'big.tar'), options);
  const manifest = await readManifest(repository, TAG);
  const listing = await run('tar', ['-tvf', 'big.tar'], options);
  for (const layer of manifest.layers) {
    const hex = layer.digest.slice('sha256:'.length);
    assert.match(listing, new RegExp(` ${layer.size} .* blobs/sha256/${hex}`));
    const hashed = await run(
      'sh',
      ['-c', 'tar -xOf big.tar "$0" | openssl dgst -sha256 -r', `blobs/sha256/${hex}`],
      options,
    );
    assert.equal(hashed.slice(0, hex.length), hex);
  }
  const target = `${hold(await startRegistry()).host}/target`;
  const imported = await measure(imgbuildCommand('import', 'big.tar', '--target', target), options);
  assert.deepEqual(await readManifest(target, TAG), manifest);

  return Object.entries({ export: exported, import: imported }).map(([command, sample]) => ({
    title: `Memory to ${command} 10 GiB`,
    basis: listed({ imgbuild: sample }),
    value: sample.megabytes ?? NaN,
    unit: 'MB',
    atMost: MAX_MEGABYTES,
  }));
};
