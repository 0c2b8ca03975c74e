import type { Digest } from '../../src/base/names/digest.js';
import type { NamedImage } from '../../src/catalog/named-releases/record.js';
import { claimName, markComplete } from '../../src/catalog/named-releases/store.js';
import type { Store } from '../../src/oci/store.js';

export interface RecordedImage {
  repository: string;
  digest: Digest;
  tags: string[];
}

/** Stores a complete named release of made-up images, which no project has built. */
export async function recordRelease(
  staging: Store,
  name: string,
  flavors: Record<string, RecordedImage & { mealkit?: RecordedImage }>,
): Promise<void> {
  const named = ({ repository, digest, tags }: RecordedImage): NamedImage => ({
    repository,
    digest,
    tags,
    mirrors: [],
  });
  const record = await claimName(staging, {
    version: 1,
    name,
    id: '0123abcd',
    sequence: 1,
    at: '2026-01-05T00:00:00Z',
    by: 'a test',
    from: 'verified',
    flavors: Object.entries(flavors).map(([flavor, image]) => ({
      flavor,
      ...named(image),
      mealkit: image.mealkit && named(image.mealkit),
      platforms: [],
      pins: {},
      bases: { roots: {}, images: {} },
      values: {},
    })),
  });
  await markComplete(staging, record);
}
