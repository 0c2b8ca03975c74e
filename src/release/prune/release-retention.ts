import { groupBy } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { isFuture } from '../../catalog/releases/future.js';
import type { ReleaseTags } from '../../catalog/releases/release-tags.js';
import { isOlderThan, isOwnImage, labelsUnder } from './ownership.js';
import { mapInTurns, type RepositoryScan } from './repository-scan.js';

/** One flavor and stage that is released to a repository. */
export interface ReleaseTarget {
  readonly flavor: string;
  readonly stage: Stage;
  readonly tags: ReleaseTags;
}

export interface ReleaseRules {
  readonly today: string;
  readonly seconds?: number;
  readonly keepLast: number;
  /** Promoted releases. Each keeps its newest dated tag, which a registry's garbage collector needs. */
  readonly promoted: ReadonlySet<Digest>;
  /** The tags that do so in the main repository. A mirror may hold them under other digests. */
  readonly promotedTags: ReadonlySet<string>;
}

/** A tag is ours if it fits a flavor's dated rule, and all of its images have that flavor's labels. */
export async function expiredReleases(
  scan: RepositoryScan,
  targets: readonly ReleaseTarget[],
  rules: ReleaseRules,
): Promise<{ expired: string[]; anchors: string[] }> {
  for (;;) {
    const { expired, anchors, newest } = await sortReleases(scan, targets, rules);
    // An older release goes only because the newest ones are there.
    if (!(await scan.readAfresh([...expired, ...newest]))) return { expired, anchors };
  }
}

async function sortReleases(
  scan: RepositoryScan,
  targets: readonly ReleaseTarget[],
  rules: ReleaseRules,
): Promise<{ expired: string[]; anchors: string[]; newest: string[] }> {
  const newest: string[] = [];
  const expired: string[] = [];
  const anchors: string[] = [];
  for (const { flavor, stage, tags } of targets) {
    const dated = (await tags.dated().list(scan.store.tags)).flatMap((release) => {
      const digest = scan.tags.get(release.tag);
      return digest && !isFuture(release) ? [{ ...release, digest }] : [];
    });
    for (const fitting of groupBy(dated, ({ series, version }) => JSON.stringify([series, version])).values()) {
      const isOwn = await mapInTurns(fitting, async ({ digest }) =>
        isOwnImage(await labelsUnder(scan, digest), flavor, stage),
      );
      const anchored = new Set<Digest>();
      for (const [rank, { tag, digest, time }] of fitting.filter((_, index) => isOwn[index]).entries()) {
        if ((rules.promoted.has(digest) && !anchored.has(digest)) || rules.promotedTags.has(tag)) anchors.push(tag);
        else if (rank >= rules.keepLast && isOlderThan(time?.date, rules.seconds, rules.today)) expired.push(tag);
        if (rank < rules.keepLast) newest.push(tag);
        anchored.add(digest);
      }
    }
  }
  return { expired, anchors, newest };
}
