import { usageError } from '../base/errors.js';
import { forClosestArch } from '../base/names/platform.js';
import type { Runner } from '../config/project/ci-keys.js';
import type { Flavor, Project } from '../config/project/project.js';
import { queueSeconds } from '../config/project/slurm-keys.js';
import type { Suite } from '../config/project/suite.js';

const DEFAULT_RUNNER = 'ubuntu-24.04';
/** What GitHub's own machines run without emulation. Not all of them have the instructions of `amd64/v4`. */
const HOSTED_RUNNERS: Readonly<Record<string, string>> = {
  amd64: DEFAULT_RUNNER,
  'amd64/v2': DEFAULT_RUNNER,
  'amd64/v3': DEFAULT_RUNNER,
  '386': DEFAULT_RUNNER,
  arm64: 'ubuntu-24.04-arm',
};
export const MAX_MATRIX_JOBS = 256;
/** The default for every job, and the most that a hosted runner allows. */
export const GITHUB_MINUTES = 360;
/** A job's token lasts no longer. */
const OWN_RUNNER_MINUTES = 24 * 60;
const UPLOAD_MINUTES = 15;

export interface Cell {
  readonly name: string;
  readonly shard: number;
  readonly runner: readonly string[];
  /** `KEY=value`, for `verify --cell`. */
  readonly values: readonly string[];
}

/** For the jobs that neither build nor test. */
export function defaultRunner({ ci }: Project): string[] {
  return ci.runners?.default ?? [DEFAULT_RUNNER];
}

/** `own` is a flavor's, a suite's or the forks' runner. Else it is the project's for the architecture. */
export function runnerFor({ ci }: Project, flavor: Flavor, arch: string, own: Runner | undefined): string[] {
  const forArch = (runner: Runner | Record<string, string[] | undefined> | undefined): string[] | undefined =>
    Array.isArray(runner) ? runner : runner && forClosestArch(runner, arch);
  const labels = forArch(own) ?? forArch({ ...ci.runners, fork: undefined }) ?? HOSTED_RUNNERS[arch];
  if (labels !== undefined) return [labels].flat();
  throw usageError('no-runner', `${flavor.name} has no runner for ${arch}`, {
    hint: `Name one in ci.runners.${arch}. If it is another kind of machine, have ci.setup install QEMU on it.`,
    location: flavor.locate('arch'),
  });
}

export function buildRunner(project: Project, flavor: Flavor, arch: string): string[] {
  return runnerFor(project, flavor, arch, flavor.runner);
}

export function compilesOnHostedRunner(project: Project, flavor: Flavor, arch: string): boolean {
  const isHosted = (label: string): boolean => /^ubuntu-(latest|\d+\.\d+)(-arm)?$/i.test(label);
  return flavor.slowUnderEmulation !== false && buildRunner(project, flavor, arch).every(isHosted);
}

/** The time-outs of a job that builds this many images, and of the step that does so. */
export function buildMinutes(
  project: Project,
  flavor: Flavor,
  arch: string,
  images: number,
): { job?: number; step?: number } {
  const own = minutesFor(flavor.timeout && images * flavor.timeout);
  if (!compilesOnHostedRunner(project, flavor, arch))
    return { job: own ?? (flavor.slowUnderEmulation === false ? undefined : OWN_RUNNER_MINUTES) };
  // GitHub cancels a job that runs out of time, so the step ends first, while its records can still be uploaded.
  const job = Math.min(own ?? GITHUB_MINUTES, GITHUB_MINUTES);
  return { job, step: job - UPLOAD_MINUTES };
}

export function suiteMinutes({ timeout, slurm, retries = 0 }: Suite): number | undefined {
  return minutesFor(timeout && (timeout + (slurm ? queueSeconds(slurm) : 0)) * (1 + retries));
}

export function suiteCells(project: Project, flavor: Flavor, suite: Suite, arch: string): Cell[] {
  refuseLargeMatrix(`the suite ${suite.name}`, suite.cells.length, suite);
  const labels = runnerFor(project, flavor, arch, suite.runner);
  const keys = Object.keys(suite.cells[0]?.matrix ?? {});
  return suite.cells.map(({ name, matrix, shard }) => ({
    name,
    shard,
    runner: labels.map((label) => label.replace(/\{\{\s*(\w+)\s*\}\}/g, (whole, key: string) => matrix[key] ?? whole)),
    values: keys.map((key) => `${key}=${matrix[key] ?? ''}`),
  }));
}

export function refuseLargeMatrix(owner: string, cells: number, suite?: Suite): void {
  if (cells <= MAX_MATRIX_JOBS) return;
  throw usageError('too-many-cells', `${owner} has ${cells} cells, and GitHub runs at most ${MAX_MATRIX_JOBS}`, {
    location: suite?.location,
  });
}

/** With an hour to spare for pulling, so that imgbuild's own time-out comes first. */
function minutesFor(seconds: number | undefined): number | undefined {
  return seconds && Math.ceil(seconds / 60) + 60;
}
