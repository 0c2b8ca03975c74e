import { describe, expect, it } from 'vitest';
import { fallbackTag } from '../../../src/oci/referrers.js';
import { pushIndex } from '../../support/images.js';
import { client } from '../oci/harness.js';
import { attach, sign, useSites, type Site } from '../../support/project-fixture.js';

const newSite = useSites();

async function referrersAt(site: Site, subject: any, hasApi: boolean): Promise<string[]> {
  const index = hasApi
    ? await (await fetch(`http://${site.proxy.host}/v2/${site.path}/final/referrers/${subject}`)).json()
    : await site.manifest(fallbackTag(subject));
  return index.manifests.map(({ digest }: any) => digest);
}

describe('attachments', () => {
  it.for([
    [false, false],
    [false, true],
    [true, false],
    [true, true],
  ] as const)('follow a child image (referrers API at the source: %s, at the target: %s)', async ([from, to]) => {
    const [source, target] = [await newSite({ referrers: from }), await newSite({ referrers: to })];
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
    const site = await newSite();
    const index = await pushIndex(site.staging, [await site.push(), await site.push({ arch: 'arm64' })]);
    const sources = [{ ref: site.ref(index) }];
    await site.combine(sources);
    const tag = await sign(site.staging, index.root, 'build key');
    await sign(site.open('final'), index.root, 'release key');
    await site.combine(sources);
    await site.wholeTags();
    expect((await site.manifest(tag)).layers).toHaveLength(2);
    expect(await site.writesOf(() => site.combine(sources))).toEqual([]);
  });

  it('are not taken from a fallback tag that holds the image itself', async () => {
    const site = await newSite();
    const image = await site.push({ attested: true });
    await site.staging.putManifest(image.root, { tag: fallbackTag(image.digest) });
    await site.combine([image]);
    expect(await site.wholeTags()).toEqual({ nightly: image.digest });
  });

  it('are listed alone where a registry answers an unwritten fallback tag with the image', async () => {
    const site = await newSite();
    const image = await site.push({ attested: true });
    const sbom = await attach(site.staging, image.root);
    site.proxy.fail(
      { method: 'GET', repository: `${site.path}/final`, tag: fallbackTag(image.digest) },
      {
        status: 200,
        headers: { 'content-type': image.root.descriptor.mediaType },
        body: Buffer.from(image.root.bytes),
      },
    );
    expect((await site.combine([image])).outcome).toBe('done');
    expect(await referrersAt(site, image.digest, false)).toEqual([sbom.descriptor.digest]);
  });

  it("never replace an image that has been given its fallback tag's name", async () => {
    const site = await newSite();
    const image = await site.push({ attested: true });
    const tag = fallbackTag(image.digest);
    await site.combine([image]);
    await site.open('final').putManifest(image.root, { tag });
    await attach(site.staging, image.root);
    expect((await site.combine([image])).outcome).toBe('failed');
    expect((await site.tags())[tag]).toBe(image.digest);
  });
});
