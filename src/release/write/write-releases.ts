import { allFinished, groupBy } from '../../base/collections.js';
import { warningAbout } from '../../base/events.js';
import { formatRepository } from '../../base/names/reference.js';
import type { Manifest } from '../../oci/manifest.js';
import type { Access } from '../../run/access.js';
import { blobsToMove, confirmListed, deliver } from './delivery.js';
import { refuseLaterStages, writeFixedTags } from './fixed-tags.js';
import { settleTags } from './moving-tags.js';
import { planRelease, type DestinationPlan } from './plan.js';
import { describeRefusal } from './refusal.js';
import { isWrite } from './tag-writer.js';
import {
  attempt,
  fail,
  stop,
  stopMirrors,
  withChanges,
  type ReleaseResult,
  type ReleaseWrite,
  type TargetWrite,
} from './target-write.js';

export interface ReleaseOptions {
  readonly dryRun?: boolean;
  readonly allOrNothing?: boolean;
  readonly createRepositories?: boolean;
}

interface WriteOptions extends ReleaseOptions {
  /** The word for `published` in messages. */
  readonly doneAs?: string;
  /** Called after the plan and before the first write, if there is a tag to write or repair. */
  readonly holdLease?: () => Promise<void>;
  /** Called between the copy and the tags. */
  readonly confirmLease?: () => Promise<void>;
}

/** The only way that release tags get written: plan, copy by digest, sign, write fixed tags, write moving tags, check and repair. */
export async function writeReleases(
  releases: readonly ReleaseWrite[],
  access: Access,
  options: WriteOptions,
): Promise<ReleaseResult[][]> {
  return applyWrites(await allFinished(releases.map((release) => planWrites(release, access))), access, options);
}

/** The second half of `writeReleases`, for a caller that looks at the plans first. Each group is one release. */
export async function applyWrites(
  groups: readonly TargetWrite[][],
  access: Access,
  options: WriteOptions,
): Promise<ReleaseResult[][]> {
  if (!options.dryRun && groups.flat().some(({ plan }) => plan && hasWork(plan))) await options.holdLease?.();
  type Step = (flavor: readonly TargetWrite[][]) => Promise<unknown>;
  const forEach =
    (step: Parameters<typeof attempt>[1]): Step =>
    (flavor) =>
      allFinished(flavor.flat().map((write) => attempt(write, step, access)));
  const added = new Map<TargetWrite, Manifest[]>();
  const steps: Step[] = options.dryRun
    ? [forEach(measure)]
    : [
        forEach(async (write, plan) => {
          await access.registries.prepare(plan.store.repository, options.createRepositories);
          const warn = (message: string): void => access.context.emit(warningAbout(write.release.name, message));
          added.set(write, await deliver(plan, warn));
          if (plan.needsRepair || plan.additions.length > 0) write.result = { ...write.result, status: 'published' };
        }),
        async (flavor) => {
          await options.confirmLease?.();
          await writeFixedTags(flavor, access);
        },
        async (flavor) => {
          await settleTags(flavor, access);
          await forEach((write, plan) => confirmListed(plan, added.get(write) ?? []))(flavor);
        },
      ];

  const advance = async (flavors: readonly TargetWrite[][][]): Promise<void> => {
    for (const step of steps) {
      if (options.allOrNothing) holdBackAll(flavors.flat(2));
      for (const flavor of flavors) refuseLaterStages(flavor);
      for (const group of flavors.flat()) stopMirrors(group);
      await allFinished(flavors.map(step));
    }
    for (const write of flavors.flat(2)) report(write, access, options.doneAs);
  };
  const flavors = [...groupBy(groups, ([main]) => main?.release.flavor ?? main).values()];
  await (options.allOrNothing ? advance(flavors) : allFinished(flavors.map((flavor) => advance([flavor]))));
  return groups.map((group) => group.map(({ result }) => result));
}

/** Plans one release for its repository and each mirror. Writes nothing. */
export async function planWrites(release: ReleaseWrite, access: Access): Promise<TargetWrite[]> {
  const writes = release.destinations.map((destination): TargetWrite => {
    const repository = formatRepository(destination.target.repository);
    return { release, destination, written: [], result: { repository, status: 'failed', tags: [], changes: [] } };
  });
  try {
    const early = release.refusals ?? [];
    const { destinations, refusals, warnings } =
      early.length > 0 ? { destinations: [], refusals: early, warnings: [] } : await planRelease(release, access);
    for (const message of new Set(warnings)) access.context.emit(warningAbout(release.name, message));
    for (const [index, write] of writes.entries()) {
      const planned = destinations[index];
      if (refusals.length > 0) {
        write.result = {
          ...write.result,
          status: 'refused',
          refusals,
          reason: refusals.map(describeRefusal).join('\n'),
        };
      } else if (planned?.status === 'fulfilled') {
        write.plan = planned.value;
        write.result = plannedResult(write.result.repository, planned.value);
      } else {
        fail(write, planned?.reason, access);
      }
    }
  } catch (error) {
    for (const write of writes) fail(write, error, access);
  }
  return writes;
}

function plannedResult(repository: string, plan: DestinationPlan): ReleaseResult {
  const { assembly, platforms, changes } = plan;
  const heldByFuture = plan.heldByFuture.length > 0 ? plan.heldByFuture : undefined;
  const { digest } = assembly.root.descriptor;
  return withChanges(
    {
      repository,
      status: 'unchanged',
      digest,
      ref: `${repository}@${digest}`,
      platforms,
      tags: [],
      changes,
      heldByFuture,
    },
    changes,
  );
}

async function measure(write: TargetWrite, plan: DestinationPlan): Promise<void> {
  const bytes = (await blobsToMove(plan)).reduce((sum, { size }) => sum + size, 0);
  write.result = { ...write.result, bytes, status: hasWork(plan) ? 'planned' : 'unchanged' };
}

function hasWork({ needsRepair, additions, changes }: DestinationPlan): boolean {
  return needsRepair || additions.length > 0 || changes.some(isWrite);
}

function holdBackAll(writes: readonly TargetWrite[]): void {
  const stopped = writes.find(({ plan, release }) => !plan && !release.optional);
  if (stopped)
    stop(writes, 'refused', `held back, since it is all or nothing and ${stopped.release.name} did not go through`);
}

function report(
  { release, result: { status, repository, reason } }: TargetWrite,
  { context }: Access,
  doneAs = 'published',
): void {
  const word = status === 'published' ? doneAs : status;
  const outcome = status === 'published' ? 'done' : status === 'refused' || status === 'failed' ? 'failed' : 'skipped';
  const task = release.destinations.length > 1 ? `${release.name} → ${repository}` : release.name;
  const [first = '', ...details] = reason?.split('\n') ?? [];
  context.emit({ type: 'task-end', task, outcome, message: first ? `${word}: ${first}` : word, reason, details });
}
