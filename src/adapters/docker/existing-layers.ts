import pLimit from 'p-limit';
import type { Digest } from '../../base/names/digest.js';
import { layerDiffIds, type PlatformImage } from '../../oci/image.js';
import type { Engine } from './engine.js';

const INSPECTIONS_AT_ONCE = 8;

/**
 * The image's layers that one of the engine's images has too. This is only a guess at what a load may leave out: the
 * engine names layers by their uncompressed content, and may lose one at any moment.
 */
export async function guessExistingLayers({ client, imageStore }: Engine, image: PlatformImage): Promise<Set<Digest>> {
  const wanted = layerDiffIds(image);
  const limit = pLimit(INSPECTIONS_AT_ONCE);
  const inspected = await Promise.allSettled(
    (await client.listImages()).map(({ Id }) => limit(async () => (await client.getImage(Id).inspect()).RootFS.Layers)),
  );
  const stacks = inspected.map((result) => (result.status === 'fulfilled' ? (result.value ?? []) : []));
  // The classic store can only use a layer on top of the very layers that it was unpacked on.
  const isHeld = (index: number): boolean =>
    stacks.some((stack) =>
      imageStore === 'classic'
        ? wanted.slice(0, index + 1).every((id, below) => id === stack[below])
        : stack.some((id) => id === wanted[index]),
    );
  const layers = image.manifest.body.layers ?? [];
  const lacking = new Set(layers.filter((_, index) => !isHeld(index)).map(({ digest }) => digest));
  return new Set(layers.map(({ digest }) => digest).filter((digest) => !lacking.has(digest)));
}

/** Docker 27.0 and 27.1 come between the two ways that `hasAllBlobs` has of telling. */
export function reportsMissingLayers({ imageStore, version }: Engine): boolean {
  return imageStore === 'classic' || !/^27\.[01]\./.test(version);
}

/**
 * Whether the containerd store has every blob of the image with this name. Up to Docker 26, an incomplete image is
 * left out of the list. From 27.2 it is listed, with its manifest marked as unavailable or with no manifest at all.
 */
export async function hasAllBlobs({ client, version }: Engine, name: string): Promise<boolean> {
  const options = { manifests: true, filters: { reference: [name] } };
  const [listed] = (await client.listImages(options)) as { Manifests?: { Available: boolean }[] | null }[];
  if (Number.parseInt(version) <= 26) return listed !== undefined;
  return listed?.Manifests?.[0]?.Available === true;
}
