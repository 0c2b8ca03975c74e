import { statfs } from 'node:fs/promises';
import { formatBytes } from '../../base/text.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Engine } from './engine.js';
import { guessExistingLayers } from './existing-layers.js';

/** Docker holds a layer as it arrived and unpacked, at least for a while, and unpacked it is seldom smaller. */
const COPIES = 2;
/** Programs and libraries unpack to about three times their stored size. */
const LIKELY_COPIES = 4;
/** A build from less than this is not worth the time that it takes to ask the engine. */
const LARGE_BYTES = 100_000_000;
/** Without `--all`, the builder keeps its own copy of every layer that an image has too. */
const MAKE_ROOM = 'make room, for example with "docker buildx prune --all"';
export const FULL_DISK_HINT = `A disk is full: ${MAKE_ROOM}.`;

interface CacheRecord {
  /** Of a layer that is held both unpacked and compressed, the sum. */
  readonly Size: number;
  readonly Description?: string;
}

/** Docker and its builder give no code for this. */
export function saysDiskIsFull(output: string): boolean {
  return /no space left on device/i.test(output);
}

/** A warning if the engine's disk plainly cannot take these blobs. There is none when that disk cannot be seen. */
export async function sendShortage(engine: Engine, blobs: readonly Descriptor[]): Promise<string | undefined> {
  return describeShortage(engine, neededBytes(blobs), await freeBytes(engine));
}

/** The same for a load, before it is known which blobs must be sent. */
export function loadShortage(engine: Engine, image: PlatformImage): Promise<string | undefined> {
  return imagesShortage(engine, [image], (lacking, cache) => {
    const toFetch = bytesToFetch(lacking, cache);
    if (engine.imageStore === 'classic') return toFetch;
    // The containerd store shares the layers that the builder has pulled, but unpacks anew those that it has built.
    const pulled = cache.filter(({ Description }) => Description?.startsWith('pulled from '));
    return Math.max(toFetch, totalSize(lacking) - cachedBytes(pulled) / COPIES);
  });
}

/** The same for a build on the engine's own builder, from these images. `connect` is called only for large ones. */
export async function buildShortage(
  connect: () => Promise<Engine | undefined>,
  images: readonly PlatformImage[],
): Promise<string | undefined> {
  const engine = totalSize(listLayers(images)) >= LARGE_BYTES ? await connect() : undefined;
  return engine && imagesShortage(engine, images, bytesToFetch);
}

/** Whether to remove the images that this one replaces before its load. The estimate is too unsure for a warning. */
export async function shouldMakeRoom(engine: Engine, image: PlatformImage): Promise<boolean> {
  const [free, size] = [await freeBytes(engine), totalSize(listLayers([image]))];
  if (free === undefined || free >= LIKELY_COPIES * size) return false;
  // The load reports an engine that is broken.
  const lacking = totalSize(await listLacking(engine, [image]).catch(() => []));
  // The layers that they share go too, and the classic store holds all that it is sent beside what it unpacks.
  const isLoss = engine.imageStore === 'classic' && size - lacking > (LIKELY_COPIES - 1) * lacking;
  return free < LIKELY_COPIES * lacking && !isLoss;
}

/** `estimate` gets the layers that none of the engine's images has. */
async function imagesShortage(
  engine: Engine,
  images: readonly PlatformImage[],
  estimate: (lacking: readonly Descriptor[], cache: readonly CacheRecord[]) => number,
): Promise<string | undefined> {
  const free = await freeBytes(engine);
  if (free === undefined || free >= neededBytes(listLayers(images))) return undefined;
  try {
    const lacking = await listLacking(engine, images);
    if (free >= neededBytes(lacking)) return undefined;
    const { BuildCache } = (await engine.client.df()) as { BuildCache?: CacheRecord[] | null };
    return describeShortage(engine, estimate(lacking, BuildCache ?? []), free);
  } catch {
    // The work does not depend on these answers, and reports an engine that is broken.
    return undefined;
  }
}

async function listLacking(engine: Engine, images: readonly PlatformImage[]): Promise<Descriptor[]> {
  const held = await Promise.all(images.map((image) => guessExistingLayers(engine, image)));
  return listLayers(images).filter(({ digest }) => !held.some((digests) => digests.has(digest)));
}

/** The builder does not say which layers its cache holds, so all of it may be these. */
function bytesToFetch(lacking: readonly Descriptor[], cache: readonly CacheRecord[]): number {
  return neededBytes(lacking) - cachedBytes(cache);
}

function cachedBytes(cache: readonly CacheRecord[]): number {
  return cache.reduce((sum, { Size }) => sum + Size, 0);
}

function listLayers(images: readonly PlatformImage[]): Descriptor[] {
  return images.flatMap(({ manifest }) => manifest.body.layers ?? []);
}

function describeShortage({ localFolder }: Engine, needed: number, free: number | undefined): string | undefined {
  if (localFolder === undefined || free === undefined || free >= needed) return undefined;
  return `needs at least ${formatBytes(needed)} in ${localFolder}, which has ${formatBytes(free)} free: ${MAKE_ROOM}`;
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
