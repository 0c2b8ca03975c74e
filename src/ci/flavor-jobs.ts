import { findFlavor } from '../config/project/graph.js';
import type { Project } from '../config/project/project.js';
import { jobId } from './job-ids.js';
import { buildMinutes, buildRunner, GITHUB_MINUTES, refuseLargeMatrix, suiteCells, suiteMinutes } from './runners.js';

interface MatrixJob {
  readonly name: string;
  readonly arch: string;
  readonly runner: readonly string[];
  readonly minutes: number;
  /** The artifact with the records of a trial on this architecture. */
  readonly records: string;
}

export interface FlavorJobs {
  readonly builds: readonly MatrixJob[];
  readonly tests: readonly (MatrixJob & { readonly flags: string; readonly optional: boolean })[];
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
      suiteCells(project, flavor, suite, arch).map(({ name: cell, shard, runner, values }) => ({
        name: `test ${suite.name} ${arch} ${cell}`.trim(),
        arch,
        runner,
        minutes: suiteMinutes(suite) ?? GITHUB_MINUTES,
        records: jobId('trial', arch),
        flags: joinFlags([`--suite=${suite.name}`, ...values.map((value) => `--cell=${value}`), `--shard=${shard}`]),
        optional: flavor.experimental || !suite.required,
      })),
    ),
  );
  refuseLargeMatrix(flavor.name, tests.length);
  return { builds, tests };
}

/** The workflow splits this at its spaces, and has bash undo the escapes. It is never run as code. */
function joinFlags(flags: readonly string[]): string {
  const escape = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return flags.map((flag) => flag.replace(/[ \t\n\\$]/g, escape)).join(' ');
}
