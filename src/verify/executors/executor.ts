import type { Environment } from '../../base/events.js';
import { failure } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { Arch } from '../../base/names/platform.js';
import { formatReference } from '../../base/names/reference.js';
import type { Redact } from '../../base/redact.js';
import { formatSeconds } from '../../base/text.js';
import { withTimeout } from '../../base/timeout.js';
import type { Flavor } from '../../config/project/project.js';
import type { Cell, Suite } from '../../config/project/suite.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Ending } from '../judge.js';

/** One cell of a suite on one image. */
export interface TestRun {
  readonly name: string;
  readonly flavor: Flavor;
  readonly suite: Suite;
  readonly cell: Cell;
  readonly arch: Arch;
  readonly image: PlatformImage;
  /** The stored failures that a pass would clear. */
  readonly supersedes: readonly Digest[];
}

export interface Output {
  /** An empty folder, for the result files. */
  readonly results: string;
  readonly onLine: (line: string) => void;
  readonly redact: Redact;
}

/** A place where suites' commands run. */
export interface Executor {
  /** How many cells it runs at once, unless the user says. */
  readonly defaultJobs: number;
  /** Does ahead of time what is no part of a suite's time. */
  prepare?(testRun: TestRun): Promise<void>;
  /** Runs the command once, within the suite's time-out. Throws if what went wrong says nothing about the image. */
  execute(testRun: TestRun, output: Output): Promise<Ending>;
}

export function formatImageRef({ store, manifest }: Pick<PlatformImage, 'store' | 'manifest'>): string {
  return formatReference({ repository: store.repository, digest: manifest.descriptor.digest });
}

/** For a command that starts at once and gives an exit code. */
export async function runWithinTimeout(
  { timeout }: Suite,
  signal: AbortSignal,
  command: (signal: AbortSignal) => Promise<number>,
): Promise<Ending> {
  const timedOut = failure('suite-timeout', `timed out after ${formatSeconds(timeout ?? 0)}`);
  try {
    const exitCode = await withTimeout(timeout, timedOut, signal, command);
    return { fault: exitCode === 0 ? undefined : `exit code ${exitCode}` };
  } catch (error) {
    if (error !== timedOut) throw error;
    return { fault: timedOut.message };
  }
}

/** What a command gets, wherever it runs. `results` is the results folder as the command sees it. */
export function buildVariables(testRun: TestRun, results: string, env: Environment): Record<string, string> {
  const { flavor, suite, cell, arch, image } = testRun;
  const passed = (suite.passEnv ?? []).flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]] as const]));
  return {
    ...Object.fromEntries(passed),
    ...suite.env,
    ...cell.matrix,
    IMGBUILD_IMAGE: formatImageRef(image),
    IMGBUILD_RESULTS: results,
    IMGBUILD_FLAVOR: flavor.name,
    IMGBUILD_ARCH: arch,
    IMGBUILD_SUITE: suite.name,
    IMGBUILD_CASES: suite.cases?.join(' ') ?? '',
    IMGBUILD_SHARD: String(cell.shard),
    IMGBUILD_SHARDS: String(suite.shards),
  };
}
