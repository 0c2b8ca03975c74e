import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { buildShortage, loadShortage, sendShortage, shouldMakeRoom } from '../../../src/adapters/docker/disk-space.js';
import type { Engine } from '../../../src/adapters/docker/engine.js';
import { hashContent } from '../../../src/base/names/digest.js';
import type { PlatformImage } from '../../../src/oci/image.js';

const MORE_THAN_ANY_DISK = 1e18;
const digest = hashContent(Buffer.from('layer'));
const layer = (size: number) => ({ mediaType: 'x', digest, size });
const image = (size: number) =>
  ({
    manifest: { body: { layers: [layer(size)] } },
    config: { rootfs: { diff_ids: [digest] } },
  }) as unknown as PlatformImage;

function engine(
  localFolder: string | undefined,
  { layers = [] as string[], cached = 0, pulled = 0, imageStore = 'containerd' } = {},
): Engine {
  const client = {
    listImages: async () => [{ Id: 'one' }],
    getImage: () => ({ inspect: async () => ({ RootFS: { Layers: layers } }) }),
    df: async () => ({
      BuildCache: [
        { Size: cached, Description: 'mount / from exec make' },
        { Size: pulled, Description: 'pulled from a@b' },
      ],
    }),
  };
  return { client, localFolder, imageStore } as unknown as Engine;
}

it('warns of blobs that cannot fit, and of no others', async () => {
  expect(await sendShortage(engine(tmpdir()), [layer(MORE_THAN_ANY_DISK)])).toContain(`in ${tmpdir()}, which has`);
  expect(await sendShortage(engine(tmpdir()), [layer(1)])).toBeUndefined();
});

it.each([undefined, join(tmpdir(), 'no', 'such', 'folder')])(
  'is silent when the disk cannot be seen (%s)',
  async (folder) => {
    expect(await sendShortage(engine(folder), [layer(MORE_THAN_ANY_DISK)])).toBeUndefined();
    expect(await loadShortage(engine(folder), image(MORE_THAN_ANY_DISK))).toBeUndefined();
    expect(await shouldMakeRoom(engine(folder), image(MORE_THAN_ANY_DISK))).toBe(false);
    expect(await buildShortage(async () => engine(folder), [image(MORE_THAN_ANY_DISK)])).toBeUndefined();
  },
);

it('warns of a build only if neither an image nor the cache can hold its layers already', async () => {
  const warning = (holds = {}) => buildShortage(async () => engine(tmpdir(), holds), [image(MORE_THAN_ANY_DISK)]);
  expect(await warning()).toContain('needs at least');
  expect(await warning({ layers: [digest] })).toBeUndefined();
  expect(await warning({ cached: 2 * MORE_THAN_ANY_DISK })).toBeUndefined();
});

it('warns of a load that must unpack what the builder has built, but not what it has pulled', async () => {
  const warning = (holds = {}) => loadShortage(engine(tmpdir(), holds), image(MORE_THAN_ANY_DISK));
  const twice = 2 * MORE_THAN_ANY_DISK;
  expect(await warning()).toContain('needs at least');
  expect(await warning({ cached: twice })).toContain('needs at least');
  expect(await warning({ cached: twice, imageStore: 'classic' })).toBeUndefined();
  expect(await warning({ pulled: twice })).toBeUndefined();
  expect(await warning({ layers: [digest] })).toBeUndefined();
});

it('expects only the layers that the engine lacks to fill its disk', async () => {
  expect(await shouldMakeRoom(engine(tmpdir()), image(MORE_THAN_ANY_DISK))).toBe(true);
  expect(await shouldMakeRoom(engine(tmpdir()), image(1))).toBe(false);
  expect(await shouldMakeRoom(engine(tmpdir(), { layers: [digest] }), image(MORE_THAN_ANY_DISK))).toBe(false);
});

it.each([
  ['classic', 10, false],
  ['classic', 1, true],
  ['containerd', 10, true],
])(
  'on the %s store, with %i times as much shared as new, making room first is %s',
  async (imageStore, shared, pays) => {
    const top = hashContent('top');
    const child = {
      manifest: {
        body: { layers: [layer(shared * MORE_THAN_ANY_DISK), { ...layer(MORE_THAN_ANY_DISK), digest: top }] },
      },
      config: { rootfs: { diff_ids: [digest, top] } },
    } as unknown as PlatformImage;
    expect(await shouldMakeRoom(engine(tmpdir(), { layers: [digest], imageStore }), child)).toBe(pays);
  },
);

it('leaves it to the load to report an engine that cannot list its images', async () => {
  const broken = engine(tmpdir());
  vi.spyOn(broken.client, 'listImages').mockRejectedValue(new Error('no space left on device'));
  expect(await shouldMakeRoom(broken, image(MORE_THAN_ANY_DISK))).toBe(false);
});

it('does not ask the engine about a build from small images', async () => {
  const connect = vi.fn();
  await buildShortage(connect, [image(1_000_000)]);
  expect(connect).not.toHaveBeenCalled();
});
