import { usageError } from '../../base/errors.js';
import type { Run } from '../../run/run.js';
import { findMealkit } from './mealkit.js';
import { Promotions, type TransitionResult } from './promotions.js';
import { readReleaseTree } from './release-tree.js';
import { rollBackFlavor, type RollbackOptions } from './rollback.js';

/** A rollback of the verified tags or of a channel, or with `onlyMoving`, of the tags that `publish` moves. */
export async function rollBackTags(given: Run, options: RollbackOptions): Promise<TransitionResult> {
  if (!options.onlyMoving) return rollBackFlavor(given, options);
  if (options.to !== undefined || options.channel !== undefined) {
    throw usageError(
      'invalid-option',
      `give --only-moving or ${options.to === undefined ? '--channel' : '--to'}, not both`,
      {
        hint: '--only-moving points the moving tags at the release that is verified now.',
      },
    );
  }
  return Promotions.change(given, { flavor: options.flavor, action: 'rollback' }, (promotions) =>
    takeBackMovingTags(promotions, options),
  );
}

/** In the history this is a rollback from the newest release to the verified one, so `publish` and `promote` hold the former. */
async function takeBackMovingTags(promotions: Promotions, options: RollbackOptions): Promise<TransitionResult> {
  const { run, flavor, releases } = promotions;
  const { dryRun, reason, allowPartial = false } = options;
  const { open } = promotions.timeline;
  const finished = dryRun ? undefined : await promotions.finishOpen();
  if (finished && open?.action === 'rollback' && open.moving) return finished;

  const [verified, tag] = [await releases.verifiedDigest(), await releases.movingTag()];
  const live = tag === undefined ? undefined : (await releases.store.resolve(tag))?.digest;
  if (!verified || !live) {
    const message = verified ? 'there is no moving tag to take back' : 'there is no verified release to go back to';
    const hint = `See "imgbuild history ${flavor.name}".`;
    return promotions.refused({}, [{ code: 'no-rollback-target', message, hint }], dryRun);
  }

  const to = await promotions.findPoint(verified);
  const release = await releases.name(live);
  const mealkit =
    live !== verified && flavor.stages.includes('mealkit')
      ? await findMealkit(
          run,
          run.releases.open(flavor, 'mealkit'),
          (await readReleaseTree(run, releases, live)).images,
          release,
        )
      : undefined;
  const from = live === verified ? to : { digest: live, tag: release?.tag, mealkit };
  if (live === verified) {
    const message = `${tag ?? ''} points at the verified release. If that one is bad, give --moving instead`;
    run.context.emit({ type: 'notice', message });
  }
  const evidence = promotions.entries.findLast((entry) => entry.to.digest === verified)?.evidence ?? [];
  return promotions.apply(
    { action: 'rollback', from, to, moving: true, allowPartial, forced: [], reason, evidence },
    dryRun,
  );
}
