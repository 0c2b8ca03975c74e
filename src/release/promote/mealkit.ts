import { isDigest, type Digest } from '../../base/names/digest.js';
import { Label } from '../../catalog/labels.js';
import { fixedTagsOf, type FixedTag, type Shelf } from '../../catalog/releases.js';
import { compareReleaseOrders } from '../../config/tags/order.js';
import { imageLabels, readImageTree, type PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';

const MOST_TRIED = 30;

/** The released mealkit that these final images were built on. For images without our labels, the one of the same age. */
export async function findMealkit(
  run: Run,
  shelf: Shelf,
  finals: readonly PlatformImage[],
  own: FixedTag | undefined,
): Promise<Digest | undefined> {
  const tags = await fixedTagsOf(shelf);
  const sameAge = tags.filter(({ age }) => own && compareReleaseOrders(age, own.age) === 0);
  const wanted = finals.map((image) => imageLabels(image)[Label.mealkit]).filter(isDigest);
  if (wanted.length === 0) return sameAge[0] && (await shelf.store.resolve(sameAge[0].name))?.digest;

  // A repository with Docker's media types has other manifests, around the same configs.
  const staged = await Promise.all(wanted.map((digest) => run.staging.askEach((store) => store.getManifest(digest))));
  const isAmong = (images: readonly PlatformImage[], index: number): boolean =>
    images.some(
      ({ manifest }) =>
        manifest.descriptor.digest === wanted[index] ||
        manifest.body.config?.digest === staged[index]?.[0]?.body.config?.digest,
    );
  const notLater = tags.filter(({ age }) => !own || compareReleaseOrders(age, own.age) <= 0);
  for (const { name } of notLater.slice(0, MOST_TRIED)) {
    const { root, images } = await readImageTree(shelf.store, name);
    if (wanted.every((_, index) => isAmong(images, index))) return root.descriptor.digest;
  }
  return undefined;
}
