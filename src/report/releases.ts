import pLimit from 'p-limit';
import { formatRepository } from '../base/names/reference.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import { listTrendReleases } from '../catalog/releases/trends.js';
import { listPlatforms } from '../oci/image.js';
import type { Run } from '../run/run.js';
import type { ReleaseReport, TagReport } from './sitrep.js';

const LOOKUPS_AT_ONCE = 8;

export type ReleaseSummary = Omit<ReleaseReport, 'images'>;

/** The newest releases up to a date, oldest first. However many dated tags there are, only these are resolved. */
export async function recentReleases(
  releases: FlavorReleases,
  most: number,
  until?: string,
): Promise<ReleaseSummary[]> {
  const tags = await listTrendReleases(releases, most, until);
  const found = await pLimit(LOOKUPS_AT_ONCE).map(tags, async ({ tag, time }) => {
    const digest = await releases.resolve(tag);
    return digest ? [{ tag, date: time?.date, digest }] : [];
  });
  return found.flat().reverse();
}

/** The newest fixed tag, and the moving and verified tags that are the flavor's own. */
export async function readTags(
  { project }: Run,
  releases: FlavorReleases,
  recent: readonly ReleaseSummary[],
): Promise<TagReport[]> {
  const { stage, store } = releases;
  const moving = new Set([(await releases.movingTag()) ?? [], releases.tags.moving].flat());
  const tags = [
    ...recent.slice(-1).map(({ tag }) => ({ tag, kind: 'fixed' as const })),
    ...[...moving].map((tag) => ({ tag, kind: 'moving' as const })),
    ...(await releases.verifiedTags()).map((tag) => ({ tag, kind: 'verified' as const })),
  ];
  const repository = formatRepository(store.repository, project.home);
  const reports = tags.map(async ({ tag, kind }) => {
    const root = await store.getManifest(tag);
    const digest = root?.descriptor.digest;
    const archs = (root ? await listPlatforms(store, root) : []).map((platform) => platform.replace(/^linux\//, ''));
    const release = digest && (await releases.name(digest))?.tag;
    return { stage, repository, tag, kind, digest, archs, release };
  });
  return Promise.all(reports);
}
