import type { Stage } from '../../base/names/image.js';
import type { Flavor } from '../../config/project/project.js';
import { ownStaging } from '../../catalog/staging.js';
import type { Workspace } from '../../run/workspace.js';
import { Referrers } from '../../oci/referrers.js';
import { flavorsWithHistory, readHistory } from '../../catalog/history/store.js';
import { replay } from '../../catalog/history/timeline.js';
import type { ReleaseRequest } from '../write/plan.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';

const rolledBackFlavors = new WeakMap<ReadonlySet<string>, Set<string>>();

/** What staging knows about a release: its verdicts, and whether it was rolled back. One listing of its tags finds both. */
export function stagedFacts(
  workspace: Workspace,
  flavor: Flavor,
  stage: Stage,
): Pick<ReleaseRequest, 'extraAttachments' | 'whyWithdrawn'> {
  const isTested = stage === 'final' && flavor.tests.length > 0;
  return {
    extraAttachments: isTested
      ? ({ images }, { subjects }) => verdictReferrers(workspace, images, subjects)
      : undefined,
    whyWithdrawn: async (digest) => {
      const store = ownStaging(workspace);
      const listed = await Referrers.of(store).tags();
      const flavors = rolledBackFlavors.get(listed) ?? flavorsWithHistory(listed, 'rollback');
      rolledBackFlavors.set(listed, flavors);
      if (!flavors.has(flavor.name)) return undefined;
      const rollbacks = [...replay(await readHistory(store, listed, flavor.name)).rolledBack.values()];
      const rollback = rollbacks.find(
        ({ moving, from }) => moving && (stage === 'final' ? from?.digest : from?.mealkit) === digest,
      );
      // A mealkit that the earlier release shares was not withdrawn.
      return rollback && rollback.to.mealkit !== digest ? `${rollback.by} rolled this release back` : undefined;
    },
  };
}
