import picomatch from 'picomatch';
import { changedPaths } from '../adapters/git/changes.js';
import { readWorkflowRun } from '../adapters/github/workflow-run.js';
import { usageError } from '../base/errors.js';
import type { Flavor } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import type { Run } from './run.js';

/** What a suite's `when` is compared with, in place of the CI run's own event and base commit. */
export interface Conditions {
  /** For `when.events`. Default: the CI run's event. */
  readonly event?: string;
  /** For `when.paths`. Default: the base of the pull request or push. */
  readonly changedSince?: string;
}

/** Why `when` keeps the suite from running. If the changed paths cannot be known, it runs. */
export async function findReasonToSkip(
  run: Run,
  flavor: Flavor,
  suite: Suite,
  { event, changedSince }: Conditions = {},
): Promise<string | undefined> {
  const { project, context } = run;
  const { when } = suite;
  if (!when || (event === undefined && changedSince === undefined && isExpected(run, flavor, suite))) return undefined;
  if (!runsOn(suite, event ?? context.ci.event)) return `runs on ${when.events?.join(', ') ?? ''} only`;
  const base = changedSince ?? (await readWorkflowRun(context))?.baseSha;
  if (!when.paths || base === undefined) return undefined;
  const changed = await changedPaths(project.root, base, context);
  if (!changed && changedSince !== undefined)
    throw usageError('invalid-option', `git does not know the commit "${base}"`);
  // As in GitHub's filters, the last pattern that matches decides, and "!" excludes.
  const matchers = when.paths.map((pattern) => ({
    includes: !pattern.startsWith('!'),
    matches: picomatch(pattern.replace(/^!/, '').replace(/\/$/, '/**'), { dot: true }),
  }));
  const isTouched = changed?.some((file) => matchers.findLast(({ matches }) => matches(file))?.includes) ?? true;
  return isTouched ? undefined : 'none of its paths changed';
}

/** The suites with a `when` that this run must run, for its lock: later jobs may lack the git history to tell. */
export async function listDueSuites(run: Run, flavors: readonly Flavor[]): Promise<string[]> {
  const due: string[] = [];
  for (const flavor of flavors) {
    for (const suite of flavor.tests.filter(({ when }) => when))
      if ((await findReasonToSkip(run, flavor, suite)) === undefined) due.push(nameSuite(flavor, suite));
  }
  return due;
}

/** Whether the suite is known to be due, with no look at git. */
export function isExpected({ lock, context }: Run, flavor: Flavor, suite: Suite): boolean {
  if (lock?.dueSuites?.includes(nameSuite(flavor, suite))) return true;
  return !suite.when?.paths && runsOn(suite, context.ci.event);
}

function runsOn({ when }: Suite, event: string): boolean {
  return when?.events?.some((each) => each.toLowerCase() === event) ?? true;
}

function nameSuite(flavor: Flavor, suite: Suite): string {
  return `${flavor.name} ${suite.name}`;
}
