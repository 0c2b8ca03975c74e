import type { Verdict } from '../catalog/verdicts/verdict.js';
import type { Conditions } from '../run/suite-conditions.js';

export interface VerifyOptions extends Conditions {
  readonly flavor: string;
  /** A reference, or a tag or digest in the flavor's final repository. Default: the recorded builds. */
  readonly image?: string;
  /** Default: `.imgbuild/records`. */
  readonly records?: string;
  /** Take only the records of this lock's run. */
  readonly lock?: string;
  /** A suite that is named runs whatever its `when` says. */
  readonly suites?: readonly string[];
  readonly arch?: readonly string[];
  /** `KEY=value`: only the cells that have these. */
  readonly cell?: readonly string[];
  /** `2` or `2/4`. */
  readonly shard?: string;
  /** Globs of results that were made elsewhere, for one cell. Nothing is run. */
  readonly results?: readonly string[];
  /** Run although a pass stands. */
  readonly force?: boolean;
  /** Take a standing failure as the result, too. */
  readonly reuseFailures?: boolean;
  /** Cells at once, for each of containers, host commands and Slurm. Default: 1, or 256 on Slurm. */
  readonly jobs?: number;
}

export interface CellResult {
  readonly flavor: string;
  readonly suite: string;
  readonly cell: string;
  readonly arch: string;
  /** `error`: it could not be run, and no verdict was stored. */
  readonly status: 'passed' | 'failed' | 'skipped' | 'error';
  readonly required: boolean;
  /** The verdict was there already. */
  readonly reused?: boolean;
  readonly flaky?: boolean;
  readonly reason?: string;
  readonly counts?: Verdict['counts'];
  readonly seconds?: number;
  /** `repository@digest` of the platform manifest, and of the verdict. */
  readonly image?: string;
  readonly verdict?: string;
  readonly log?: string;
}

export interface VerifyResult {
  /** False when a required suite failed or could not be run. */
  readonly ok: boolean;
  readonly results: readonly CellResult[];
}
