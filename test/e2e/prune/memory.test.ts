import { expect, test } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { StagingTag } from '../../../src/catalog/staged-images.js';
import { putArtifact, writeArtifactFile } from '../../../src/oci/artifact.js';
import { MEMORY_TAG, readMemory, writeMemory } from '../../../src/release/prune/memory.js';
import { pushImage } from '../../support/images.js';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { Archive, daysAgo, prune, removedBy, RETENTION } from './archive.js';

const newFixture = useProjectFixtures();

async function withMemory() {
  const fixture = (await newFixture()).configure({ retention: { ...RETENTION, keepLast: 1 } });
  const staging = fixture.open('staging');
  await writeMemory(staging, [], new Map());
  return { fixture, staging, archive: new Archive(fixture.open('final')) };
}

test('a build that was forced after it was remembered goes by its new date', async () => {
  const { fixture, staging } = await withMemory();
  const build = async (name: string, age: number): Promise<string> => {
    const fingerprint = hashContent(name);
    const tag = StagingTag.built({ flavor: 'jax', stage: 'final', arch: 'amd64' }, fingerprint);
    const labels = {
      'dev.imgbuild.flavor': 'jax',
      'dev.imgbuild.fingerprint': fingerprint,
      'dev.imgbuild.date': daysAgo(age),
    };
    await pushImage(staging, { labels, tag });
    return tag;
  };
  const [forced, old] = [await build('forced', 20), await build('old', 20)];
  await prune(fixture.folder, { date: daysAgo(10) });
  expect([...(await readMemory(fixture.open('staging'))).tags.keys()].sort()).toEqual([forced, old].sort());
  await build('forced', 1);
  expect(removedBy(await prune(fixture.folder))).toEqual([old]);
});

test('a remembered release that has lost its images does not count for keepLast', async () => {
  const { fixture, archive } = await withMemory();
  await archive.release(`jax-${daysAgo(50)}`, 'jax', 50);
  const newest = await archive.release(`jax-${daysAgo(40)}`, 'jax', 40);
  await prune(fixture.folder, { date: daysAgo(30) });
  for (const { digest } of (await fixture.manifest(newest)).manifests)
    await fixture.open('final').deleteManifest(digest);
  expect(removedBy(await prune(fixture.folder))).toEqual([]);
});

test.each([1, 2])('a memory of version %i that cannot be read is replaced', async (version) => {
  const { fixture, staging, archive } = await withMemory();
  const artifactType = `application/vnd.imgbuild.prune-memory.v${version}+gzip`;
  const layers = [await writeArtifactFile(staging, 'memory.jsonl.gz', artifactType, 'damaged')];
  const { descriptor } = await putArtifact(staging, { artifactType, layers }, { tag: MEMORY_TAG });
  for (const age of [50, 1]) await archive.release(`jax-${daysAgo(age)}`, 'jax', age);
  expect(removedBy(await prune(fixture.folder))).toEqual([`jax-${daysAgo(50)}`]);
  expect((await readMemory(fixture.open('staging'))).outlines.size).toBeGreaterThan(0);
  expect(await staging.resolve(descriptor.digest)).toBeUndefined();
});
