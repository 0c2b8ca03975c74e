import { allFinished } from '../../base/collections.js';
import { describeError, ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import type { FutureHold } from '../../catalog/releases/future.js';
import type { Access } from '../../run/access.js';
import { blobsToMove, deliver } from './delivery.js';
import { planRelease, type Destination, type DestinationPlan, type ReleaseRequest } from './plan.js';
import { describeRefusal, type Refusal } from './refusal.js';
import type { TagChange } from './tag-guards.js';
import { isWrite, writeTags } from './tag-writer.js';

/** `planned` is a dry run's `published`. */
export type ReleaseStatus = 'published' | 'unchanged' | 'planned' | 'refused' | 'failed';

/** What became of one release in one repository. */
export interface ReleaseResult {
  readonly repository: string;
  readonly status: ReleaseStatus;
  readonly digest?: Digest;
  readonly ref?: string;
  readonly platforms?: readonly string[];
  /** The tags that hold the digest, or would. After a failure or refusal, those that had been written by then. */
  readonly tags: readonly string[];
  readonly changes: readonly TagChange[];
  /** Of a dry run: the size of the blobs that the repository lacks. */
  readonly bytes?: number;
  readonly reason?: string;
  readonly refusals?: readonly Refusal[];
  /** The moving tags that stayed on a release with a date in the future. Someone has to free them. */
  readonly heldByFuture?: readonly FutureHold[];
}

export interface ReleaseWrite extends ReleaseRequest {
  /** For messages. */
  readonly name: string;
  /** What the caller's own guards said. With any, nothing is even read. */
  readonly refusals?: readonly Refusal[];
  /** Its trouble does not count against `allOrNothing`. */
  readonly optional?: boolean;
}

export interface ReleaseOptions {
  readonly dryRun?: boolean;
  readonly allOrNothing?: boolean;
  readonly createRepositories?: boolean;
}

/** One release in one repository. It has a plan for as long as all is well. */
export interface TargetWrite {
  readonly release: ReleaseWrite;
  readonly destination: Destination;
  readonly written: string[];
  plan?: DestinationPlan;
  result: ReleaseResult;
}

/** The only way that release tags get written: plan, copy by digest, write fixed tags, write moving tags, read back. */
export async function writeReleases(
  releases: readonly ReleaseWrite[],
  access: Access,
  options: ReleaseOptions,
): Promise<ReleaseResult[][]> {
  return applyWrites(await allFinished(releases.map((release) => planWrites(release, access))), access, options);
}

/** The second half of `writeReleases`, for a caller that looks at the plans first. Each group is one release. */
export async function applyWrites(
  groups: readonly TargetWrite[][],
  access: Access,
  options: ReleaseOptions & { /** The word for `published` in messages. */ readonly doneAs?: string },
): Promise<ReleaseResult[][]> {
  const steps: ((write: TargetWrite, plan: DestinationPlan) => Promise<void>)[] = options.dryRun
    ? [measure]
    : [
        async (_, plan) => {
          await access.registries.prepare(plan.store.repository, options.createRepositories);
          await deliver(plan);
        },
        (write, plan) => tag(write, plan, 'fixed', access),
        (write, plan) => tag(write, plan, 'moving', access),
      ];

  const advance = async (together: readonly TargetWrite[][]): Promise<void> => {
    for (const step of steps) {
      if (options.allOrNothing) holdBackAll(together.flat());
      for (const [main, ...mirrors] of together)
        if (main && !main.plan)
          stop(
            mirrors,
            main.result.status,
            `${main.result.repository} is the main repository, and it did not get the release`,
          );
      await allFinished(together.flat().map((write) => attempt(write, step, access)));
    }
    for (const write of together.flat()) report(write, access, options.doneAs);
  };
  await (options.allOrNothing ? advance(groups) : allFinished(groups.map((group) => advance([group]))));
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
    for (const message of new Set(warnings))
      access.context.emit({ type: 'warning', message: `${release.name}: ${message}` });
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

function withChanges(result: ReleaseResult, changes: readonly TagChange[]): ReleaseResult {
  return { ...result, changes, tags: changes.filter(({ action }) => action !== 'hold').map(({ name }) => name) };
}

async function measure(write: TargetWrite, plan: DestinationPlan): Promise<void> {
  const bytes = (await blobsToMove(plan)).reduce((sum, { size }) => sum + size, 0);
  write.result = { ...write.result, bytes, status: plan.changes.some(isWrite) ? 'planned' : 'unchanged' };
}

async function tag(
  write: TargetWrite,
  plan: DestinationPlan,
  kind: 'fixed' | 'moving',
  { context }: Access,
): Promise<void> {
  const changes = await writeTags(plan, kind, (name) => write.written.push(name));
  const done = new Map(changes.map((change) => [change.name, change]));
  const { result } = write;
  for (const { name } of result.changes.filter(
    (change) => isWrite(change) && done.get(change.name)?.action === 'hold',
  )) {
    context.emit({
      type: 'warning',
      message: `${result.repository}:${name} stays, because a later release came out meanwhile`,
    });
  }
  const status = [...done.values()].some(isWrite) ? 'published' : result.status;
  write.result = withChanges(
    { ...result, status },
    result.changes.map((change) => done.get(change.name) ?? change),
  );
}

async function attempt(
  write: TargetWrite,
  step: (write: TargetWrite, plan: DestinationPlan) => Promise<void>,
  access: Access,
): Promise<void> {
  try {
    if (write.plan) await step(write, write.plan);
  } catch (error) {
    fail(write, error, access);
  }
}

function fail(write: TargetWrite, error: unknown, { context }: Access): void {
  context.signal.throwIfAborted();
  if (!(error instanceof ImgbuildError) || error.kind === 'usage') throw error;
  const isOci = write.plan?.assembly.root.descriptor.mediaType.includes('.oci.');
  const advice =
    error.code === 'manifest-rejected' && isOci
      ? ' If the registry takes no OCI indexes, ask for Docker media types.'
      : '';
  abandon(write, error.kind, describeError(error) + advice);
}

function holdBackAll(writes: readonly TargetWrite[]): void {
  const stopped = writes.find(({ plan, release }) => !plan && !release.optional);
  if (stopped)
    stop(writes, 'refused', `held back by --all-or-nothing, since ${stopped.release.name} did not go through`);
}

function stop(writes: readonly TargetWrite[], status: ReleaseStatus, reason: string): void {
  for (const write of writes.filter(({ plan }) => plan)) abandon(write, status, reason);
}

function abandon(write: TargetWrite, status: ReleaseStatus, reason: string): void {
  const { result, written } = write;
  write.plan = undefined;
  write.result = { ...result, status, reason, tags: result.tags.filter((name) => written.includes(name)) };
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
