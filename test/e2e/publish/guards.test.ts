import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/base/names/digest.js';
import { encodeManifest } from '../../../src/oci/manifest.js';
import { Label } from '../../../src/catalog/labels.js';
import type { BuildRecord } from '../../../src/run/records/record.js';
import { pushImage } from '../../support/images.js';
import { registryError } from '../../support/proxy.js';
import { client } from '../oci/harness.js';
import { MONDAY, outcomes, TUESDAY, useSites } from '../../support/project-fixture.js';

const newSite = useSites();
const EVERY_FLAG = { allowPartial: true, overwrite: true, allowOverrides: true, allowOlder: true };

describe('the architecture guard', () => {
  it('leaves a flavor alone when arm64 failed, lets the others go, and yields to --allow-partial', async () => {
    const site = await newSite();
    await site.build('jax');
    await site.publish();
    const before = await site.tags();
    await Promise.all(['base', 'jax'].map((flavor) => site.build(flavor, { date: TUESDAY })));
    site.record('jax', 'arm64', { date: TUESDAY, status: 'failed' });

    const { code, stdout } = await site.folder.imgbuild('publish');
    expect([code, stdout]).toEqual([3, expect.stringContaining('arm64 failed')]);
    const base = expect.any(String);
    expect(await site.tags()).toEqual({ ...before, base, [`base-${TUESDAY}`]: base });
    await site.folder.json('publish --allow-partial');
    expect((await site.manifest('jax')).manifests).toMatchObject([{ platform: { architecture: 'amd64' } }]);
  });

  it('refuses an architecture that is pending, blocked, of an earlier day or has no record', async () => {
    const site = await newSite();
    const { ref } = await site.push({ arch: 'arm64' });
    site.record('jax', 'amd64', { date: TUESDAY, ref: (await site.push()).ref });
    const cases: (Partial<BuildRecord> | undefined)[] = [
      undefined,
      { date: TUESDAY, status: 'pending' },
      { date: TUESDAY, status: 'blocked' },
      { date: MONDAY, ref },
      { date: TUESDAY, ref, mock: true },
    ];
    for (const fields of cases) {
      if (fields) site.record('jax', 'arm64', fields);
      expect(outcomes(await site.publish())).toEqual({ jax: 'refused missing-architecture' });
    }
    expect(site.proxy.requests()).toEqual([]);
  });

  it('keeps a moving tag from losing a platform that nobody declared', async () => {
    const site = await newSite();
    const images = await site.build('jax');
    await site.combine(images);
    const options = { tags: ['nightly', 'nightly-{{date}}'], date: TUESDAY };
    const refused = await site.combine(images.slice(0, 1), options);
    expect(refused.images[0]!.reason).toContain('nightly would lose linux/arm64');
    expect(await site.tagNames()).toEqual(['nightly']);
    expect((await site.combine(images.slice(0, 1), { ...options, allowPartial: true })).outcome).toBe('done');
  });

  it('does not offer --allow-partial when there is no image at all', async () => {
    const site = await newSite();
    const { images } = await site.combine([await site.push()], { arch: ['arm64'], allowPartial: true });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.not.stringContaining('--allow-partial') }]);
  });
});

describe('the fixed-tag guard', () => {
  it('holds although the tag list lags behind', async () => {
    let lags = false;
    const site = await newSite({
      before: ({ kind }) => (lags && kind === 'tags' ? { status: 200, body: '{"tags":[]}' } : undefined),
    });
    await site.build('jax');
    await site.publish();
    const first = await site.tags();
    await site.build('jax', { edition: 'second' });
    lags = true;
    const { images } = await site.publish();
    expect(images).toMatchObject([{ status: 'refused', reason: expect.stringContaining(`jax-${MONDAY}`) }]);
    expect(await site.tags()).toEqual(first);
  });

  it('refuses a second release in one day, unless it is a revision or overwrites', async () => {
    const site = await newSite();
    await site.build('jax');
    await site.publish();
    const first = await site.tags();
    await site.build('jax', { edition: 'second' });
    const { images } = await site.folder.json('publish', 3);
    expect(images[0].reason).toContain('--revision 2');
    expect(await site.tags()).toEqual(first);

    const { digest } = (await site.folder.json('publish --revision 2')).images[0];
    expect(await site.tags()).toEqual({ ...first, [`jax-${MONDAY}.2`]: digest, jax: digest, latest: digest });
    await site.build('jax', { edition: 'third' });
    expect((await site.publish()).images[0]!.reason).toContain('--revision 3');
    const third = (await site.folder.json('publish --overwrite')).images[0].digest;
    expect(await site.tags()).toMatchObject({ [`jax-${MONDAY}`]: third, jax: digest });
    await expect(site.publish({ revision: 0 })).rejects.toMatchObject({ kind: 'usage' });
  });

  it('does not offer --revision for a tag that holds no date', async () => {
    const site = await newSite();
    await site.combine([await site.push()], { tags: ['1.2.3'] });
    const { images } = await site.combine([await site.push({ layers: ['other'] })], { tags: ['1.2.3'] });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.not.stringContaining('--revision') }]);
  });

  it('writes each write-once tag one time, after all content, and nothing on a rerun', async () => {
    const site = await newSite({ immutableTags: 'ecr' });
    await site.build('jax');
    const writes = await site.writesOf(() => site.publish());
    const names = writes.map((write) => write.split('/').at(-1));
    expect([names.at(-3), ...names.slice(-2).sort()]).toEqual([`jax-${MONDAY}`, 'jax', 'latest']);
    expect(site.proxy.requests(({ isWrite, tag }) => isWrite && tag !== undefined)).toHaveLength(3);
    await site.wholeTags();
    expect(await site.writesOf(async () => expect(outcomes(await site.publish()).jax).toBe('unchanged'))).toEqual([]);
    await site.build('jax', { edition: 'second' });
    expect(await site.writesOf(async () => expect((await site.publish()).outcome).toBe('refused'))).toEqual([]);
  });

  it('says which tags were written when a registry refuses to move the others', async () => {
    const site = await newSite({ immutableTags: 'ecr' });
    await site.build('jax');
    await site.publish();
    await site.build('jax', { date: TUESDAY });
    const [image] = (await site.publish()).images;
    expect(image).toMatchObject({ status: 'failed', tags: [`jax-${TUESDAY}`] });
    expect(image!.reason).toMatch(/immutable/);
  });
});

describe('the guards on what was built', () => {
  it('refuses an override, except with --mock or --allow-overrides', async () => {
    const site = await newSite();
    await site.build('jax', { overrides: ['--base-image'] });
    expect(outcomes(await site.publish())).toEqual({ jax: 'refused overridden' });
    expect((await site.publish({ mock: true })).outcome).toBe('done');
    expect(await site.tags()).toEqual({});
    await site.folder.json('publish --allow-overrides');
  });

  it('refuses mixed inputs and contradicted records, whatever the flags', async () => {
    const site = await newSite();
    const [amd64, arm64] = await site.build('jax');
    const stranger = await site.push({ arch: 'arm64', labels: { [Label.flavor]: 'base' } });
    const cases: [Partial<BuildRecord>, string][] = [
      [{ pins: { xla: { commit: 'f00' } } }, 'mixed-inputs'],
      [{ base: digestOf('another base') }, 'mixed-inputs'],
      [{ definitions: digestOf('edited') }, 'mixed-inputs'],
      [{ ref: amd64!.ref }, 'contradiction'],
      [{ ref: stranger.ref }, 'contradiction'],
    ];
    for (const [fields, code] of cases) {
      site.record('jax', 'arm64', { ref: arm64!.ref, ...fields });
      expect(outcomes(await site.publish({ ...EVERY_FLAG, mock: true }))).toEqual({ jax: `refused ${code}` });
    }
    expect(site.proxy.requests({ isWrite: true })).toEqual([]);
  });

  it('refuses a layer over the limit at planning, and names its step', async () => {
    const site = await newSite();
    site.configure({ hosts: { [site.proxy.host]: { maxLayerSize: '10GB' } } });
    const store = client().open(`oci:${site.folder.file('big')}`);
    const { manifest, layers } = await pushImage(store, { layers: ['small', 'large'] });
    const huge = encodeManifest({ ...manifest.body, layers: [layers[0]!, { ...layers[1]!, size: 11e9 }] });
    site.folder.write({ [`big/blobs/${huge.descriptor.digest.replace(':', '/')}`]: huge.bytes });
    const { images } = await site.combine([{ ref: `oci:big@${huge.descriptor.digest}` }]);
    expect(images[0]!.reason).toContain(`${layers[1]!.digest}, made by "COPY layer-1 /"`);
    expect(site.proxy.requests({ isWrite: true })).toEqual([]);
  });
});

describe('the order of releases', () => {
  it("writes Monday's fixed tag after Tuesday's, and moves the rest only with --allow-older", async () => {
    const site = await newSite();
    await site.build('jax', { date: TUESDAY });
    await site.publish();
    const before = await site.tags();
    await site.build('jax');
    const { outcome, images, warnings } = await site.publish();
    expect(outcome).toBe('done');
    expect(warnings).toContainEqual(expect.stringContaining(`jax-${TUESDAY} is a later release`));
    expect(await site.wholeTags()).toEqual({ ...before, [`jax-${MONDAY}`]: images[0]!.digest });
    await site.folder.json('publish --allow-older');
    expect((await site.tags()).latest).toBe(images[0]!.digest);
  });

  it('keeps latest from an older version, which still gets its own series', async () => {
    const site = await newSite();
    const release = async (version: string) => {
      const tags = ['version}}', 'major}}'].map((pattern) => `type=semver,pattern={{${pattern},value=v${version}`);
      return (await site.combine([await site.push({ layers: [version] })], { tags })).images[0]!.digest;
    };
    const [two, one] = [await release('2.0.1'), await release('1.9.1')];
    expect(await site.tags()).toEqual({ '2.0.1': two, 2: two, latest: two, '1.9.1': one, 1: one });
  });

  it('holds the moving tags when a later release comes out during the copy', async () => {
    const site = await newSite();
    await site.build('jax');
    let rival: Promise<unknown> | undefined;
    const arrive = () => (rival ??= pushImage(site.open('final'), { tag: `jax-${TUESDAY}` }));
    site.proxy.configure({
      before: async ({ kind, isWrite }) => void (kind === 'manifest' && isWrite && (await arrive())),
    });
    expect((await site.publish()).images).toMatchObject([{ status: 'published', tags: [`jax-${MONDAY}`] }]);
    expect(await site.tagNames()).toEqual([`jax-${MONDAY}`, `jax-${TUESDAY}`]);
  });

  it.for([
    ['during the copy', 'before', undefined, 'refused'],
    ['just before the write, where If-Match counts', 'before', 'nightly', 'refused'],
    ['just after the write', 'after', 'nightly', 'failed'],
  ] as const)('notices a rival who moves the tag %s', async ([, hook, when, outcome]) => {
    const site = await newSite({ conditionalTags: true });
    await site.combine([await site.push({ layers: ['old'] })]);
    const rival = await pushImage(site.open('final'), { layers: ['rival'] });
    const move = () => site.open('final').putManifest(rival.root, { tag: 'nightly' });
    site.proxy.configure({
      [hook]: async ({ isWrite, kind, tag }: any) =>
        void (isWrite && kind === 'manifest' && tag === when && (await move())),
    });
    expect((await site.combine([await site.push()])).outcome).toBe(outcome);
    expect(await site.tags()).toEqual({ nightly: rival.digest });
  });
});

describe('--all-or-nothing', () => {
  it('writes nothing when one flavor is refused', async () => {
    const site = await newSite();
    await Promise.all([site.build('base'), site.build('jax', { overrides: ['--patches'] })]);
    expect(await site.writesOf(() => site.folder.json('publish --all-or-nothing', 3))).toEqual([]);
  });

  it("writes no tag when one flavor's copy fails", async () => {
    const site = await newSite();
    const [[image]] = await Promise.all([site.build('jax'), site.build('base')]);
    site.proxy.fail({ method: 'PUT', reference: image!.digest }, registryError(400, 'MANIFEST_INVALID', 'no'));
    const result = await site.publish({ allOrNothing: true });
    expect([result.outcome, outcomes(result)]).toEqual(['failed', { base: 'refused', jax: 'failed' }]);
    expect(await site.tags()).toEqual({});
    expect((await site.publish({ allOrNothing: true })).outcome).toBe('done');
  });
});
