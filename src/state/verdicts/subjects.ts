import type { Workspace } from '../../model/project/workspace.js';
import type { Attachment } from '../../outside/oci/attachments.js';
import { hasDockerType, toDockerManifest } from '../../outside/oci/docker-types.js';
import type { PlatformImage } from '../../outside/oci/image.js';
import type { Descriptor } from '../../outside/oci/manifest.js';
import { asReferrer, readVerdicts, type StoredVerdict } from './store.js';
import type { Digest } from '../../base/names/digest.js';

/**
 * The digest that an image's verdicts are filed under besides its own: that of its form with Docker's media types.
 * The two have the same config and layers, so a test of one is a test of the other.
 */
export function dockerFormOf({ manifest }: PlatformImage): Digest | undefined {
  try {
    return hasDockerType(manifest.descriptor) ? undefined : toDockerManifest(manifest).descriptor.digest;
  } catch {
    return undefined;
  }
}

export function verdictsOn(workspace: Workspace, { manifest }: PlatformImage): Promise<StoredVerdict[]> {
  return readVerdicts(workspace, manifest.descriptor.digest);
}

/** Copies of the images' verdicts, for those of them that a release holds as they are. */
export async function verdictReferrers(
  workspace: Workspace,
  images: readonly PlatformImage[],
  released: readonly { readonly digest: Descriptor['digest'] }[],
): Promise<Attachment[]> {
  const kept = images.filter(({ manifest }) => released.some(({ digest }) => digest === manifest.descriptor.digest));
  const copies = kept.map(async (image) => (await verdictsOn(workspace, image)).map((stored) => asReferrer(stored, image.manifest.descriptor)));
  return (await Promise.all(copies)).flat();
}
