import { formatReference, tagOrDigest, type Reference } from '../../base/names/reference.js';
import type { Access } from '../../model/project/workspace.js';
import { readImageTree } from '../../outside/oci/image.js';
import { expectAttachments } from '../../state/release/plan.js';
import type { ReleaseSource } from '../../state/release/selection.js';

/** A tag is resolved here, once, and only its digest travels on. */
export async function readSource(
  { stores, cwd }: Access,
  reference: Reference,
  claims?: ReleaseSource['claims'],
): Promise<ReleaseSource> {
  const store = stores.open(reference.repository);
  expectAttachments(store);
  return { name: formatReference(reference, cwd), tree: await readImageTree(store, tagOrDigest(reference)), claims };
}
