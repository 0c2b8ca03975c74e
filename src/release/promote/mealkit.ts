import { isDigest, type Digest } from '../../base/names/digest.js';
import { Label } from '../../catalog/labels.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { compareOrders } from '../../config/tags/order.js';
import type { Release } from '../../config/tags/pattern.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import { readReleaseTree } from './release-tree.js';

const MOST_TRIED = 30;

/** The released mealkit that these final images were built on. For images without our labels, the one of the same age. */
export async function findMealkit(
  run: Run,
  mealkits: FlavorReleases,
  finals: readonly PlatformImage[],
  own: Release | undefined,
): Promise<Digest | undefined> {
  const tags = await mealkits.list();
  const sameAge = tags.find((release) => own && (release.tag === own.tag || compareOrders(release, own) === 0));
  const wanted = finals.map((image) => imageLabels(image)[Label.mealkit]).filter(isDigest);
  if (wanted.length === 0) return sameAge && mealkits.resolve(sameAge.tag);

  // A repository with Docker's media types has other manifests, around the same configs.
  const staged = await Promise.all(wanted.map((digest) => run.staging.askEach((store) => store.getManifest(digest))));
  const isAmong = (images: readonly PlatformImage[], index: number): boolean =>
    images.some(
      ({ manifest }) =>
        manifest.descriptor.digest === wanted[index] ||
        manifest.body.config?.digest === staged[index]?.[0]?.body.config?.digest,
    );
  const notLater = tags.filter((release) => !own || (compareOrders(release, own) ?? 0) <= 0).slice(0, MOST_TRIED);
  const candidates = [sameAge?.tag, ...notLater.map(({ tag }) => tag), await mealkits.movingTag()];
  for (const tag of new Set(candidates)) {
    if (tag === undefined || !(await mealkits.store.tags.has(tag))) continue;
    const { root, images } = await readReleaseTree(run, mealkits, tag);
    if (wanted.every((_, index) => isAmong(images, index))) return root.descriptor.digest;
  }
  return undefined;
}
