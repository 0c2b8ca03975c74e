import { describeError, ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { FutureHold } from '../../catalog/releases/future.js';
import type { Access } from '../../run/access.js';
import type { Destination, DestinationPlan, ReleaseRequest } from './plan.js';
import { describeRefusal, type Refusal } from './refusal.js';
import type { TagChange } from './tag-guards.js';
import type { HeldTags } from './tag-writer.js';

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
  /** The releases of one flavor get their fixed tags in the order given, and their moving tags together. */
  readonly flavor?: string;
  /** For tags whose order the history decides: whether a later entry has taken them over. */
  readonly isSuperseded?: () => Promise<boolean>;
}

/** One release in one repository. It has a plan for as long as all is well. */
export interface TargetWrite {
  readonly release: ReleaseWrite;
  readonly destination: Destination;
  readonly written: string[];
  plan?: DestinationPlan;
  /** All of its tags, as the check of its fixed tags found them. The time is by `performance.now()`. */
  seen?: { readonly held: HeldTags; readonly at: number };
  result: ReleaseResult;
}

export function withChanges(result: ReleaseResult, changes: readonly TagChange[]): ReleaseResult {
  return { ...result, changes, tags: changes.filter(({ action }) => action !== 'hold').map(({ name }) => name) };
}

export function noteChange(write: TargetWrite, change: TagChange): void {
  const changes = write.result.changes.map((each) => (each.name === change.name ? change : each));
  if (write.plan) write.result = withChanges(write.result, changes);
}

export function noteWritten(write: TargetWrite, change: TagChange): void {
  write.written.push(change.name);
  noteChange(write, change);
  if (write.plan) write.result = { ...write.result, status: 'published' };
}

export async function attempt(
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

export function fail(write: TargetWrite, error: unknown, { context }: Access): void {
  context.signal.throwIfAborted();
  if (!(error instanceof ImgbuildError) || error.kind === 'usage') throw error;
  const isOci = write.plan?.assembly.root.descriptor.mediaType.includes('.oci.');
  const advice =
    error.code === 'manifest-rejected' && isOci
      ? ' If the registry takes no OCI indexes, ask for Docker media types.'
      : '';
  abandon(write, error.kind, describeError(error) + advice);
}

/** `lost` is a tag that this release does not hold, even if it was written. */
export function refuse(group: readonly TargetWrite[], refusals: readonly Refusal[], lost?: string): void {
  for (const write of group.filter(({ plan }) => plan)) {
    write.result = { ...write.result, refusals, tags: write.result.tags.filter((name) => name !== lost) };
    abandon(write, 'refused', refusals.map(describeRefusal).join('\n'));
  }
}

export function stopMirrors([main, ...mirrors]: readonly TargetWrite[]): void {
  if (!main || main.plan) return;
  const { status, repository } = main.result;
  stop(mirrors, status, `${repository} is the main repository, and it did not get the release`);
}

export function stop(writes: readonly TargetWrite[], status: ReleaseStatus, reason: string): void {
  for (const write of writes.filter(({ plan }) => plan)) abandon(write, status, reason);
}

function abandon(write: TargetWrite, status: ReleaseStatus, reason: string): void {
  const { result, written } = write;
  write.plan = undefined;
  write.result = { ...result, status, reason, tags: result.tags.filter((name) => written.includes(name)) };
}
