import { describe, expect, it } from 'vitest';
import { writeBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { encodeManifest, MediaType } from '../../../src/oci/manifest.js';
import { noise, pushImage } from '../../support/images.js';
import { registryError, type Proxy } from '../../support/proxy.js';
import { client, expectWhole, failureOf, MIB, useRegistry } from './harness.js';

const fixture = useRegistry();
const accepted = (proxy: Proxy) =>
  proxy
    .requests(({ size, status = 500 }) => size > 0 && status < 300)
    .map(({ method, size }) => `${method} ${size / MIB}`);

describe('uploads', () => {
  it.each([
    ['one request where nothing is refused', {}, ['PATCH 9']],
    ['one PUT where there is no PATCH', { noPatch: true }, ['PUT 9']],
    [
      'large chunks where small ones are refused and each is answered with 201',
      { maxBody: 8 * MIB, minChunk: 5e6, oddReplies: true },
      ['PATCH 8', 'PATCH 1'],
    ],
    [
      'small chunks where large ones are refused',
      { maxBody: 8 * MIB, maxChunk: 4 * MIB },
      ['PATCH 4', 'PATCH 4', 'PATCH 1'],
    ],
  ])('use %s', async (_, uploads, expected) => {
    const { proxy, name, direct } = await fixture({ uploads });
    const blob = await writeBlob(client().open(name), 'x', noise(9 * MIB));
    expect(await direct.hasBlob(blob)).toBe(true);
    expect(accepted(proxy)).toEqual(expected);
  });

  it('do not try again what the host has refused', async () => {
    const { proxy, name } = await fixture({ uploads: { maxBody: MIB } });
    const store = client().open(name);
    await writeBlob(store, 'x', noise(2 * MIB, 1));
    proxy.clearLog();
    await writeBlob(store, 'x', noise(2 * MIB, 2));
    expect(proxy.requests({ status: 413 })).toEqual([]);
  });

  it('turn to chunks where long requests are cut off', async () => {
    const { proxy, name } = await fixture();
    proxy.fail(({ size }) => size > 8 * MIB, 'drop', Infinity);
    await writeBlob(client().open(name), 'x', noise(9 * MIB));
    expect(accepted(proxy)).toEqual(['PATCH 8', 'PATCH 1']);
  });

  it("use the host's chunkSize, raised to the floor that the registry names", async () => {
    const { proxy, name } = await fixture({ uploads: { checkOffsets: true } });
    const store = client({ hosts: { [proxy.host]: { chunkSize: MIB } } }).open(name);
    await writeBlob(store, 'x', noise(1.5 * MIB));
    proxy.configure({ uploads: { minChunk: 2 * MIB, announceMinChunk: true } });
    await writeBlob(store, 'x', noise(3 * MIB));
    expect(accepted(proxy)).toEqual(['PATCH 1', 'PATCH 0.5', 'PATCH 2', 'PATCH 1']);
  });

  it.each([false, true])('survive a chunk whose answer is lost (offsets checked: %s)', async (checkOffsets) => {
    const { proxy, name, direct } = await fixture({ uploads: { checkOffsets } });
    proxy.fail({ method: 'PATCH' }, 'drop-reply');
    const blob = await writeBlob(client({ hosts: { [proxy.host]: { chunkSize: 100 } } }).open(name), 'x', noise(250));
    expect(await direct.hasBlob(blob)).toBe(true);
  });

  it('take an empty blob', async () => {
    const { name, direct } = await fixture();
    expect(await direct.hasBlob(await writeBlob(client().open(name), 'x', Buffer.alloc(0)))).toBe(true);
  });

  it.each(['an upload', 'an error'])('follow a mount that is answered with %s', async (outcome) => {
    const [{ proxy, name, direct }, { open }] = [await fixture({ noMounts: true }), client()];
    if (outcome === 'an error') proxy.fail({ kind: 'mount' }, 403, Infinity);
    const { root, digest } = await pushImage(direct);
    await copyContent(open(name), open(`${name}/copy`), root.descriptor);
    await expectWhole(client().open(`${name}/copy`), digest);
    expect(proxy.requests({ method: 'POST', status: 202 })).toHaveLength(2);
  });

  it('say so when the repository has to be created first', async () => {
    const { name } = await fixture({ repositories: [] });
    expect(await failureOf(pushImage(client().open(name)))).toMatchObject({ code: 'repository-missing' });
  });
});

describe('manifest writes', () => {
  it.each(['ecr', 'quay', 'harbor'] as const)(
    'to an immutable tag pass with the same digest, and fail with another (%s)',
    async (immutableTags) => {
      const { name, direct } = await fixture({ immutableTags });
      const [old, next] = await Promise.all([pushImage(direct, { tag: 'v1' }), pushImage(direct, { arch: 'arm64' })]);
      const store = client().open(name);
      await store.putManifest(old.root, { tag: 'v1' });
      expect(await failureOf(store.putManifest(next.root, { tag: 'v1' }))).toMatchObject({ code: 'tag-immutable' });
    },
  );

  it('are refused when the tag has moved, where the registry honours If-Match', async () => {
    const { proxy, name, direct } = await fixture({ conditionalTags: true });
    const [planned, ours] = await Promise.all([pushImage(direct), pushImage(direct, { arch: 'arm64' })]);
    const theirs = await pushImage(direct, { arch: 's390x', tag: 'v1' });
    const store = client().open(name);
    const error = await failureOf(store.putManifest(ours.root, { tag: 'v1', replaces: planned.digest }));
    expect(error.code).toBe('tag-moved');

    // A repeat of our own write finds the tag moved too, but to where it should be.
    proxy.fail({ method: 'PUT' }, 'drop-reply');
    await store.putManifest(ours.root, { tag: 'v1', replaces: theirs.digest });
    expect(await direct.resolve('v1')).toMatchObject({ digest: ours.digest });
  });

  it('are repeated while the registry has lost sight of a blob', async () => {
    const { proxy, name } = await fixture();
    proxy.fail({ kind: 'manifest' }, registryError(400, 'MANIFEST_BLOB_UNKNOWN', 'blob unknown to registry'), 2);
    await pushImage(client().open(name));
    expect(proxy.requests({ kind: 'manifest' }).map(({ status }) => status)).toEqual([400, 400, 201]);
  });

  it('fail as rejected when a blob is really missing, or the type is not taken', async () => {
    const [{ name }, elsewhere] = [await fixture({ rejectOciIndexes: true }), await fixture()];
    const [{ root }, store] = [await pushImage(elsewhere.direct), client().open(name)];
    expect(await failureOf(store.putManifest(root))).toMatchObject({ code: 'manifest-rejected' });
    expect(await failureOf(pushImage(store, { attested: true }))).toMatchObject({ code: 'manifest-rejected' });
  });
});

describe('listings', () => {
  it('follow every page of tags, and fail when one is lost', async () => {
    const { proxy, name, direct } = await fixture({ pageSize: 2, tokens: {} });
    const [{ root }, tags] = [await pushImage(direct), ['a', 'b', 'c', 'd', 'e']];
    for (const tag of tags) await direct.putManifest(root, { tag });
    const store = client().open(name);
    expect(await store.listTags()).toEqual(tags);
    proxy.fail(({ url }) => url.searchParams.has('cursor'), 404);
    await expect(store.listTags()).rejects.toThrow('404');
  });

  it('follow every page of referrers, and tell "none" from "no such API"', async () => {
    const { name, direct } = await fixture({ referrers: true, pageSize: 2 });
    const [{ root, digest }, store] = [await pushImage(direct), client().open(name)];
    expect(await store.listReferrers(digest)).toEqual([]);
    const config = await writeBlob(store, MediaType.empty, Buffer.from('{}'));
    const types = ['text/a', 'text/b', 'text/c'];
    for (const artifactType of types) {
      const body = { artifactType, config, layers: [config], subject: root.descriptor };
      await store.putManifest(encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, ...body }));
    }
    expect((await store.listReferrers(digest))?.map(({ artifactType }) => artifactType)).toEqual(types);
    expect(await direct.listReferrers(digest)).toBeUndefined();
  });
});

it('a tag is resolved by reading its manifest when the registry names no digest', async () => {
  const { proxy, name, direct } = await fixture();
  const { root } = await pushImage(direct, { tag: 'v1' });
  proxy.fail({ method: 'HEAD' }, 200);
  expect(await client().open(name).resolve('v1')).toEqual(root.descriptor);
});
