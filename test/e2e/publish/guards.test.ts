import { describe, expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { encodeManifest } from '../../../src/oci/manifest.js';
import { Label } from '../../../src/catalog/labels.js';
import type { BuildRecord } from '../../../src/run/records/record.js';
import { pushImage } from '../../support/images.js';
import { registryError } from '../../support/proxy.js';
import { client } from '../oci/harness.js';
import { MONDAY, outcomes, TUESDAY, useProjectFixtures } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();
const EVERY_FLAG = { allowPartial: true, overwrite: true, allowOverrides: true, allowOlder: true };

describe('the architecture guard', () => {
  it('leaves a flavor alone when arm64 failed, lets the others go, and yields to --allow-partial', async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    await fixture.publish();
    const before = await fixture.tags();
    await Promise.all(['base', 'jax'].map((flavor) => fixture.build(flavor, { date: TUESDAY })));
    fixture.record('jax', 'arm64', { date: TUESDAY, status: 'failed' });

    const { code, stdout } = await fixture.folder.imgbuild('publish');
    expect([code, stdout]).toEqual([3, expect.stringContaining('arm64 failed')]);
    const base = expect.any(String);
    expect(await fixture.tags()).toEqual({ ...before, base, [`base-${TUESDAY}`]: base });
    await fixture.folder.json('publish --allow-partial');
    expect((await fixture.manifest('jax')).manifests).toMatchObject([{ platform: { architecture: 'amd64' } }]);
  });

  it('refuses an architecture that is pending, blocked, of an earlier day or has no record', async () => {
    const fixture = await newFixture();
    const { ref } = await fixture.push({ arch: 'arm64' });
    fixture.record('jax', 'amd64', { date: TUESDAY, ref: (await fixture.push()).ref });
    const cases: (Partial<BuildRecord> | undefined)[] = [
      undefined,
      { date: TUESDAY, status: 'pending' },
      { date: TUESDAY, status: 'blocked' },
      { date: MONDAY, ref },
      { date: TUESDAY, ref, mock: true },
    ];
    for (const fields of cases) {
      if (fields) fixture.record('jax', 'arm64', fields);
      expect(outcomes(await fixture.publish())).toEqual({ jax: 'refused missing-architecture' });
    }
    expect(fixture.proxy.requests()).toEqual([]);
  });

  it('keeps a moving tag from losing a platform that nobody declared', async () => {
    const fixture = await newFixture();
    const images = await fixture.build('jax');
    await fixture.combine(images);
    const options = { tags: ['nightly', 'nightly-{{date}}'], date: TUESDAY };
    const refused = await fixture.combine(images.slice(0, 1), options);
    expect(refused.images[0]!.reason).toContain('nightly would lose linux/arm64');
    expect(await fixture.tagNames()).toEqual(['nightly']);
    expect((await fixture.combine(images.slice(0, 1), { ...options, allowPartial: true })).outcome).toBe('done');
  });

  it('does not offer --allow-partial when there is no image at all', async () => {
    const fixture = await newFixture();
    const { images } = await fixture.combine([await fixture.push()], { arch: ['arm64'], allowPartial: true });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.not.stringContaining('--allow-partial') }]);
  });
});

describe('the fixed-tag guard', () => {
  it('holds although the tag list lags behind', async () => {
    let lags = false;
    const fixture = await newFixture({
      before: ({ kind }) => (lags && kind === 'tags' ? { status: 200, body: '{"tags":[]}' } : undefined),
    });
    await fixture.build('jax');
    await fixture.publish();
    const first = await fixture.tags();
    await fixture.build('jax', { edition: 'second' });
    lags = true;
    const { images } = await fixture.publish();
    expect(images).toMatchObject([{ status: 'refused', reason: expect.stringContaining(`jax-${MONDAY}`) }]);
    expect(await fixture.tags()).toEqual(first);
  });

  it('refuses a second release in one day, unless it is a revision or overwrites', async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    await fixture.publish();
    const first = await fixture.tags();
    await fixture.build('jax', { edition: 'second' });
    const { images } = await fixture.folder.json('publish', 3);
    expect(images[0].reason).toContain('--revision 2');
    expect(await fixture.tags()).toEqual(first);

    const { digest } = (await fixture.folder.json('publish --revision 2')).images[0];
    expect(await fixture.tags()).toEqual({ ...first, [`jax-${MONDAY}.2`]: digest, jax: digest, latest: digest });
    await fixture.build('jax', { edition: 'third' });
    expect((await fixture.publish()).images[0]!.reason).toContain('--revision 3');
    const third = (await fixture.folder.json('publish --overwrite')).images[0].digest;
    expect(await fixture.tags()).toMatchObject({ [`jax-${MONDAY}`]: third, jax: digest });
    await expect(fixture.publish({ revision: 0 })).rejects.toMatchObject({ kind: 'usage' });
  });

  it('does not offer --revision for a tag that holds no date', async () => {
    const fixture = await newFixture();
    await fixture.combine([await fixture.push()], { tags: ['1.2.3'] });
    const { images } = await fixture.combine([await fixture.push({ layers: ['other'] })], { tags: ['1.2.3'] });
    expect(images).toMatchObject([{ status: 'refused', reason: expect.not.stringContaining('--revision') }]);
  });

  it('writes each write-once tag one time, after all content, and nothing on a rerun', async () => {
    const fixture = await newFixture({ immutableTags: 'ecr' });
    await fixture.build('jax');
    const writes = await fixture.writesOf(() => fixture.publish());
    const names = writes.map((write) => write.split('/').at(-1));
    expect([names.at(-3), ...names.slice(-2).sort()]).toEqual([`jax-${MONDAY}`, 'jax', 'latest']);
    expect(fixture.proxy.requests(({ isWrite, tag }) => isWrite && tag !== undefined)).toHaveLength(3);
    await fixture.wholeTags();
    expect(await fixture.writesOf(async () => expect(outcomes(await fixture.publish()).jax).toBe('unchanged'))).toEqual(
      [],
    );
    await fixture.build('jax', { edition: 'second' });
    expect(await fixture.writesOf(async () => expect((await fixture.publish()).outcome).toBe('refused'))).toEqual([]);
  });

  it('says which tags were written when a registry refuses to move the others', async () => {
    const fixture = await newFixture({ immutableTags: 'ecr' });
    await fixture.build('jax');
    await fixture.publish();
    await fixture.build('jax', { date: TUESDAY });
    const [image] = (await fixture.publish()).images;
    expect(image).toMatchObject({ status: 'failed', tags: [`jax-${TUESDAY}`] });
    expect(image!.reason).toMatch(/immutable/);
  });
});

describe('the guards on what was built', () => {
  it('refuses an override, except with --mock or --allow-overrides', async () => {
    const fixture = await newFixture();
    await fixture.build('jax', { overrides: ['--base-image'] });
    expect(outcomes(await fixture.publish())).toEqual({ jax: 'refused overridden' });
    expect((await fixture.publish({ mock: true })).outcome).toBe('done');
    expect(await fixture.tags()).toEqual({});
    await fixture.folder.json('publish --allow-overrides');
  });

  it('refuses mixed inputs and contradicted records, whatever the flags', async () => {
    const fixture = await newFixture();
    const [amd64, arm64] = await fixture.build('jax');
    const stranger = await fixture.push({ arch: 'arm64', labels: { [Label.flavor]: 'base' } });
    const cases: [Partial<BuildRecord>, string][] = [
      [{ pins: { xla: { commit: 'f00' } } }, 'mixed-inputs'],
      [{ base: hashContent('another base') }, 'mixed-inputs'],
      [{ definitions: hashContent('edited') }, 'mixed-inputs'],
      [{ ref: amd64!.ref }, 'contradiction'],
      [{ ref: stranger.ref }, 'contradiction'],
    ];
    for (const [fields, code] of cases) {
      fixture.record('jax', 'arm64', { ref: arm64!.ref, ...fields });
      expect(outcomes(await fixture.publish({ ...EVERY_FLAG, mock: true }))).toEqual({ jax: `refused ${code}` });
    }
    expect(fixture.proxy.requests({ isWrite: true })).toEqual([]);
  });

  it('refuses a layer over the limit at planning, and names its step', async () => {
    const fixture = await newFixture();
    fixture.configure({ hosts: { [fixture.proxy.host]: { maxLayerSize: '10GB' } } });
    const store = client().open(`oci:${fixture.folder.file('big')}`);
    const { manifest, layers } = await pushImage(store, { layers: ['small', 'large'] });
    const huge = encodeManifest({ ...manifest.body, layers: [layers[0]!, { ...layers[1]!, size: 11e9 }] });
    fixture.folder.write({ [`big/blobs/${huge.descriptor.digest.replace(':', '/')}`]: huge.bytes });
    const { images } = await fixture.combine([{ ref: `oci:big@${huge.descriptor.digest}` }]);
    expect(images[0]!.reason).toContain(`${layers[1]!.digest}, made by "COPY layer-1 /"`);
    expect(fixture.proxy.requests({ isWrite: true })).toEqual([]);
  });
});

describe('the order of releases', () => {
  it("writes Monday's fixed tag after Tuesday's, and moves the rest only with --allow-older", async () => {
    const fixture = await newFixture();
    await fixture.build('jax', { date: TUESDAY });
    await fixture.publish();
    const before = await fixture.tags();
    await fixture.build('jax');
    const { outcome, images, warnings } = await fixture.publish();
    expect(outcome).toBe('done');
    expect(warnings).toContainEqual(expect.stringContaining(`jax-${TUESDAY} is a later release`));
    expect(await fixture.wholeTags()).toEqual({ ...before, [`jax-${MONDAY}`]: images[0]!.digest });
    await fixture.folder.json('publish --allow-older');
    expect((await fixture.tags()).latest).toBe(images[0]!.digest);
  });

  it('keeps latest from an older version, which still gets its own series', async () => {
    const fixture = await newFixture();
    const release = async (version: string) => {
      const tags = ['version}}', 'major}}'].map((pattern) => `type=semver,pattern={{${pattern},value=v${version}`);
      return (await fixture.combine([await fixture.push({ layers: [version] })], { tags })).images[0]!.digest;
    };
    const [two, one] = [await release('2.0.1'), await release('1.9.1')];
    expect(await fixture.tags()).toEqual({ '2.0.1': two, 2: two, latest: two, '1.9.1': one, 1: one });
  });

  it('holds the moving tags when a later release comes out during the copy', async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    let rival: Promise<unknown> | undefined;
    const arrive = () => (rival ??= pushImage(fixture.open('final'), { tag: `jax-${TUESDAY}` }));
    fixture.proxy.configure({
      before: async ({ kind, isWrite }) => void (kind === 'manifest' && isWrite && (await arrive())),
    });
    expect((await fixture.publish()).images).toMatchObject([{ status: 'published', tags: [`jax-${MONDAY}`] }]);
    expect(await fixture.tagNames()).toEqual([`jax-${MONDAY}`, `jax-${TUESDAY}`]);
  });

  it.for([
    ['during the copy', 'before', undefined, 'refused'],
    ['just before the write, where If-Match counts', 'before', 'nightly', 'refused'],
    ['just after the write', 'after', 'nightly', 'failed'],
  ] as const)('notices a rival who moves the tag %s', async ([, hook, when, outcome]) => {
    const fixture = await newFixture({ conditionalTags: true });
    await fixture.combine([await fixture.push({ layers: ['old'] })]);
    const rival = await pushImage(fixture.open('final'), { layers: ['rival'] });
    const move = () => fixture.open('final').putManifest(rival.root, { tag: 'nightly' });
    fixture.proxy.configure({
      [hook]: async ({ isWrite, kind, tag }: any) =>
        void (isWrite && kind === 'manifest' && tag === when && (await move())),
    });
    expect((await fixture.combine([await fixture.push()])).outcome).toBe(outcome);
    expect(await fixture.tags()).toEqual({ nightly: rival.digest });
  });
});

describe('--all-or-nothing', () => {
  it('writes nothing when one flavor is refused', async () => {
    const fixture = await newFixture();
    await Promise.all([fixture.build('base'), fixture.build('jax', { overrides: ['--patches'] })]);
    expect(await fixture.writesOf(() => fixture.folder.json('publish --all-or-nothing', 3))).toEqual([]);
  });

  it("writes no tag when one flavor's copy fails", async () => {
    const fixture = await newFixture();
    const [[image]] = await Promise.all([fixture.build('jax'), fixture.build('base')]);
    fixture.proxy.fail({ method: 'PUT', reference: image!.digest }, registryError(400, 'MANIFEST_INVALID', 'no'));
    const result = await fixture.publish({ allOrNothing: true });
    expect([result.outcome, outcomes(result)]).toEqual(['failed', { base: 'refused', jax: 'failed' }]);
    expect(await fixture.tags()).toEqual({});
    expect((await fixture.publish({ allOrNothing: true })).outcome).toBe('done');
  });
});
