import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { hashContent } from '../../../src/base/names/digest.js';
import { readBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { blobPath } from '../../../src/oci/layout/blobs.js';
import { Stores } from '../../../src/oci/stores.js';
import { noise, pushImage } from '../../support/images.js';

let dir: string;
beforeEach(() => void (dir = mkdtempSync(join(tmpdir(), 'imgbuild-layout-'))));
afterEach(() => {
  vi.useRealTimers();
  rmSync(dir, { recursive: true, force: true });
});

/** As a new run sees it. */
const open = (name = '.') => new Stores(runContext()).open({ kind: 'layout', path: join(dir, name) });
const blob = { mediaType: 'x', digest: hashContent('abc'), size: 3 };

it('creates nothing when it is only read', async () => {
  const store = open('new');
  const answers = [store.listTags(), store.resolve('v1'), store.getManifest(blob.digest), store.hasBlob(blob)];
  expect(await Promise.all(answers)).toEqual([[], undefined, undefined, false]);
  await expect(store.openBlob(blob)).rejects.toMatchObject({ code: 'blob-missing' });
  expect(readdirSync(dir)).toEqual([]);
});

it("sees another run's tags, and refuses to replace one that has moved", async () => {
  const store = open();
  const planned = await pushImage(store, { tag: 'v1' });
  const theirs = await pushImage(open(), { arch: 'arm64', tag: 'v1' });
  const ours = await pushImage(store, { arch: 's390x' });
  const write = store.putManifest(ours.root, { tag: 'v1', replaces: planned.digest });
  await expect(write).rejects.toMatchObject({ code: 'tag-moved' });
  expect(await store.resolve('v1')).toEqual(theirs.root.descriptor);
});

it('keeps every tag of many that are set at once, and the entries of other programs', async () => {
  const foreign = { ...blob, annotations: { 'org.opencontainers.image.ref.name': 'example.test/a:b' } };
  writeFileSync(join(dir, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests: [foreign] }));
  const store = open();
  const { root } = await pushImage(store);
  await Promise.all(Array.from({ length: 50 }, (_, index) => store.putManifest(root, { tag: `v${index}` })));
  expect(await open().listTags()).toEqual(['b', ...Array.from({ length: 50 }, (_, index) => `v${index}`).sort()]);
  expect(JSON.parse(readFileSync(join(dir, 'index.json'), 'utf8')).manifests).toContainEqual(foreign);
});

it('will not tag an index whose image has lost a layer, and a copy mends it', async () => {
  const { root, layers } = await pushImage(open('from'), { attested: true });
  await pushImage(open('to'), { attested: true });
  writeFileSync(blobPath(join(dir, 'to'), layers[0]!.digest), 'cut');
  const target = open('to');
  await expect(target.putManifest(root, { tag: 'v1' })).rejects.toMatchObject({ code: 'manifest-rejected' });
  await copyContent(open('from'), target, root.descriptor);
  await target.putManifest(root, { tag: 'v1' });
});

it('links blobs from another layout instead of copying them', async () => {
  const { root, config } = await pushImage(open('from'));
  await copyContent(open('from'), open('to'), root.descriptor);
  expect(statSync(blobPath(join(dir, 'to'), config.digest)).nlink).toBe(2);
});

it.each(['abd', 'ab', 'abcd'])('keeps nothing of a blob that should be "abc" and is "%s"', async (content) => {
  const write = open().putBlob(blob, { open: async () => Readable.from([Buffer.from(content)]) });
  await expect(write).rejects.toMatchObject({ code: 'digest-mismatch' });
  expect(readdirSync(dir, { recursive: true }).sort()).toEqual(['blobs', 'blobs/sha256', 'index.json', 'oci-layout']);
});

it('notices a blob that was damaged on disk', async () => {
  const { config } = await pushImage(open());
  writeFileSync(blobPath(dir, config.digest), noise(config.size));
  await expect(readBlob(open(), config, 1e6)).rejects.toMatchObject({ code: 'digest-mismatch' });
});

it("removes a killed writer's draft once it is old", async () => {
  writeFileSync(join(dir, '.0123456789abcdef.tmp'), 'half a layer');
  await pushImage(open());
  expect(readdirSync(dir)).toContain('.0123456789abcdef.tmp');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * 24 * 3600_000 });
  await pushImage(open());
  expect(readdirSync(dir).sort()).toEqual(['blobs', 'index.json', 'oci-layout']);
});

it('says what is wrong with a broken index, a file in its place, and a name that is a path', async () => {
  mkdirSync(join(dir, 'broken'));
  writeFileSync(join(dir, 'broken', 'index.json'), '{"manifests":');
  await expect(open('broken').listTags()).rejects.toMatchObject({ code: 'layout-invalid' });
  await expect(pushImage(open('broken/index.json'))).rejects.toMatchObject({ code: 'layout-failed' });
  await expect(open().getManifest('../broken')).rejects.toMatchObject({ code: 'invalid-reference' });
});
