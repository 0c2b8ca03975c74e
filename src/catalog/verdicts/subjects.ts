import type { Digest } from '../../base/names/digest.js';
import type { Target } from '../../config/project/project.js';
import type { Attachment } from '../../oci/attachments.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Staging } from '../staging.js';
import { asReferrer } from './referrers.js';
import { readVerdicts, type StoredVerdict } from './store.js';

export function verdictsOn(staging: Staging, { manifest }: PlatformImage): Promise<StoredVerdict[]> {
  return readVerdicts(staging, manifest.descriptor.digest);
}

/** Copies of the images' verdicts, for those of them that a release holds as they are. */
export async function verdictReferrers(
  staging: Staging,
  images: readonly PlatformImage[],
  released: readonly { readonly digest: Digest }[],
  target: Target,
): Promise<Attachment[]> {
  const kept = images.filter(({ manifest }) => released.some(({ digest }) => digest === manifest.descriptor.digest));
  const copies = kept.map(async (image) =>
    (await verdictsOn(staging, image)).map((stored) => asReferrer(stored, image.manifest.descriptor, target)),
  );
  return (await Promise.all(copies)).flat();
}
