import { describe, expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { MediaType } from '../../../src/oci/manifest.js';
import { pushIndex } from '../../support/images.js';
import { copyWhole } from '../../support/skopeo.js';
import { ARCHS, outcomes, useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();
const both = (fixture: ProjectFixture, spec = {}) => Promise.all(ARCHS.map((arch) => fixture.push({ arch, ...spec })));
const digests = ({ manifests }: any): string[] => manifests.map(({ digest }: any) => digest);

describe('the published index', () => {
  it("flattens BuildKit's wrappers, and keeps each attestation tied to its image", async () => {
    const fixture = await newFixture();
    const images = await both(fixture, { attested: true });
    const { images: results, warnings } = await fixture.combine(images.toReversed());
    const index = await fixture.manifest('nightly');
    expect(index.manifests).toEqual([0, 1].flatMap((place) => images.map(({ entries }) => entries[place])));
    expect(results).toMatchObject([{ status: 'published', platforms: ['linux/amd64', 'linux/arm64'] }]);
    expect(warnings).toEqual([]);
    await copyWhole(`${fixture.name('final')}:nightly`);
  });

  it('leaves attestations out on request, also of a lone source', async () => {
    const fixture = await newFixture();
    const images = await both(fixture, { attested: true });
    const plain = images.map(({ manifest }) => manifest.descriptor.digest);
    await fixture.combine(images, { attestations: false });
    await fixture.combine([{ ref: fixture.ref(await pushIndex(fixture.staging, images)) }], {
      attestations: false,
      tags: ['lone'],
    });
    expect(digests(await fixture.manifest('nightly'))).toEqual(plain);
    expect(digests(await fixture.manifest('lone'))).toEqual(plain);
    await expect(fixture.manifest(images[0]!.attestation!.descriptor.digest)).rejects.toThrow('lacks');
  });

  it('is an OCI index with true child types, and a warning, for a mix of formats', async () => {
    const fixture = await newFixture();
    const { warnings } = await fixture.combine([
      await fixture.push({ format: 'docker' }),
      await fixture.push({ arch: 'arm64' }),
    ]);
    expect(await fixture.manifest('nightly')).toMatchObject({
      mediaType: MediaType.ociIndex,
      manifests: [{ mediaType: MediaType.dockerManifest }, { mediaType: MediaType.ociManifest }],
    });
    expect(warnings).toEqual([expect.stringContaining('a mix')]);
  });

  it("takes Docker's media types for a registry that refuses OCI indexes, and reports the new digests", async () => {
    const fixture = await newFixture({ rejectOciIndexes: true });
    const images = await both(fixture, { attested: true });
    expect((await fixture.combine(images)).images).toMatchObject([
      { status: 'failed', reason: expect.stringContaining('Docker media types') },
    ]);
    const { outcome, warnings } = await fixture.combine(images, { mediaTypes: 'docker' });
    expect(outcome).toBe('done');
    expect(warnings).toEqual(ARCHS.map((arch) => expect.stringContaining(`change the digest of linux/${arch}`)));
    const list = await fixture.manifest('nightly');
    expect(list).toMatchObject({ mediaType: MediaType.dockerList, manifests: [{}, {}] });
    for (const digest of digests(list)) expect(JSON.stringify(await fixture.manifest(digest))).not.toContain('.oci.');
    await copyWhole(`${fixture.name('final')}:nightly`);
    expect(await fixture.writesOf(() => fixture.combine(images, { mediaTypes: 'docker' }))).toEqual([]);
  });

  it('counts arm64/v8 as arm64, and arm/v6 and arm/v7 as two platforms', async () => {
    const fixture = await newFixture();
    const [v8, plain] = [await fixture.push({ arch: 'arm64', variant: 'v8' }), await fixture.push({ arch: 'arm64' })];
    expect((await fixture.combine([v8], { arch: ['linux/arm64'] })).outcome).toBe('done');
    expect((await fixture.combine([plain], { arch: ['linux/arm64/v8'] })).outcome).toBe('done');
    expect(outcomes(await fixture.combine([v8, plain]))).toEqual({ '': 'refused duplicate-platform' });
    const arms = await Promise.all(['v7', 'v6'].map((variant) => fixture.push({ arch: 'arm', variant })));
    const { images } = await fixture.combine(arms, { tags: ['arm'] });
    expect(images[0]!.platforms).toEqual(['linux/arm/v6', 'linux/arm/v7']);
  });

  it('refuses two images for one platform, naming both, and collapses one image given twice', async () => {
    const fixture = await newFixture();
    const amd64 = await fixture.push({ tag: 'app-amd64' });
    await fixture.push({ tag: 'app-arm64', layers: ['a typo'] });
    const sources = ARCHS.map((arch) => ({ ref: `${fixture.name('staging')}:app-${arch}` }));
    const { images } = await fixture.combine(sources, { allowPartial: true, overwrite: true });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.stringMatching(/app-amd64 and .*app-arm64/) }]);
    expect(await fixture.tags()).toEqual({});
    await fixture.combine([amd64, sources[0]!, await fixture.push({ arch: 'arm64' })]);
    expect((await fixture.manifest('nightly')).manifests).toHaveLength(2);
  });

  it('is an OCI index when it has annotations, even of Docker images', async () => {
    const fixture = await newFixture();
    const images = await both(fixture, { format: 'docker' });
    await fixture.combine(images, { tags: ['plain'] });
    await fixture.combine(images, { annotations: ['index:org.example.a=1', 'org.example.b=x=y'] });
    expect((await fixture.manifest('plain')).mediaType).toBe(MediaType.dockerList);
    expect(await fixture.manifest('nightly')).toMatchObject({
      mediaType: MediaType.ociIndex,
      annotations: { 'org.example.a': '1', 'org.example.b': 'x=y' },
    });
    for (const options of [{ annotations: ['a=1'], mediaTypes: 'docker' }, { annotations: ['manifest:a=1'] }])
      await expect(fixture.combine(images, options)).rejects.toMatchObject({ kind: 'usage' });
  });

  it('is the very bytes of a lone manifest or index', async () => {
    const fixture = await newFixture();
    const image = await fixture.push({ format: 'docker' });
    const index = await pushIndex(fixture.staging, [await fixture.push({ arch: 'arm64' }), image], {
      annotations: { a: '' },
    });
    for (const { body, descriptor } of [image.root, index.root]) {
      const bytes = Buffer.from(` ${JSON.stringify(body, null, '\t')}\r\n\n`);
      const odd = { ...descriptor, digest: hashContent(bytes), size: bytes.length };
      await fixture.staging.putManifest({ body, bytes, descriptor: odd });
      await fixture.combine([{ ref: fixture.ref(odd) }]);
      expect(await fixture.wholeTags()).toEqual({ nightly: odd.digest });
      expect(await fixture.open('final').resolve('nightly')).toMatchObject(odd);
    }
  });

  it('holds only the chosen platforms and their attestations', async () => {
    const fixture = await newFixture();
    const images = await both(fixture, { attested: true });
    const third = await fixture.push({ arch: 'ppc64le', attested: true });
    const source = { ref: fixture.ref(await pushIndex(fixture.staging, [third, ...images])) };
    const { warnings } = await fixture.combine([source], { arch: ARCHS });
    await fixture.wholeTags();
    expect(digests(await fixture.manifest('nightly')).sort()).toEqual(
      images.flatMap(({ entries }) => entries.map(({ digest }) => digest)).sort(),
    );
    expect(warnings).toEqual([expect.stringContaining('linux/ppc64le is left out')]);
  });

  it('can be made beside its sources, or on disk', async () => {
    const fixture = await newFixture();
    const { images } = await fixture.combine(await both(fixture), { targets: [fixture.name('staging'), 'oci:out'] });
    expect(await fixture.wholeTags('staging')).toEqual({ nightly: images[1]!.digest });
    await copyWhole(`oci:${fixture.folder.file('out')}:nightly`);
  });
});
