import { rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { writeBlob } from '../../../src/oci/content.js';
import { blobPath } from '../../../src/oci/layout/blobs.js';
import { MediaType, type Descriptor } from '../../../src/oci/manifest.js';
import { parseManifest } from '../../../src/oci/parse-manifest.js';
import type { Store } from '../../../src/oci/store.js';
import { pushImage, pushIndex } from '../../support/images.js';
import { ARCHS, outcomes, useProjectFixtures } from '../../support/project-fixture.js';
import { ReleaseFixture, withMirror } from '../../support/release-fixture.js';
import { client, expectWhole, scratch } from '../oci/harness.js';

const newFixture = useProjectFixtures();

describe('a child that was deleted from under a published index', () => {
  it('is copied again by publish, after which a rerun only reads', async () => {
    const fixture = await newFixture();
    const [, arm] = await fixture.build('jax');
    await fixture.publish();
    await fixture.open('final').deleteManifest(arm!.digest);
    expect(
      await fixture.writesOf(async () =>
        expect(outcomes(await fixture.publish({ dryRun: true }))).toEqual({ jax: 'planned' }),
      ),
    ).toEqual([]);

    const repair = await fixture.publish();
    expect(outcomes(repair)).toEqual({ jax: 'published' });
    expect(repair.warnings).toEqual([expect.stringContaining('has lost linux/arm64')]);
    await fixture.wholeTags();
    expect(
      await fixture.writesOf(async () => expect(outcomes(await fixture.publish())).toEqual({ jax: 'unchanged' })),
    ).toEqual([]);
    const byDigest = fixture.proxy.requests({ kind: 'manifest', repository: `${fixture.path}/final`, tag: undefined });
    expect(byDigest.map(({ method }) => method)).toEqual(['HEAD', 'HEAD']);
  });

  it.each(['nightly', 'another'])('is copied again below a nested index, for the tag %s', async (tag) => {
    const fixture = await newFixture();
    const images = await Promise.all(ARCHS.map((arch) => fixture.push({ arch, attested: true })));
    const nested = await pushIndex(fixture.staging, [{ entries: images.map(({ root }) => root.descriptor) }]);
    await fixture.combine([{ ref: fixture.ref(nested) }]);
    await fixture.open('final').deleteManifest(images[1]!.attestation!.descriptor.digest);
    await fixture.combine([{ ref: fixture.ref(nested) }], { tags: [tag] });
    await expectWhole(client().open(fixture.name('final')), tag);
  });

  it('is copied again into a layout, as is a layer', async () => {
    const [fixture, folder] = [await newFixture(), scratch()];
    const images = await Promise.all(ARCHS.map((arch) => fixture.push({ arch })));
    await fixture.combine(images, { targets: [`oci:${folder}`] });
    for (const { digest } of [images[1]!, images[0]!.layers[0]!]) {
      rmSync(blobPath(folder, digest));
      expect(outcomes(await fixture.combine(images, { targets: [`oci:${folder}`] }))).toEqual({ '': 'published' });
      await expectWhole(client().open(`oci:${folder}`), 'nightly');
    }
  });

  it('is copied again by promote, from staging or a mirror', async () => {
    const fixture = withMirror(await newFixture());
    const site = new ReleaseFixture(fixture);
    const digest = await site.release();
    await site.verify();
    const arm = (await fixture.manifest(digest)).manifests[1].digest;
    for (const damaged of [['final', 'mirror'], ['mirror'], ['final', 'staging']]) {
      for (const name of damaged) await fixture.open(name).deleteManifest(arm);
      expect((await site.promote()).outcome).toBe('done');
      for (const name of ['final', 'mirror']) expect((await fixture.wholeTags(name))['latest-verified']).toBe(digest);
    }
    expect(await fixture.writesOf(site.promote)).toEqual([]);
  });
});

async function put(store: Store, body: object, tag?: string): Promise<Descriptor> {
  const text = JSON.stringify({ schemaVersion: 2, ...body }, null, '\t').replaceAll('\n', ' \r\n');
  const manifest = parseManifest(Buffer.from(`\n${text}\n\n`), 'a test index');
  await store.putManifest(manifest, tag ? { tag } : undefined);
  return manifest.descriptor;
}

/** Entries as other tools write them. */
async function oddEntries(store: Store): Promise<object[]> {
  const json = (type: string, value: object) => writeBlob(store, type, Buffer.from(JSON.stringify(value)));
  const image = async (platform: object, config = platform) => ({
    ...(await put(store, { config: await json(MediaType.ociConfig, config), layers: [] })),
    platform,
  });
  const [gzip, zstd, arm] = await Promise.all(
    [{ layers: ['gzip'] }, { layers: ['zstd'] }, { arch: 'arm64', attested: true }].map((spec) =>
      pushImage(store, spec),
    ),
  );
  const empty = { ...(await json(MediaType.empty, {})), data: 'e30=' };
  const artifact = async (text: string) =>
    put(store, {
      mediaType: MediaType.ociManifest,
      artifactType: 'text/x',
      config: empty,
      layers: [await json('text/x', { text })],
    });
  const windows = { os: 'windows', architecture: 'amd64', 'os.version': '10.0.17763.1' };
  return [
    { ...gzip!.entries[0], data: gzip!.manifest.bytes.toString('base64') },
    gzip!.entries[0]!,
    { ...zstd!.entries[0], annotations: { 'io.github.containers.compression.zstd': 'true' } },
    await put(store, { manifests: [arm!.root.descriptor] }),
    await put(store, { manifests: [] }),
    (await pushImage(store, { arch: 's390x', format: 'docker' })).root.descriptor,
    await image(windows),
    await image({ ...windows, 'os.features': ['win32k'] }),
    await image({ os: 'wasip1', architecture: 'wasm' }),
    await image({ os: 'freebsd', architecture: 'amd64' }, {}),
    { ...(await artifact('a binary')), artifactType: 'text/x', platform: { os: 'darwin', architecture: 'arm64' } },
    { ...(await artifact('under another type')), mediaType: 'application/vnd.example.manifest+json' },
    await writeBlob(store, 'application/xml', Buffer.from('<component/>')),
  ];
}

describe('an index that another tool wrote', () => {
  it.each(['registry', 'layout'])('is copied byte for byte from a %s', async (kind) => {
    const fixture = await newFixture();
    const from = kind === 'layout' ? `oci:${scratch()}` : fixture.name('staging');
    const source = client().open(from);
    const manifests = await oddEntries(source);
    const subject = (await pushImage(source)).root.descriptor;
    const bodies = [
      { manifests: [] },
      { manifests },
      { mediaType: MediaType.ociIndex, artifactType: 'text/x', subject, manifests, annotations: { é: '' }, unknown: 1 },
    ];
    const targets = [fixture.name('final'), `oci:${scratch()}`];
    for (const body of bodies) {
      const { digest } = await put(source, body, 'odd');
      const publish = async () => (await fixture.combine([{ ref: `${from}:odd` }], { targets })).images;
      expect(await publish()).toMatchObject(targets.map(() => ({ status: 'published', digest })));
      const again = async () => expect(await publish()).toMatchObject(targets.map(() => ({ status: 'unchanged' })));
      expect(await fixture.writesOf(again)).toEqual([]);
    }
    for (const target of targets.map(client().open)) {
      const entries = (await target.getManifest('nightly'))!.body.manifests!;
      for (const { digest } of entries.slice(0, -1)) await expectWhole(target, digest);
      expect(await target.hasBlob(entries.at(-1)!)).toBe(true);
    }
  });

  it('is refused if it has two images for one platform and would have to be rewritten', async () => {
    const fixture = await newFixture();
    const images = await Promise.all(['gzip', 'zstd'].map((layer) => fixture.push({ layers: [layer] })));
    const ref = fixture.ref(await put(fixture.staging, { manifests: images.flatMap(({ entries }) => entries) }));
    const result = await fixture.combine([{ ref }], { annotations: ['a=b'] });
    expect(outcomes(result)).toEqual({ '': 'refused duplicate-platform' });
  });

  it('may carry a child, and that child its config, only as embedded data', async () => {
    const [fixture, folder] = [await newFixture(), scratch()];
    const source = client().open(`oci:${folder}`);
    const embed = (mediaType: string, value: object) => {
      const bytes = Buffer.from(JSON.stringify(value));
      return { mediaType, digest: hashContent(bytes), size: bytes.length, data: bytes.toString('base64') };
    };
    const config = embed(MediaType.ociConfig, { os: 'linux', architecture: 'amd64' });
    const child = embed(MediaType.ociManifest, { schemaVersion: 2, config, layers: [] });
    for (const { mediaType, data } of [config, child]) await writeBlob(source, mediaType, Buffer.from(data, 'base64'));
    await put(source, { manifests: [child] }, 'odd');
    for (const { digest } of [config, child]) rmSync(blobPath(folder, digest));
    expect(outcomes(await fixture.combine([{ ref: `oci:${folder}:odd` }]))).toEqual({ '': 'published' });
    await expectWhole(client().open(fixture.name('final')), 'nightly');
  });
});
