import { groupBy, unique } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import { isTag, MAX_TAG_LENGTH } from '../../base/names/reference.js';
import type { ArchivedImage } from './contents.js';

/**
 * Gives images from several repositories tags that can share one. A tag that several flavors have gets the flavor's
 * name in front, and a mealkit's tag that a final image has too gets "-mealkit". All other tags stay as they are.
 */
export function withDistinctTags<Image extends ArchivedImage>(images: readonly Image[]): Image[] {
  const byFlavor = rename(images, (tag, { flavor }, holders) =>
    holders.some((other) => other.flavor !== flavor) ? `${flavor}-${tag}` : tag,
  );
  const byStage = rename(byFlavor, (tag, { stage }, holders) =>
    stage === 'mealkit' && holders.length > 1 ? `${tag}-mealkit` : tag,
  );
  return rename(byStage, (tag, _, holders) => {
    if (isTag(tag) && holders.length === 1) return tag;
    const names = holders.map(({ flavor, stage }) => `${flavor} ${stage}`).join(' and ');
    const cause = holders.length > 1 ? 'would share it' : `would need more than ${MAX_TAG_LENGTH} characters`;
    throw usageError('invalid-tag-rule', `cannot use the tag ${tag} in one repository: ${names} ${cause}`, {
      hint: 'Make a release whose tags name the flavor, as "{{flavor}}-{{release}}" does.',
    });
  });
}

function rename<Image extends ArchivedImage>(
  images: readonly Image[],
  choose: (tag: string, image: Image, holders: readonly Image[]) => string,
): Image[] {
  const uses = images.flatMap((image) => unique(image.tags).map((tag) => ({ tag, image })));
  const byTag = groupBy(uses, ({ tag }) => tag);
  const holdersOf = (tag: string): Image[] => byTag.get(tag)?.map(({ image }) => image) ?? [];
  return images.map((image) => ({
    ...image,
    tags: unique(image.tags.map((tag) => choose(tag, image, holdersOf(tag)))),
  }));
}
