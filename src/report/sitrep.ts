import type { Digest } from '../base/names/digest.js';
import type { Stage } from '../base/names/image.js';
import type { Arch } from '../base/names/platform.js';
import type { Verdict } from '../catalog/verdicts/verdict.js';
import type { WorkStatus } from '../run/status.js';
import type { FlavorStatus } from './status/status.js';

export const SITREP_VERSION = 1;

export type Status = Exclude<WorkStatus, 'refused'>;

const WORST_FIRST: readonly Status[] = ['failed', 'cancelled', 'pending', 'blocked', 'passed', 'skipped'];

export interface BuildReport {
  readonly arch: Arch;
  readonly status: Status;
  /** The stage that the status is about. */
  readonly stage: Stage;
  /** Where a good image came from. */
  readonly origin?: 'built' | 'reused' | 'published';
  readonly reason?: string;
  readonly date?: string;
  readonly ref?: string;
  /** The platform manifest's, which is what verdicts are about. */
  readonly digest?: Digest;
  readonly size?: number;
  /** Of all its stages. */
  readonly seconds?: number;
  /** The end of a failed build's log, if this machine has it. */
  readonly output?: string;
}

export interface FailingCase {
  readonly cell: string;
  readonly name: string;
  readonly message?: string;
}

export interface SuiteReport {
  readonly suite: string;
  readonly arch: Arch;
  readonly status: Status;
  readonly required: boolean;
  readonly reasons: readonly string[];
  readonly counts: Verdict['counts'];
  /** The first ones. `counts` has them all. */
  readonly failing: readonly FailingCase[];
  readonly flaky: boolean;
  readonly seconds?: number;
  /** The end of the log of the first cell that failed. */
  readonly output?: string;
  /** The commands that look into a failure. */
  readonly commands?: readonly string[];
}

export interface TagReport {
  readonly stage: Stage;
  readonly repository: string;
  readonly tag: string;
  readonly kind: 'fixed' | 'moving' | 'verified';
  /** Absent when the tag does not exist. */
  readonly digest?: Digest;
  readonly archs: readonly Arch[];
  /** The newest fixed tag with the same digest, among those that the trends cover. */
  readonly release?: string;
}

export interface MetricValue {
  readonly cell: string;
  readonly case: string;
  readonly name: string;
  /** Of a list, the last one. */
  readonly value: number;
}

export interface ReleasedSuiteReport {
  readonly suite: string;
  readonly status: 'passed' | 'failed';
  readonly seconds: number;
  readonly metrics: readonly MetricValue[];
}

export interface ReleasedImageReport {
  readonly arch: Arch;
  readonly size: number;
  readonly buildSeconds?: number;
  readonly suites: readonly ReleasedSuiteReport[];
}

/** What one fixed tag holds. */
export interface ReleaseReport {
  readonly tag: string;
  readonly date?: string;
  readonly digest: Digest;
  readonly images: readonly ReleasedImageReport[];
}

export interface FlavorReport {
  readonly name: string;
  /** The name of its file, if that is another. */
  readonly group?: string;
  readonly parent?: string;
  /** The flavors in its named contexts, if it has any. */
  readonly siblings?: readonly string[];
  readonly experimental: boolean;
  /** The worst of its builds and required suites, or `blocked` if those are fine and it has `parentFailures`. */
  readonly status: Status;
  /** The required suites that failed on the images that it stands on. */
  readonly parentFailures?: readonly string[];
  /** The inputs that have moved since the reported images were built. */
  readonly stale?: readonly string[];
  /** What `imgbuild status` says. */
  readonly releases?: FlavorStatus;
  readonly builds: readonly BuildReport[];
  readonly suites: readonly SuiteReport[];
  readonly tags: readonly TagReport[];
  /** Oldest first. */
  readonly nights: readonly ReleaseReport[];
}

/** A job of GitHub's `needs` context. */
export interface JobReport {
  readonly name: string;
  readonly status: Status;
}

/** The content of `sitrep.json`. Every other file of a report is drawn from it. */
export interface Sitrep {
  readonly version: typeof SITREP_VERSION;
  readonly ok: boolean;
  readonly date: string;
  /** `tags`: there were no records, so it is about what the moving tags point at. */
  readonly source: 'records' | 'tags';
  readonly mock: boolean;
  readonly runUrl?: string;
  /** Why the gate fails. */
  readonly problems: readonly string[];
  /** Those of the problems that are not about an image, a suite or a job: a failed bump, say. */
  readonly otherProblems: readonly string[];
  /** What could not be read. */
  readonly warnings: readonly string[];
  readonly jobs: readonly JobReport[];
  readonly flavors: readonly FlavorReport[];
}

export function pickWorst(statuses: readonly Status[]): Status {
  return WORST_FIRST.find((status) => statuses.includes(status)) ?? 'skipped';
}
