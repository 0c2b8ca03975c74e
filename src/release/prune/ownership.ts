import { ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { attestedDigest, imageLabels, readImageTree } from '../../oci/image.js';
import { isIndex, type Manifest } from '../../oci/manifest.js';
import { Label, type Labels } from '../../catalog/labels.js';
import { isOwnSbom } from '../../catalog/sbom.js';
import { signerOf } from '../../catalog/signatures.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/verdict.js';
import type { RepositoryScan } from './repository-scan.js';

const DAY_MS = 86_400_000;

/** The labels of every image under the digest, or an artifact's annotations. A child that is gone has no say. */
export async function labelsUnder({ store, manifests }: RepositoryScan, digest: Digest): Promise<Labels[]> {
  const root = manifests.get(digest);
  if (!root) return [];
  if (artifactTypeOf(root) && !isIndex(root.descriptor)) return [root.body.annotations ?? {}];
  const leaves = (root.body.manifests ?? [root.descriptor]).filter(
    (entry) => !attestedDigest(entry) && manifests.has(entry.digest),
  );
  const read = leaves.map(async (leaf) => {
    try {
      const { images } = await readImageTree(store, leaf.digest);
      return images.length > 0 ? images.map(imageLabels) : [{}];
    } catch (error) {
      if (error instanceof ImgbuildError && ['blob-missing', 'manifest-missing'].includes(error.code)) return [{}];
      throw error;
    }
  });
  return (await Promise.all(read)).flat();
}

export function isOwnImage(labels: readonly Labels[], flavor: string, stage: string): boolean {
  return labels.length > 0 && labels.every((each) => each[Label.flavor] === flavor && each[Label.stage] === stage);
}

export function isVerdict(manifest: Manifest | undefined): boolean {
  return artifactTypeOf(manifest) === VERDICT_TYPE;
}

/** What imgbuild attached to an image, and removes with it. */
export function isOwnAttachment(manifest: Manifest | undefined): boolean {
  return isVerdict(manifest) || isOwnSbom(manifest) || signerOf(manifest) !== undefined;
}

/** False for a date that cannot be read, and with no retention. */
export function isOlderThan(date: string | undefined, seconds: number | undefined, today: string): boolean {
  return (
    seconds !== undefined && (Date.parse(today) - Date.parse(date?.slice(0, 10) ?? '')) / DAY_MS > seconds / 86_400
  );
}
