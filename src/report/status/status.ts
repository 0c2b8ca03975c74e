import pLimit from 'p-limit';
import type { Digest } from '../../base/names/digest.js';
import { parseDuration } from '../../base/time.js';
import { selectFlavors } from '../../config/project/graph.js';
import type { Run } from '../../run/run.js';
import { StatusReader } from './reader.js';

const FLAVORS_AT_ONCE = 6;

export interface StatusOptions {
  /** Default: all. */
  readonly flavors?: readonly string[];
  /** Such as `36h`. A newest or verified release that is older counts as a problem. */
  readonly maxAge?: string;
}

export interface StatusRelease {
  /** Its newest fixed tag, or if it has none, the tag that points at it. */
  readonly tag: string;
  /** In the main final repository. */
  readonly digest: Digest;
  /** Absent if neither its tag nor its images say when it was made. */
  readonly ageSeconds?: number;
}

/** Why a release does not move on. The code is that of the guard in `promote`. */
export interface StatusHold {
  readonly code: string;
  readonly message: string;
  readonly hint: string;
}

export interface ChannelStatus {
  readonly channel: string;
  readonly release: StatusRelease | null;
  /** The release that a promotion would move here now. */
  readonly ready?: string;
  /** What keeps out the newest release of the stage before. */
  readonly held: readonly StatusHold[];
}

export interface FlavorStatus {
  readonly flavor: string;
  /** Nothing is stale, unknown or a problem. A hold alone does not count. */
  readonly ok: boolean;
  /** Null also if it could not be read, and then `unread` says so. */
  readonly latest: StatusRelease | null;
  readonly verified: StatusRelease | null;
  readonly channels: readonly ChannelStatus[];
  /** Why `promote` would refuse the newest release. */
  readonly held: readonly StatusHold[];
  /** Whether `promote` would move the verified tags to the newest release now. */
  readonly ready: boolean;
  /** What `promote` would say of the newest release, without refusing it. */
  readonly warnings: readonly string[];
  /** The inputs that have moved since the newest release was built. */
  readonly stale: readonly string[];
  /** Broken tags, mirrors that disagree, and releases that are too old. */
  readonly problems: readonly string[];
  /** What could not be found out, each with its cause. */
  readonly unknown: readonly string[];
  /** Those of `latest`, `verified` and the channels that could not be read. */
  readonly unread: readonly string[];
}

export interface StatusResult {
  readonly ok: boolean;
  readonly mock: boolean;
  readonly flavors: readonly FlavorStatus[];
}

/** Reads only the checkout, the registries and, for a source that has no pin, its upstream. Writes to no registry. */
export async function readStatus(run: Run, options: StatusOptions): Promise<StatusResult> {
  const reader = new StatusReader(run, options.maxAge === undefined ? undefined : parseDuration(options.maxAge));
  const selected = new Set(selectFlavors(run.project, options.flavors));
  const flavors = await pLimit(FLAVORS_AT_ONCE).map(
    [...run.project.flavors.values()].filter((flavor) => selected.has(flavor)),
    (flavor) => reader.read(flavor),
  );
  return { ok: flavors.every(({ ok }) => ok), mock: run.mock, flavors };
}
