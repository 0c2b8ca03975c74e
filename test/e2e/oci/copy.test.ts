import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { readBlob, writeBlob } from '../../../src/oci/content.js';
import { copyContent, missingBlobs } from '../../../src/oci/copy.js';
import { parseManifest } from '../../../src/oci/parse-manifest.js';
import type { Store } from '../../../src/oci/store.js';
import { noise, pushImage, pushIndex } from '../../support/images.js';
import { client, expectWhole, failureOf, MIB, scratch, useRegistry } from './harness.js';

const fixture = useRegistry();
const skopeo = (...args: string[]) => promisify(execFile)('skopeo', ['--insecure-policy', ...args]);

/** Seven blobs of the two images, one of them large and shared, and four of their attestations. */
async function pushRelease(store: Store) {
  const images = await Promise.all(
    ['amd64', 'arm64'].map((arch) =>
      pushImage(store, { arch, attested: true, layers: [noise(2 * MIB), `${arch} 1`, `${arch} 2`] }),
    ),
  );
  return { images, ...(await pushIndex(store, images)) };
}

describe('copying', () => {
  it('carries an index from a layout to a registry and back, and skopeo reads both', async () => {
    const [{ name }, { open }, dir] = [await fixture(), client(), scratch()];
    const [first, remote, last] = [open(`oci:${dir}/first`), open(name), open(`oci:${dir}/last`)];
    const { root, digest } = await pushRelease(first);
    for (const [source, target] of [
      [first, remote],
      [remote, last],
    ] as const) {
      await copyContent(source, target, root.descriptor);
      expect(await target.listTags()).toEqual([]);
      await target.putManifest(root, { tag: 'v1' });
    }

    await skopeo('copy', '--all', '--src-tls-verify=false', `docker://${name}:v1`, `oci:${dir}/theirs:v1`);
    await skopeo('copy', '--all', `oci:${dir}/last:v1`, `oci:${dir}/theirs:v2`);
    const theirs = open(`oci:${dir}/theirs`);
    expect(await theirs.listTags()).toEqual(['v1', 'v2']);
    expect(hashContent((await skopeo('inspect', '--raw', `oci:${dir}/last:v1`)).stdout)).toBe(digest);
    await expectWhole(theirs, 'v2');
  });

  it('keeps the bytes and the type of a Docker manifest with odd whitespace', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { manifest } = await pushImage(from.direct, { format: 'docker' });
    const odd = parseManifest(Buffer.from(`${JSON.stringify(manifest.body, null, 7)}\n\n`), 'odd');
    await from.direct.putManifest(odd);
    await copyContent(open(from.name), open(to.name), odd.descriptor);
    expect(await to.direct.getManifest(odd.descriptor.digest)).toEqual(odd);
  });

  it('writes each manifest after all that it names', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root } = await pushRelease(from.direct);
    await copyContent(open(from.name), open(to.name), root.descriptor);
    expect(to.proxy.requests({ kind: 'manifest', method: 'PUT' }).map(({ status }) => status)).toEqual(
      Array(5).fill(201),
    );
    expect(to.proxy.requests().at(-1)?.reference).toBe(root.descriptor.digest);
  });

  it('sends each blob to a host once, and mounts it into the other repositories', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, digest } = await pushRelease(from.direct);
    const targets = ['a', 'b', 'c', 'a'].map((each) => `${to.name}/${each}`);
    await Promise.all(targets.map((target) => copyContent(open(from.name), open(target), root.descriptor)));

    expect(from.proxy.requests({ kind: 'blob' })).toHaveLength(11);
    expect(to.proxy.requests({ kind: 'upload', method: 'PUT' })).toHaveLength(11);
    expect(to.proxy.requests({ kind: 'mount' })).toHaveLength(22);
    for (const target of targets) await expectWhole(client().open(target), digest);
  });

  it('moves no bytes within one host', async () => {
    const [{ proxy, name, direct }, { open }] = [await fixture(), client()];
    const { root } = await pushRelease(direct);
    await copyContent(open(name), open(`${name}/copy`), root.descriptor);
    expect(proxy.requests({ kind: 'mount', status: 201 })).toHaveLength(11);
    expect(proxy.requests(({ kind }) => kind === 'blob' || kind === 'upload')).toEqual([]);
  });

  it('only asks for each manifest when the target has everything', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const [{ root }] = await Promise.all([pushRelease(from.direct), pushRelease(to.direct)]);
    await copyContent(open(from.name), open(to.name), root.descriptor);
    expect(from.proxy.requests()).toMatchObject([{ method: 'GET', reference: root.descriptor.digest }]);
    expect(to.proxy.requests()).toMatchObject(Array(5).fill({ method: 'HEAD', kind: 'manifest' }));
  });

  it('lists the missing blobs, each once, without writing', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, images } = await pushRelease(from.direct);
    expect(await missingBlobs(open(from.name), open(to.name), root.descriptor)).toHaveLength(11);
    await copyContent(from.direct, to.direct, images[0]!.root.descriptor);
    expect(await missingBlobs(open(from.name), open(to.name), root.descriptor)).toHaveLength(5);
    expect(to.proxy.requests({ isWrite: true })).toEqual([]);
  });

  it('writes no manifest when the source has lost a layer', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, layers } = await pushImage(from.direct, { layers: [noise(2 * MIB)] });
    from.proxy.fail({ reference: layers[0]!.digest }, 404, Infinity);
    const error = await failureOf(copyContent(open(from.name), open(to.name), root.descriptor));
    expect(error).toMatchObject({ code: 'blob-missing', message: expect.stringContaining(from.name) });
    expect(to.proxy.requests({ kind: 'manifest', method: 'PUT' })).toEqual([]);
  });

  it('lets a second repository send the blob when the first is refused', async () => {
    const [{ proxy, name, path }, { open }] = [await fixture(), client()];
    proxy.fail({ repository: `${path}/a`, isWrite: true }, 403, Infinity);
    const results = await Promise.allSettled(
      ['a', 'b'].map((each) => writeBlob(open(`${name}/${each}`), 'x', noise(9))),
    );
    expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
  });

  it.each(['registry', 'layout'])('reports the progress of a blob to a %s, from nothing to all', async (kind) => {
    const [from, to, { open, events }] = [await fixture(), await fixture(), client()];
    const { root, layers } = await pushImage(from.direct, { layers: [noise(2 * MIB)] });
    const repository = kind === 'registry' ? to.name : `oci:${scratch()}`;
    await copyContent(open(from.name), open(repository), root.descriptor);
    const { digest, size } = layers[0]!;
    const transfers = events.filter((event) => event.type === 'transfer' && event.digest === digest);
    expect(transfers.at(0)).toEqual({ type: 'transfer', repository, digest, bytes: 0, total: size });
    expect(transfers.at(-1)).toMatchObject({ bytes: size });
  });
});

describe('connections', () => {
  it('are kept alive, and at most 64 are open to a host', async () => {
    const { proxy, name } = await fixture({ latency: { requestMs: 5 } });
    const store = client().open(name);
    await Promise.all(Array.from({ length: 300 }, (_, index) => store.resolve(`tag-${index}`)));
    expect(proxy.requests()).toHaveLength(300);
    expect(proxy.connections.opened).toBe(64);
  });

  it.each([undefined, 256 * 1024])(
    'do not run out when blobs go both ways between two hosts and within each (chunk size %s)',
    async (chunkSize) => {
      const sites = [await fixture({ noMounts: true, tokens: {} }), await fixture({ noMounts: true, tokens: {} })];
      const hosts = Object.fromEntries(sites.map(({ proxy }) => [proxy.host, { connections: 2, chunkSize }]));
      const { open } = client({ hosts });
      const copyFrom = async ({ direct, name }: (typeof sites)[number], index: number) => {
        const layers = [1, 2, 3].map((layer) => noise(MIB + 1, `${index} ${layer}`));
        const { root } = await pushImage(direct, { layers: [...layers, 'small'] });
        await Promise.all(sites.map((to) => copyContent(open(name), open(`${to.name}/${index}`), root.descriptor)));
      };
      await Promise.all(sites.map(copyFrom));
      expect(sites.map(({ proxy }) => proxy.connections.peak)).toEqual([2, 2]);
    },
  );

  it('carry a config while layers take up every place for downloads', async () => {
    const { proxy, name, direct } = await fixture();
    const [layer, config] = [await writeBlob(direct, 'x', noise(2 * MIB)), await writeBlob(direct, 'x', noise(60_000))];
    const store = client({ hosts: { [proxy.host]: { connections: 2 } } }).open(name);
    const unread = await store.openBlob(layer);
    expect(await readBlob(store, config, MIB)).toEqual(noise(60_000));
    unread.destroy();
  });

  it('come free when a small blob is left unread', async () => {
    const { proxy, name, direct } = await fixture();
    const blob = await writeBlob(direct, 'x', noise(256 * 1024 - 1));
    const store = client({ hosts: { [proxy.host]: { connections: 2 } } }).open(name);
    for (let round = 0; round < 4; round++) await store.openBlob(blob);
    expect(await store.hasBlob(blob)).toBe(true);
  });

  it('come free when a reader gives up on a blob', async () => {
    const { proxy, name, direct } = await fixture();
    const blob = await writeBlob(direct, 'x', noise(2 * MIB));
    const store = client({ hosts: { [proxy.host]: { connections: 2 } } }).open(name);
    for (let round = 0; round < 4; round++) (await store.openBlob(blob)).destroy();
    expect(await store.hasBlob(blob)).toBe(true);
  });
});
