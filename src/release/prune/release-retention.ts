import pLimit from 'p-limit';
import { groupBy } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { parseReleaseOrder, compareReleaseOrders, formatPattern, type ReleaseOrder } from '../../config/tags/order.js';
import type { ReleaseTag } from '../write/tag-guards.js';
import { isOlderThan, isOwnImage, labelsUnder } from './ownership.js';
import type { RepositoryScan } from './repository-scan.js';

/** One flavor and stage that is released to a repository. */
export interface ReleaseTarget {
  readonly flavor: string;
  readonly stage: Stage;
  /** Today's. */
  readonly tags: readonly ReleaseTag[];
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
  const dated = [...scan.tags].flatMap(([name, digest]) => {
    const age = parseDateOrder(name);
    return age ? [{ name, digest, age }] : [];
  });
  const byPattern = groupBy(
    dated.sort((left, right) => compareReleaseOrders(right.age, left.age)),
    ({ age }) => formatPattern(age),
  );
  const expired: string[] = [];
  const anchors: string[] = [];
  for (const { flavor, stage, tags } of targets) {
    const ages = tags.filter(({ fixed }) => fixed).flatMap(({ name }) => parseDateOrder(name) ?? []);
    for (const pattern of new Set(ages.map(formatPattern))) {
      const fitting = byPattern.get(pattern) ?? [];
      const isOwn = await pLimit(32).map(fitting, async ({ digest }) =>
        isOwnImage(await labelsUnder(scan, digest), flavor, stage),
      );
      const anchored = new Set<Digest>();
      for (const [rank, { name, digest, age }] of fitting.filter((_, index) => isOwn[index]).entries()) {
        if ((rules.promoted.has(digest) && !anchored.has(digest)) || rules.promotedTags.has(name)) anchors.push(name);
        else if (rank >= rules.keepLast && isOlderThan(age.date, rules.seconds, rules.today)) expired.push(name);
        anchored.add(digest);
      }
    }
  }
  return { expired, anchors };
}

function parseDateOrder(tag: string): ReleaseOrder | undefined {
  const age = parseReleaseOrder(tag);
  return age?.kind === 'date' ? age : undefined;
}
