import { describe, expect, it } from 'vitest';
import { fallbackTag } from '../../../src/oci/referrers.js';
import { pushIndex } from '../../support/images.js';
import { client } from '../oci/harness.js';
import { attach, sign, useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();

async function referrersAt(fixture: ProjectFixture, subject: any, hasApi: boolean): Promise<string[]> {
  const index = hasApi
    ? await (await fetch(`http://${fixture.proxy.host}/v2/${fixture.path}/final/referrers/${subject}`)).json()
    : await fixture.manifest(fallbackTag(subject));
  return index.manifests.map(({ digest }: any) => digest);
}

describe('attachments', () => {
  it.for([
    [false, false],
    [false, true],
    [true, false],
    [true, true],
  ] as const)('follow a child image (referrers API at the source: %s, at the target: %s)', async ([from, to]) => {
    const [source, target] = [await newFixture({ referrers: from }), await newFixture({ referrers: to })];
    const images = [await source.push(), await source.push({ arch: 'arm64', attested: true })];
    const store = client().open(source.name('staging'));
    const sbom = await attach(store, images[1]!.manifest);
    const signature = await attach(store, sbom, 'a signature of the SBOM');

    expect((await target.combine(images)).outcome).toBe('done');
    expect(await referrersAt(target, images[1]!.manifest.descriptor.digest, to)).toEqual([sbom.descriptor.digest]);
    expect(await referrersAt(target, sbom.descriptor.digest, to)).toEqual([signature.descriptor.digest]);
    expect(Object.keys(await target.wholeTags())).toHaveLength(to ? 1 : 3);
    expect(await target.writesOf(() => target.combine(images))).toEqual([]);
  });

  it("bring a lone index's signature, and keep one that was made at the target", async () => {
    const fixture = await newFixture();
    const index = await pushIndex(fixture.staging, [await fixture.push(), await fixture.push({ arch: 'arm64' })]);
    const sources = [{ ref: fixture.ref(index) }];
    await fixture.combine(sources);
    const tag = await sign(fixture.staging, index.root, 'build key');
    await sign(fixture.open('final'), index.root, 'release key');
    await fixture.combine(sources);
    await fixture.wholeTags();
    expect((await fixture.manifest(tag)).layers).toHaveLength(2);
    expect(await fixture.writesOf(() => fixture.combine(sources))).toEqual([]);
  });

  it('are not taken from a fallback tag that holds the image itself', async () => {
    const fixture = await newFixture();
    const image = await fixture.push({ attested: true });
    await fixture.staging.putManifest(image.root, { tag: fallbackTag(image.digest) });
    await fixture.combine([image]);
    expect(await fixture.wholeTags()).toEqual({ nightly: image.digest });
  });

  it('are listed alone where a registry answers an unwritten fallback tag with the image', async () => {
    const fixture = await newFixture();
    const image = await fixture.push({ attested: true });
    const sbom = await attach(fixture.staging, image.root);
    fixture.proxy.fail(
      { method: 'GET', repository: `${fixture.path}/final`, tag: fallbackTag(image.digest) },
      {
        status: 200,
        headers: { 'content-type': image.root.descriptor.mediaType },
        body: Buffer.from(image.root.bytes),
      },
    );
    expect((await fixture.combine([image])).outcome).toBe('done');
    expect(await referrersAt(fixture, image.digest, false)).toEqual([sbom.descriptor.digest]);
  });

  it("never replace an image that has been given its fallback tag's name", async () => {
    const fixture = await newFixture();
    const image = await fixture.push({ attested: true });
    const tag = fallbackTag(image.digest);
    await fixture.combine([image]);
    await fixture.open('final').putManifest(image.root, { tag });
    await attach(fixture.staging, image.root);
    expect((await fixture.combine([image])).outcome).toBe('failed');
    expect((await fixture.tags())[tag]).toBe(image.digest);
  });
});
