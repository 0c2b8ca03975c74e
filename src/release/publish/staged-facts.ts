import type { Stage } from '../../base/names/image.js';
import { hasRollback, readHistory } from '../../catalog/history/store.js';
import { replay } from '../../catalog/history/timeline.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';
import type { Flavor } from '../../config/project/project.js';
import type { Run } from '../../run/run.js';
import type { ReleaseRequest } from '../write/plan.js';

/** What the catalog knows about a release: its verdicts, whether it was rolled back, and how to find the releases before it. */
export function stagedFacts(
  run: Run,
  flavor: Flavor,
  stage: Stage,
): Pick<ReleaseRequest, 'extraAttachments' | 'whyWithdrawn' | 'releaseTags'> {
  const isTested = stage === 'final' && flavor.tests.length > 0;
  return {
    releaseTags: run.releases.open(flavor, stage).repositories.map(({ tags }) => tags),
    extraAttachments: isTested
      ? ({ images }, { subjects }, target) => verdictReferrers(run.staging, images, subjects, target)
      : undefined,
    whyWithdrawn: async (digest) => {
      const store = run.staging.own;
      if (!(await hasRollback(store, flavor.name))) return undefined;
      const rollbacks = [...replay(await readHistory(store, flavor.name)).rolledBack.values()];
      const rollback = rollbacks.find(
        ({ moving, from }) => moving && (stage === 'final' ? from?.digest : from?.mealkit) === digest,
      );
      // A mealkit that the earlier release shares was not withdrawn.
      return rollback && rollback.to.mealkit !== digest ? `${rollback.by} rolled this release back` : undefined;
    },
  };
}
