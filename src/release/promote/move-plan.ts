import { allFinished } from '../../base/collections.js';
import { usageError, type ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository, sameRepository } from '../../base/names/reference.js';
import type { Intent } from '../../catalog/history/entry.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';
import { findChannelTargets, VERIFIED } from '../../config/project/channels.js';
import type { Flavor } from '../../config/project/project.js';
import type { TimeOrder } from '../../config/tags/order.js';
import type { Values } from '../../config/tags/values.js';
import type { Run } from '../../run/run.js';
import { reportNotes } from '../publish/tag-notes.js';
import type { Destination } from '../write/plan.js';
import type { ReleaseTag } from '../write/tag-guards.js';
import type { TargetWrite } from '../write/target-write.js';
import { planWrites } from '../write/write-releases.js';
import { readReleaseTree } from './release-tree.js';

type Move = Pick<Intent, 'action' | 'to' | 'moving' | 'allowPartial'> & {
  readonly channel: string;
  readonly isSuperseded: () => Promise<boolean>;
};

export interface StagePlan {
  readonly stage: Stage;
  readonly writes: TargetWrite[];
}

/** Plans a promotion or rollback: the final image, and then its mealkit. Writes nothing. */
export function planMove(run: Run, finals: FlavorReleases, move: Move): Promise<StagePlan[]> {
  const { flavor } = finals;
  const { digest, mealkit, tag = '' } = move.to;
  // A verified tag with {{date}} gets the date and the revision of the release.
  const time = finals.tags.read(tag)?.time;
  const plans = [planStage(run, finals, digest, move, time)];
  if (mealkit && findChannelTargets(flavor, 'mealkit', move.channel).length > 0 && flavor.stages.includes('mealkit'))
    plans.push(planStage(run, run.releases.open(flavor, 'mealkit'), mealkit, move, time));
  return allFinished(plans);
}

export function noVerifiedTag({ name }: Flavor, channel: string): ImgbuildError {
  const key = channel === VERIFIED ? 'tags.verified' : `channels.${channel}.tags`;
  return usageError('no-verified-tag', `${name} has no moving ${channel} tag of its own`, {
    hint: `Under ${key}, add a rule that holds {{flavor}} and that is enabled for this run. It must not use an arg or a fact.`,
  });
}

async function planStage(
  run: Run,
  releases: FlavorReleases,
  digest: Digest,
  move: Move,
  time: TimeOrder | undefined,
): Promise<StagePlan> {
  const { flavor, stage, store } = releases;
  const name = `${formatRepository(store.repository)}@${digest}`;
  const { values } = (await releases.readValues(digest)) ?? {};
  const writes = await planWrites(
    {
      name: `${flavor.name} ${stage}`,
      isSuperseded: move.isSuperseded,
      isRollback: move.action === 'rollback',
      flavorAnnotations: 'keep',
      // The caller has settled which release is the older one.
      allow: { allowPartial: move.allowPartial, allowOlder: true, overwrite: run.mock },
      readSources: async () => [{ name, tree: await readReleaseTree(run, releases, digest) }],
      extraAttachments: ({ images }, { subjects }, target) => verdictReferrers(run.staging, images, subjects, target),
      destinations: await listDestinations(run, releases, move, time, values),
    },
    run,
  );
  return { stage, writes };
}

async function listDestinations(
  run: Run,
  releases: FlavorReleases,
  move: Move,
  time?: TimeOrder,
  values?: Values,
): Promise<Destination[]> {
  const verified = await releases.evaluate(move.channel, time, values);
  const notes = verified[0]?.notes ?? [];
  reportNotes(
    notes.filter(({ severity }) => severity === 'error'),
    run.context,
    false,
  );
  for (const note of notes.filter(({ pending }) => pending !== undefined)) {
    const message = `the tag rule "${note.rule}" gives no tag, because this release was built without that value, or its architectures disagree`;
    run.context.emit({ type: 'warning', message });
  }
  if (releases.stage === 'final' && !verified[0]?.tags.some(({ fixed }) => !fixed))
    throw noVerifiedTag(releases.flavor, move.channel);
  const moving = move.moving ? await listMovingTags(releases, time, values) : [];
  return releases.channelRepositories(move.channel).map(({ target }, index) => ({
    // The main repository's digest is the one that was asked for, whatever its settings are by now.
    target: sameRepository(target.repository, releases.store.repository)
      ? { ...target, attestations: true, mediaTypes: 'keep' }
      : target,
    tags: [...(verified[index]?.tags ?? []), ...(moving[index] ?? [])].filter(
      ({ fixed }) => move.action === 'promote' || !fixed,
    ),
  }));
}

/** For each repository: the moving tags that any event has written, and those that this checkout would write. */
async function listMovingTags(releases: FlavorReleases, time?: TimeOrder, values?: Values): Promise<ReleaseTag[][]> {
  const evaluated = releases.tags.hasVaryingTags ? await releases.evaluate('released', time, values) : [];
  const written = new Set<string>();
  for (const name of releases.tags.moving) if (await releases.store.tags.has(name)) written.add(name);
  return releases.repositories.map(({ tags }, index) => {
    const own = evaluated[index]?.tags.flatMap(({ name, fixed }) => (fixed ? [] : [name])) ?? [];
    return [...new Set([...own, ...tags.moving.filter((name) => written.has(name))])].map((name) => ({
      name,
      fixed: false,
    }));
  });
}
