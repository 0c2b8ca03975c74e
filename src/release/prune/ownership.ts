import { ImgbuildError } from '../../base/errors.js';
import { digestHex, isDigest, type Digest } from '../../base/names/digest.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { attestedDigest, imageLabels, readImageTree } from '../../oci/image.js';
import { isIndex } from '../../oci/manifest.js';
import { Label, type Labels } from '../../catalog/labels.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/artifact-type.js';
import type { Outline } from './outline.js';
import type { RepositoryScan } from './repository-scan.js';

const DAY_MS = 86_400_000;
const DECIDING_LABELS = [Label.flavor, Label.stage, Label.fingerprint, Label.date];

/** The deciding labels of every image under the digest, or an artifact's annotations. A child that is gone has no say. */
export async function labelsUnder(scan: RepositoryScan, digest: Digest): Promise<readonly Labels[]> {
  const outline = scan.manifests.get(digest);
  if (!outline) return [];
  const known = findKnownLabels(scan, digest);
  if (known) return known;
  const labels = (await readLabels(scan, digest)).map((all) =>
    Object.fromEntries(DECIDING_LABELS.flatMap((key) => (all[key] === undefined ? [] : [[key, all[key]]]))),
  );
  // No labels may also mean that a config is missing, which can be mended.
  if (isWhole(scan, outline) && labels.length > 0 && labels.every((each) => Label.flavor in each))
    outline.labels = labels;
  return labels;
}

/** What `labelsUnder` gives, if that takes no request. */
export function findKnownLabels(scan: RepositoryScan, digest: Digest): readonly Labels[] | undefined {
  const outline = scan.manifests.get(digest);
  return outline && isWhole(scan, outline) ? outline.labels : undefined;
}

function isWhole({ manifests }: RepositoryScan, { children }: Outline): boolean {
  return children.every((child) => manifests.has(child));
}

async function readLabels({ store, manifests }: RepositoryScan, digest: Digest): Promise<Labels[]> {
  const root = await store.getManifest(digest);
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

/** Whether the labels are those that a staging tag's name promises. */
export function isOwnBuild(
  labels: readonly Labels[] = [],
  { flavor, fingerprint = '' }: { readonly flavor: string; readonly fingerprint?: string },
): boolean {
  const fits = ({ [Label.flavor]: owner, [Label.fingerprint]: own }: Labels): boolean =>
    owner === flavor && isDigest(own) && digestHex(own).startsWith(fingerprint);
  return labels.length > 0 && labels.every(fits);
}

export function isVerdict(outline: Outline | undefined): boolean {
  return outline?.type === VERDICT_TYPE;
}

export function isOwnAttachment(outline: Outline | undefined): boolean {
  return outline?.isAttachment === true;
}

/** False for a date that cannot be read, and with no retention. */
export function isOlderThan(date: string | undefined, seconds: number | undefined, today: string): boolean {
  return (
    seconds !== undefined && (Date.parse(today) - Date.parse(date?.slice(0, 10) ?? '')) / DAY_MS > seconds / 86_400
  );
}
