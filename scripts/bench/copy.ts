import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { statfs } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { Readable } from 'node:stream';
import { writeBlob } from '../../src/oci/content.js';
import { encodeManifest, MediaType, type Descriptor } from '../../src/oci/manifest.js';
import type { Store } from '../../src/oci/store.js';
import { run } from '../../test/support/cli.js';
import { noise } from '../../test/support/images.js';
import { startRegistry } from '../../test/support/registry.js';
import { listed, timeRatio, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { compete, imgbuildCommand, measure, type Sample } from './measure.js';
import { read, readManifest, withStore } from './registry.js';

export const MIB = 2 ** 20;
export const MAX_MEGABYTES = 200;
export const TAG = 'big';

/** Takes two repositories. */
type Copier = (from: string, to: string) => string[];

export const COPIERS = {
  imgbuild: (from, to) => imgbuildCommand('publish', '--source', `${from}:${TAG}`, '--target', to, '--tags', TAG),
  oras: (from, to) => ['oras', 'cp', '--from-plain-http', '--to-plain-http', `${from}:${TAG}`, `${to}:${TAG}`],
  crane: (from, to) => ['crane', 'cp', `${from}:${TAG}`, `${to}:${TAG}`],
  skopeo: (from, to) => [
    ...['skopeo', 'copy', '--preserve-digests', '--src-tls-verify=false', '--dest-tls-verify=false'],
    ...[`docker://${from}:${TAG}`, `docker://${to}:${TAG}`],
  ],
} satisfies Record<string, Copier>;

// One round can take twice as long as the next, whoever copies.
export const copyJob: Job = async (rounds = 9) => {
  const source = await pushSource(Array<number>(4).fill(256 * MIB), 2);
  const { copy } = await compete(rounds, {
    imgbuild: () => timeCopy(source, COPIERS.imgbuild),
    oras: () => timeCopy(source, COPIERS.oras),
  });
  const [basis, value] = [listed(copy, 'megabytes'), copy.imgbuild!.megabytes ?? NaN];
  return [
    { title: 'Copy 1 GiB', basis: listed(copy), value: timeRatio(copy), unit: 'times as long', atMost: 1.4 },
    { title: 'Its memory', basis, value, unit: 'MB', atMost: MAX_MEGABYTES },
  ];
};

/** `lineTo` gives the host through which the copier reaches the target. */
export async function timeCopy(
  source: string,
  copier: Copier,
  lineTo = async (host: string) => host,
): Promise<{ copy: Sample }> {
  const registry = hold(await startRegistry());
  const target = `${registry.host}/target`;
  const cwd = heldFolder().path;
  // Or this contender would wait for the disk to take what the last one wrote.
  await run('sync', ['--file-system', cwd]);
  const copy = await measure(copier(source, `${await lineTo(registry.host)}/target`), {
    cwd,
    env: { DOCKER_CONFIG: cwd },
  });
  const manifest = await readManifest(target, TAG);
  assert.deepEqual(manifest, await readManifest(source, TAG));
  // The registry has checked each blob's digest.
  for (const { digest, size } of manifest.layers) {
    assert.equal((await read(target, `blobs/${digest}`, 'HEAD')).headers.get('content-length'), String(size));
  }
  await registry.stop();
  return { copy };
}

/** `copies` is how often the job needs the image on the disk. */
export async function pushSource(layerBytes: readonly number[], copies: number): Promise<string> {
  const { bavail, bsize } = await statfs(tmpdir());
  const needed = (copies * layerBytes.reduce((sum, size) => sum + size)) / (1024 * MIB) + 2;
  assert.ok(bavail * bsize > needed * 1024 * MIB, `${tmpdir()} needs ${needed} GiB free; TMPDIR names another place`);
  const repository = `${hold(await startRegistry()).host}/source`;
  await withStore(repository, async (store) => {
    const layers = await Promise.all(layerBytes.map((size, seed) => pushLayer(store, size, seed)));
    const rootfs = { type: 'layers', diff_ids: layers.map(({ digest }) => digest) };
    const settings = Buffer.from(JSON.stringify({ architecture: 'amd64', os: 'linux', rootfs }));
    const config = await writeBlob(store, MediaType.ociConfig, settings);
    const manifest = encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, config, layers });
    await store.putManifest(manifest, { tag: TAG });
  });
  return repository;
}

/** No contender looks inside a layer, so it is one piece of noise over and over. */
async function pushLayer(store: Store, size: number, seed: number): Promise<Descriptor> {
  const block = noise(MIB, seed);
  const pieces = Array.from({ length: Math.ceil(size / MIB) }, (_, index) => block.subarray(0, size - index * MIB));
  const hash = createHash('sha256');
  for (const piece of pieces) hash.update(piece);
  const layer: Descriptor = {
    mediaType: 'application/vnd.oci.image.layer.v1.tar',
    digest: `sha256:${hash.digest('hex')}`,
    size,
  };
  await store.putBlob(layer, { open: async () => Readable.from(pieces) });
  return layer;
}
