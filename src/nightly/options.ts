import type { BumpedSource } from '../config/sources/manifest-edit.js';
import type { Thread } from '../adapters/github/threads.js';
import type { BuildStatus, FamilyResult, PlanOptions } from '../build/options.js';
import type { Landing } from '../sources/land.js';
import type { PublishResult, Revision } from '../release/publish/options.js';
import type { VerifyResult } from '../verify/options.js';

export const STEPS = ['build', 'verify', 'publish', 'promote', 'land', 'report'] as const;
export type StepName = (typeof STEPS)[number];

/** What decides a run's date, pins and base images. */
export interface StartOptions extends Omit<PlanOptions, 'all' | 'stage' | 'force' | 'lock'> {
  /** Write the real repositories. Without it, this is a mock run. */
  readonly publish?: boolean;
  /** Move the source pins first. */
  readonly bump?: boolean;
  /** Land the moved pins. Needs `bump`. */
  readonly land?: boolean;
}

export interface RunOptions extends StartOptions {
  /** Do not keep the pins and base images of an earlier run of this date. */
  readonly fresh?: boolean;
  /** Go on with the run that this lock froze. */
  readonly lock?: string;
  /** Only these steps. */
  readonly only?: readonly string[];
  readonly jobs?: number;
  readonly revision?: Revision;
  readonly allowPartial?: boolean;
  readonly allowOverrides?: boolean;
  /** Move the moving and verified tags even if a later release has them. */
  readonly allowOlder?: boolean;
  /** Take a date that is more than two days in the future. */
  readonly allowFuture?: boolean;
  readonly records?: string;
  /** The report's folder. */
  readonly out?: string;
  /** GitHub's `needs` context, as JSON, for the report's gate. */
  readonly needs?: string;
  /** Open an issue if a real run fails. Default: on GitHub's schedule. */
  readonly fileIssue?: boolean;
}

export interface Promotion {
  readonly flavor: string;
  /** Absent for the verified tags. */
  readonly channel?: string;
  /** `held`: its tests or its history keep it back, which is no failure of this step. */
  readonly status: 'promoted' | 'held' | 'refused' | 'failed';
  /** It was promoted before, so no tag moved. */
  readonly unchanged?: true;
  readonly digest?: string;
  readonly reason?: string;
}

/** `unchanged` in place of `promoted`, when no tag moved. */
export function describePromotion({ status, unchanged }: Promotion): string {
  return unchanged ? 'unchanged' : status;
}

export interface RunResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly date: string;
  readonly mock: boolean;
  /** The path of the run's lock. */
  readonly lock: string;
  /** It went on with an earlier run of its date and revision, so `bump` is what that run found. */
  readonly resumed: boolean;
  readonly bump?: readonly BumpedSource[];
  readonly build?: FamilyResult<BuildStatus>;
  readonly verify?: VerifyResult;
  readonly publish?: PublishResult;
  readonly promote?: readonly Promotion[];
  /** Absent if the project has no channels. */
  readonly channels?: readonly Promotion[];
  readonly land?: Landing;
  readonly report?: { readonly ok: boolean; readonly folder: string; readonly markdown: string };
  readonly issue?: Thread;
  /** All that went wrong, a line each. */
  readonly troubles: readonly string[];
}
