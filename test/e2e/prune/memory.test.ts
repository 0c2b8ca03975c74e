import { expect, test } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { StagingTag } from '../../../src/catalog/staged-images.js';
import { writeSummary } from '../../../src/catalog/summary.js';
import { VERDICT_TYPE } from '../../../src/catalog/verdicts/artifact-type.js';
import { putArtifact, writeArtifactFile } from '../../../src/oci/artifact.js';
import { encodeManifest, MediaType, type Manifest } from '../../../src/oci/manifest.js';
import { fallbackTag } from '../../../src/oci/referrers.js';
import type { Store } from '../../../src/oci/store.js';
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

async function attachVerdict(store: Store, { descriptor: subject }: Manifest): Promise<Manifest> {
  const layers = [await writeArtifactFile(store, 'verdict.json', VERDICT_TYPE, '{}')];
  const verdict = await putArtifact(store, { artifactType: VERDICT_TYPE, layers, subject });
  await store.referrers.register(subject.digest, [verdict]);
  return verdict;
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

test('what a sha256-… tag has come to name since the last prune stays, even if its subject is a kept image', async () => {
  const { fixture, archive } = await withMemory();
  const final = fixture.open('final');
  const release = async (age: number) =>
    (await final.getManifest(await archive.release(`jax-${daysAgo(age)}`, 'jax', age)))!;
  const [unneeded, bundled, attested, pinned, kept] = await Promise.all([54, 53, 52, 51, 1].map(release));
  const subject = kept!.descriptor;
  for (const each of [unneeded!, kept!]) await attachVerdict(final, each);
  expect(removedBy(await prune(fixture.folder, { date: daysAgo(30) }))).toEqual([]);

  // The distribution spec lets a referrer be an index, and an index may name any image.
  const index = { schemaVersion: 2, mediaType: MediaType.ociIndex } as const;
  const bundle = encodeManifest({ ...index, subject, manifests: bundled!.body.manifests });
  await final.putManifest(bundle);
  await final.referrers.register(subject.digest, [bundle]);
  const [cosignTag, unknownTag] = [`${fallbackTag(subject.digest)}.att`, fallbackTag(hashContent('elsewhere'))];
  await final.putManifest(encodeManifest({ ...index, manifests: attested!.body.manifests!.slice(1) }), {
    tag: cosignTag,
  });
  await final.putManifest(encodeManifest({ ...index, manifests: pinned!.body.manifests!.slice(1) }), {
    tag: unknownTag,
  });

  expect(removedBy(await prune(fixture.folder))).toEqual([
    ...[54, 53, 52, 51].map((age) => `jax-${daysAgo(age)}`),
    fallbackTag(unneeded!.descriptor.digest),
  ]);
  expect(Object.keys(await fixture.wholeTags()).sort()).toEqual(
    [`jax-${daysAgo(1)}`, fallbackTag(subject.digest), cosignTag, unknownTag].sort(),
  );
  const isThere = async ({ body }: Manifest) => (await final.resolve(body.manifests![1]!.digest)) !== undefined;
  expect(await Promise.all([unneeded!, bundled!, attested!, pinned!].map(isThere))).toEqual([false, true, true, true]);
});

test('attachments of attachments stay with their image, however deep', async () => {
  const { fixture, archive } = await withMemory();
  const final = fixture.open('final');
  let subject = (await final.getManifest(await archive.release(`jax-${daysAgo(1)}`, 'jax', 1)))!;
  for (let depth = 0; depth < 3; depth++) subject = await attachVerdict(final, subject);
  expect(removedBy(await prune(fixture.folder))).toEqual([]);
});

test('a summary that was replaced is deleted, unless it has another tag', async () => {
  const { fixture, staging } = await withMemory();
  const write = async (name: string, edition: number): Promise<Manifest> => {
    await writeSummary(staging, name, { name, edition });
    return (await staging.getManifest(`summary-${name}`))!;
  };
  const summaries = [await write('replaced', 1), await write('saved', 1), await write('current', 1)];
  await prune(fixture.folder);
  await staging.putManifest(summaries[1]!, { tag: 'backup' });
  summaries.push(await write('replaced', 2), await write('saved', 2));
  await prune(fixture.folder);
  const isThere = async ({ descriptor }: Manifest) => (await staging.resolve(descriptor.digest)) !== undefined;
  expect(await Promise.all(summaries.map(isThere))).toEqual([false, true, true, true, true]);
});
