import { ImgbuildError } from '../base/errors.js';
import { embeddedContent, manifestName, requireManifest } from './content.js';
import type { Descriptor, Manifest } from './manifest.js';
import { MANIFEST_TYPES, parseManifest } from './parse-manifest.js';
import type { Store } from './store.js';

/** A manifest, and the store that has its blobs. */
export interface FoundManifest {
  readonly store: Store;
  readonly manifest: Manifest;
}

export function hasManifestType({ mediaType }: Descriptor): boolean {
  return MANIFEST_TYPES.includes(mediaType);
}

/** The manifest that an index lists. If the store has lost it, the first of the `spares` that has it is used. */
export async function readEntry(
  store: Store,
  entry: Descriptor,
  spares: readonly Store[] = [],
): Promise<FoundManifest> {
  const { digest } = entry;
  const embedded = embeddedContent(entry);
  const own = embedded ? parseManifest(embedded, manifestName(store, digest), digest) : await store.getManifest(digest);
  if (own) return { store, manifest: own };
  for (const spare of spares) {
    const manifest = await spare.getManifest(digest).catch((error: unknown) => {
      // A spare that is down must not hide the next one, nor which manifest is missing.
      if (!(error instanceof ImgbuildError) || error.code === 'interrupted') throw error;
    });
    if (manifest) return { store: spare, manifest };
  }
  return { store, manifest: await requireManifest(store, digest) };
}
