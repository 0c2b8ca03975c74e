import type { Digest } from '../../base/names/digest.js';
import { formatReference, tagOrDigest, type Reference } from '../../base/names/reference.js';
import { readImageTree } from '../../oci/image.js';
import type { Access } from '../../run/access.js';
import type { ReleaseSource } from '../write/selection.js';

/** A tag is resolved here, once, and only its digest travels on. */
export async function readSource(
  { registries, cwd }: Access,
  reference: Reference,
  claims?: ReleaseSource['claims'],
  /** The image that the reference is thought to wrap. Reading it alongside saves a round trip, and decides nothing. */
  expected?: Digest,
): Promise<ReleaseSource> {
  const store = registries.open(reference.repository);
  // Attachments are looked for next, and most of that need not wait for the images.
  store.referrers.expect(reference.digest);
  const readAhead = expected && readImageTree(store, expected).catch(() => undefined);
  const tree = await readImageTree(store, tagOrDigest(reference)).finally(() => readAhead);
  return { name: formatReference(reference, cwd), tree, claims };
}
