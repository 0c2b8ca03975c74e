import { ImgbuildError } from '../../base/errors.js';
import { formatRepository } from '../../base/names/reference.js';
import { listNamedImages, type NamedRelease } from '../../catalog/named-releases/record.js';
import { listReleaseNames, readNamedRelease } from '../../catalog/named-releases/store.js';
import type { Store } from '../../oci/store.js';
import type { Access } from '../../run/access.js';
import type { Refusal } from './refusal.js';
import type { TagChange } from './tag-guards.js';
import { isWrite } from './tag-writer.js';

/** No flag lifts this guard. It goes by the stored records, so it holds whatever the tag rules are by now. */
export async function guardNamedTags(
  { staging, context }: Access,
  { repository }: Store,
  changes: readonly TagChange[],
  ownRelease?: string,
): Promise<Refusal[]> {
  const writes = changes.filter(isWrite);
  if (!staging || writes.length === 0) return [];
  let releases: (NamedRelease | undefined)[];
  try {
    // Each tag of a release holds its name, so nearly every write reads no record.
    const names = (await listReleaseNames(staging.own)).filter(
      (name) => name !== ownRelease && writes.some((write) => write.name.includes(name)),
    );
    releases = await Promise.all(names.map((name) => readNamedRelease(staging.own, name)));
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
    // Someone who may not read staging can still publish, but not over a fixed tag. Mock repositories often do not exist.
    if (staging.mock) return [];
    if (writes.some(({ fixed, action }) => fixed && action === 'move')) throw error;
    context.emit({ type: 'warning', message: `the project's named releases cannot be read: ${error.message}` });
    return [];
  }
  const full = formatRepository(repository);
  // A record has a folder's path relative to the project.
  const isHere = (stored: string): boolean =>
    stored === full || (repository.kind === 'layout' && full.endsWith(stored.replace(/^oci:/, '/')));
  return writes.flatMap(({ name: tag, to }) => {
    const owner = releases.find((release) =>
      (release ? listNamedImages(release) : []).some(
        (image) => image.tags.includes(tag) && image.digest !== to && [image.repository, ...image.mirrors].some(isHere),
      ),
    );
    const message = `${full}:${tag} belongs to the release ${owner?.name ?? ''}, and can never be moved`;
    return owner ? [{ code: 'named-release', message, hint: 'Use another tag.' }] : [];
  });
}
