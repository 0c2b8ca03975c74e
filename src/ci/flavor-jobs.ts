import { findFlavor } from '../config/project/graph.js';
import type { Flavor, Project } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import { jobId } from './job-ids.js';
import {
  buildMinutes,
  buildRunner,
  GITHUB_MINUTES,
  MAX_MATRIX_JOBS,
  refuseLargeMatrix,
  suiteCells,
  suiteMinutes,
} from './runners.js';

interface MatrixJob {
  readonly name: string;
  readonly arch: string;
  readonly runner: readonly string[];
  readonly minutes: number;
  /** The artifact with the records of a trial on this architecture. */
  readonly records: string;
}

interface TestJob extends MatrixJob {
  readonly flags: string;
  readonly optional: boolean;
}

export interface RetestJob extends Omit<TestJob, 'records'> {
  readonly flavor: string;
  readonly image: string;
}

export interface FlavorJobs {
  readonly builds: readonly MatrixJob[];
  readonly tests: readonly TestJob[];
}

/** The two matrices of the manual workflow. They are worked out when it runs, so that its file needs no job for each flavor. */
export function listFlavorJobs(project: Project, name: string): FlavorJobs {
  const flavor = findFlavor(project, name);
  const builds = flavor.arch.map((arch) => ({
    name: `trial ${arch}`,
    arch,
    runner: buildRunner(project, flavor, arch),
    minutes: buildMinutes(project, flavor, arch, 2).job ?? GITHUB_MINUTES,
    records: jobId('trial', arch),
  }));
  const tests = flavor.tests.flatMap((suite) =>
    suite.arch.flatMap((arch) =>
      listCellJobs(project, flavor, suite, arch).map((job) => ({ ...job, records: jobId('trial', arch) })),
    ),
  );
  refuseLargeMatrix(flavor.name, tests.length);
  return { builds, tests };
}

/** The matrix of the nightly workflow's `retest` job. What does not fit in it waits for the next night. */
export function listRetestJobs(
  project: Project,
  retests: readonly { flavor: Flavor; digest: string; suite: Suite; arch: string }[],
): RetestJob[] {
  const jobs = retests.flatMap(({ flavor, digest, suite, arch }) =>
    listCellJobs(project, flavor, suite, arch).map((job) => ({
      ...job,
      name: `${job.name} of ${flavor.name} again`,
      flavor: flavor.name,
      image: digest,
    })),
  );
  return [...new Map(jobs.map((job) => [`${job.name} ${job.image}`, job])).values()].slice(0, MAX_MATRIX_JOBS);
}

function listCellJobs(project: Project, flavor: Flavor, suite: Suite, arch: string): Omit<TestJob, 'records'>[] {
  return suiteCells(project, flavor, suite, arch).map(({ name: cell, shard, runner, values }) => ({
    name: `test ${suite.name} ${arch} ${cell}`.trim(),
    arch,
    runner,
    minutes: suiteMinutes(suite) ?? GITHUB_MINUTES,
    flags: joinFlags([`--suite=${suite.name}`, ...values.map((value) => `--cell=${value}`), `--shard=${shard}`]),
    optional: flavor.experimental || !suite.required,
  }));
}

/** The workflow splits this at its spaces, and has bash undo the escapes. It is never run as code. */
function joinFlags(flags: readonly string[]): string {
  const escape = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return flags.map((flag) => flag.replace(/[ \t\n\\$]/g, escape)).join(' ');
}
