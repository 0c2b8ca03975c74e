import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import type { HistoryEntry } from '../../catalog/history/entry.js';
import { hasRollback, readHistory } from '../../catalog/history/store.js';
import { replay } from '../../catalog/history/timeline.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';
import type { Flavor } from '../../config/project/project.js';
import type { Values } from '../../config/tags/values.js';
import type { Run } from '../../run/run.js';
import type { ReleaseRequest } from '../write/plan.js';

/** What the catalog knows about a release: its verdicts, whether it was rolled back, and how to find the releases before it. */
export function stagedFacts(
  run: Run,
  flavor: Flavor,
  stage: Stage,
  values: Values,
): Pick<ReleaseRequest, 'extraAttachments' | 'whyWithdrawn' | 'findRestored' | 'releaseTags' | 'versioned'> {
  const releases = run.releases.open(flavor, stage);
  const isTested = stage === 'final' && flavor.tests.length > 0;
  const findRollback = async (digest: Digest): Promise<HistoryEntry | undefined> => {
    const store = run.staging.own;
    if (!(await hasRollback(store, flavor.name))) return undefined;
    const rollbacks = [...replay(await readHistory(store, flavor.name)).rolledBack.values()];
    const rollback = rollbacks.find(
      ({ moving, from }) => moving && (stage === 'final' ? from?.digest : from?.mealkit) === digest,
    );
    // A mealkit that the earlier release shares was not withdrawn.
    return rollback?.to.mealkit === digest ? undefined : rollback;
  };
  return {
    versioned: {
      values,
      readValues: async (store, digest) => (await releases.readValues(digest, store))?.values ?? {},
    },
    releaseTags: releases.repositories.map(({ tags }) => tags),
    extraAttachments: isTested
      ? ({ images }, { subjects }, target) => verdictReferrers(run.staging, images, subjects, target)
      : undefined,
    whyWithdrawn: async (digest) => {
      const rollback = await findRollback(digest);
      return rollback && `${rollback.by} rolled this release back`;
    },
    findRestored: async (digest, maxAgeMs) => {
      run.staging.own.tags.expire(maxAgeMs);
      if (!(await findRollback(digest))) return undefined;
      // A further rollback may have withdrawn the release that this one's rollback went to.
      const to = (await readHistory(run.staging.own, flavor.name)).findLast(({ moving }) => moving)?.to;
      const restored = stage === 'final' ? to?.digest : to?.mealkit;
      return restored && restored !== digest ? { digest: restored, tag: to?.tag } : undefined;
    },
  };
}
