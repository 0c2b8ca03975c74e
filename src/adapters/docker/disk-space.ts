import { statfs } from 'node:fs/promises';
import { formatBytes } from '../../base/text.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Engine } from './engine.js';
import { guessExistingLayers } from './existing-layers.js';

/** Docker holds a layer as it arrived and unpacked, at least for a while, and unpacked it is seldom smaller. */
const COPIES = 2;
/** A build from less than this is not worth the time that it takes to ask the engine. */
const LARGE_BYTES = 100_000_000;

/** A warning if the engine's disk plainly cannot take these blobs. There is none when that disk cannot be seen. */
export async function loadShortage(engine: Engine, blobs: readonly Descriptor[]): Promise<string | undefined> {
  return describeShortage(engine, neededBytes(blobs), await freeBytes(engine));
}

/** The same for a build on the engine's own builder, from these images. `connect` is called only for large ones. */
export async function buildShortage(
  connect: () => Promise<Engine | undefined>,
  images: readonly PlatformImage[],
): Promise<string | undefined> {
  const layers = images.flatMap(({ manifest }) => manifest.body.layers ?? []);
  const engine = totalSize(layers) >= LARGE_BYTES ? await connect() : undefined;
  const free = engine && (await freeBytes(engine));
  if (!engine || free === undefined || free >= neededBytes(layers)) return undefined;
  try {
    const held = await Promise.all(images.map((image) => guessExistingLayers(engine, image)));
    const lacking = layers.filter(({ digest }) => !held.some((digests) => digests.has(digest)));
    // The builder does not say which layers its cache holds, so all of it may be these.
    const { BuildCache } = (await engine.client.df()) as { BuildCache?: { Size: number }[] | null };
    const cached = (BuildCache ?? []).reduce((sum, { Size }) => sum + Size, 0);
    return describeShortage(engine, neededBytes(lacking) - cached, free);
  } catch {
    // The build does not depend on these answers, and reports an engine that is broken.
    return undefined;
  }
}

function describeShortage({ localFolder }: Engine, needed: number, free: number | undefined): string | undefined {
  if (localFolder === undefined || free === undefined || free >= needed) return undefined;
  return `needs at least ${formatBytes(needed)} in ${localFolder}, which has ${formatBytes(free)} free: make room, for example with "docker system prune"`;
}

/** With the blocks that are reserved for root, since the engine usually runs as root. */
async function freeBytes({ localFolder }: Engine): Promise<number | undefined> {
  const disk = localFolder === undefined ? undefined : await statfs(localFolder).catch(() => undefined);
  return disk && disk.blocks > 0 ? disk.bfree * disk.bsize : undefined;
}

function neededBytes(blobs: readonly Descriptor[]): number {
  return COPIES * totalSize(blobs);
}

function totalSize(blobs: readonly Descriptor[]): number {
  return [...new Map(blobs.map(({ digest, size }) => [digest, size])).values()].reduce((sum, size) => sum + size, 0);
}
