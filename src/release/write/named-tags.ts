import { ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import { Label } from '../../catalog/labels.js';
import type { NamedRelease } from '../../catalog/named-releases/record.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/artifact-type.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { imageLabels, readImageTree } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import type { Access } from '../../run/access.js';
import type { Refusal } from './refusal.js';
import type { TagChange } from './tag-guards.js';
import { isWrite } from './tag-writer.js';

/** No flag lifts this guard. It goes by the stored records, so it holds whatever the tag rules are by now. */
export async function guardNamedTags(
  { staging, stagingError, mock }: Access,
  store: Store,
  changes: readonly TagChange[],
  ownRelease?: string,
): Promise<Refusal[]> {
  const writes = changes.filter(isWrite);
  if (stagingError && !mock) return guardWithoutRecords(store, writes, stagingError);
  if (!staging || writes.length === 0) return [];
  // Their schemas are slow to load, and there are no records outside a project.
  const { listNamedImages } = await import('../../catalog/named-releases/record.js');
  const { listReleaseNames, readNamedRelease } = await import('../../catalog/named-releases/store.js');
  let releases: (NamedRelease | undefined)[];
  try {
    // Each tag of a release holds its name, so nearly every write reads no record.
    const names = (await listReleaseNames(staging.own)).filter(
      (name) => name !== ownRelease && writes.some((write) => write.name.includes(name)),
    );
    releases = await Promise.all(names.map((name) => readNamedRelease(staging.own, name)));
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
    // Mock repositories often do not exist.
    return staging.mock ? [] : guardWithoutRecords(store, writes, error);
  }
  const { repository } = store;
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

/** Someone who cannot read staging can still publish, but cannot move a tag that a release may own. */
async function guardWithoutRecords(
  store: Store,
  writes: readonly TagChange[],
  cause: ImgbuildError,
): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const { name, from, action } of writes) {
    // No release can be called `latest`.
    if (action !== 'move' || !from || name === 'latest' || !(await isProjectImage(store, from))) continue;
    refusals.push({
      code: 'named-release',
      message: `${formatRepository(store.repository)}:${name} may belong to a named release, and their records cannot be read: ${cause.message}`,
      hint: cause.hint ?? 'Get access to the staging repository, or use another tag.',
    });
  }
  return refusals;
}

/** Only an image that imgbuild has built or tested can be in a named release. */
async function isProjectImage(store: Store, digest: Digest): Promise<boolean> {
  for (const image of (await readImageTree(store, digest)).images) {
    if (imageLabels(image)[Label.flavor] !== undefined) return true;
    const attached = await store.referrers.list(image.manifest.descriptor.digest);
    if (attached.some((manifest) => artifactTypeOf(manifest) === VERDICT_TYPE)) return true;
  }
  return false;
}
