import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/base/names/digest.js';
import { MediaType } from '../../../src/oci/manifest.js';
import { pushIndex } from '../../support/images.js';
import { copyWhole } from '../../support/skopeo.js';
import { ARCHS, outcomes, useSites, type Site } from '../../support/project-fixture.js';

const newSite = useSites();
const both = (site: Site, spec = {}) => Promise.all(ARCHS.map((arch) => site.push({ arch, ...spec })));
const digests = ({ manifests }: any): string[] => manifests.map(({ digest }: any) => digest);

describe('the published index', () => {
  it("flattens BuildKit's wrappers, and keeps each attestation tied to its image", async () => {
    const site = await newSite();
    const images = await both(site, { attested: true });
    const { images: results, warnings } = await site.combine(images.toReversed());
    const index = await site.manifest('nightly');
    expect(index.manifests).toEqual([0, 1].flatMap((place) => images.map(({ entries }) => entries[place])));
    expect(results).toMatchObject([{ status: 'published', platforms: ['linux/amd64', 'linux/arm64'] }]);
    expect(warnings).toEqual([]);
    await copyWhole(`${site.name('final')}:nightly`);
  });

  it('leaves attestations out on request, also of a lone source', async () => {
    const site = await newSite();
    const images = await both(site, { attested: true });
    const plain = images.map(({ manifest }) => manifest.descriptor.digest);
    await site.combine(images, { attestations: false });
    await site.combine([{ ref: site.ref(await pushIndex(site.staging, images)) }], {
      attestations: false,
      tags: ['lone'],
    });
    expect(digests(await site.manifest('nightly'))).toEqual(plain);
    expect(digests(await site.manifest('lone'))).toEqual(plain);
    await expect(site.manifest(images[0]!.attestation!.descriptor.digest)).rejects.toThrow('lacks');
  });

  it('is an OCI index with true child types, and a warning, for a mix of formats', async () => {
    const site = await newSite();
    const { warnings } = await site.combine([
      await site.push({ format: 'docker' }),
      await site.push({ arch: 'arm64' }),
    ]);
    expect(await site.manifest('nightly')).toMatchObject({
      mediaType: MediaType.ociIndex,
      manifests: [{ mediaType: MediaType.dockerManifest }, { mediaType: MediaType.ociManifest }],
    });
    expect(warnings).toEqual([expect.stringContaining('a mix')]);
  });

  it("takes Docker's media types for a registry that refuses OCI indexes, and reports the new digests", async () => {
    const site = await newSite({ rejectOciIndexes: true });
    const images = await both(site, { attested: true });
    expect((await site.combine(images)).images).toMatchObject([
      { status: 'failed', reason: expect.stringContaining('Docker media types') },
    ]);
    const { outcome, warnings } = await site.combine(images, { mediaTypes: 'docker' });
    expect(outcome).toBe('done');
    expect(warnings).toEqual(ARCHS.map((arch) => expect.stringContaining(`change the digest of linux/${arch}`)));
    const list = await site.manifest('nightly');
    expect(list).toMatchObject({ mediaType: MediaType.dockerList, manifests: [{}, {}] });
    for (const digest of digests(list)) expect(JSON.stringify(await site.manifest(digest))).not.toContain('.oci.');
    await copyWhole(`${site.name('final')}:nightly`);
    expect(await site.writesOf(() => site.combine(images, { mediaTypes: 'docker' }))).toEqual([]);
  });

  it('counts arm64/v8 as arm64, and arm/v6 and arm/v7 as two platforms', async () => {
    const site = await newSite();
    const [v8, plain] = [await site.push({ arch: 'arm64', variant: 'v8' }), await site.push({ arch: 'arm64' })];
    expect((await site.combine([v8], { arch: ['linux/arm64'] })).outcome).toBe('done');
    expect((await site.combine([plain], { arch: ['linux/arm64/v8'] })).outcome).toBe('done');
    expect(outcomes(await site.combine([v8, plain]))).toEqual({ '': 'refused duplicate-platform' });
    const arms = await Promise.all(['v7', 'v6'].map((variant) => site.push({ arch: 'arm', variant })));
    const { images } = await site.combine(arms, { tags: ['arm'] });
    expect(images[0]!.platforms).toEqual(['linux/arm/v6', 'linux/arm/v7']);
  });

  it('refuses two images for one platform, naming both, and collapses one image given twice', async () => {
    const site = await newSite();
    const amd64 = await site.push({ tag: 'app-amd64' });
    await site.push({ tag: 'app-arm64', layers: ['a typo'] });
    const sources = ARCHS.map((arch) => ({ ref: `${site.name('staging')}:app-${arch}` }));
    const { images } = await site.combine(sources, { allowPartial: true, overwrite: true });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.stringMatching(/app-amd64 and .*app-arm64/) }]);
    expect(await site.tags()).toEqual({});
    await site.combine([amd64, sources[0]!, await site.push({ arch: 'arm64' })]);
    expect((await site.manifest('nightly')).manifests).toHaveLength(2);
  });

  it('is an OCI index when it has annotations, even of Docker images', async () => {
    const site = await newSite();
    const images = await both(site, { format: 'docker' });
    await site.combine(images, { tags: ['plain'] });
    await site.combine(images, { annotations: ['index:org.example.a=1', 'org.example.b=x=y'] });
    expect((await site.manifest('plain')).mediaType).toBe(MediaType.dockerList);
    expect(await site.manifest('nightly')).toMatchObject({
      mediaType: MediaType.ociIndex,
      annotations: { 'org.example.a': '1', 'org.example.b': 'x=y' },
    });
    for (const options of [{ annotations: ['a=1'], mediaTypes: 'docker' }, { annotations: ['manifest:a=1'] }])
      await expect(site.combine(images, options)).rejects.toMatchObject({ kind: 'usage' });
  });

  it('is the very bytes of a lone manifest or index', async () => {
    const site = await newSite();
    const image = await site.push({ format: 'docker' });
    const index = await pushIndex(site.staging, [await site.push({ arch: 'arm64' }), image], {
      annotations: { a: '' },
    });
    for (const { body, descriptor } of [image.root, index.root]) {
      const bytes = Buffer.from(` ${JSON.stringify(body, null, '\t')}\r\n\n`);
      const odd = { ...descriptor, digest: digestOf(bytes), size: bytes.length };
      await site.staging.putManifest({ body, bytes, descriptor: odd });
      await site.combine([{ ref: site.ref(odd) }]);
      expect(await site.wholeTags()).toEqual({ nightly: odd.digest });
      expect(await site.open('final').resolve('nightly')).toMatchObject(odd);
    }
  });

  it('holds only the chosen platforms and their attestations', async () => {
    const site = await newSite();
    const images = await both(site, { attested: true });
    const third = await site.push({ arch: 'ppc64le', attested: true });
    const source = { ref: site.ref(await pushIndex(site.staging, [third, ...images])) };
    const { warnings } = await site.combine([source], { arch: ARCHS });
    await site.wholeTags();
    expect(digests(await site.manifest('nightly')).sort()).toEqual(
      images.flatMap(({ entries }) => entries.map(({ digest }) => digest)).sort(),
    );
    expect(warnings).toEqual([expect.stringContaining('linux/ppc64le is left out')]);
  });

  it('can be made beside its sources, or on disk', async () => {
    const site = await newSite();
    const { images } = await site.combine(await both(site), { targets: [site.name('staging'), 'oci:out'] });
    expect(await site.wholeTags('staging')).toEqual({ nightly: images[1]!.digest });
    await copyWhole(`oci:${site.folder.file('out')}:nightly`);
  });
});
