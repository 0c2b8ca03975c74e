import { allFinished } from '../base/collections.js';
import { describeError, ImgbuildError, usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { describeNoSuites } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { RunBuilds } from '../run/builds.js';
import { whereBuilt } from '../run/last-build.js';
import type { Run } from '../run/run.js';
import {
  orError,
  refuseFlagsForOne,
  requireDate,
  selectSeveral,
  throwSharedMistake,
  type SeveralFlavors,
} from '../run/several.js';
import type { CellResult, VerifyOptions, VerifyResult } from './options.js';
import { listErrors, toVerifyResult } from './outcome.js';
import { SuiteRunner } from './runner.js';
import { verifyFlavor } from './verify.js';

export type VerifySeveralOptions = Omit<VerifyOptions, 'flavor'> & SeveralFlavors;

export interface VerifySeveralResult extends VerifyResult {
  /** The flavors that had nothing to test. */
  readonly skipped: readonly { readonly flavor: string; readonly reason: string }[];
}

/** The flavors share each executor's limit. One that cannot be tested gets errors for its suites, and the others go on. */
export async function verifySeveral(run: Run, options: VerifySeveralOptions): Promise<VerifySeveralResult> {
  const { project, context } = run;
  const selected = selectSeveral(project, options);
  refuseFlagsForOne({ '--results': options.results, '--cell': options.cell, '--shard': options.shard });
  requireDate('--image', options.image);
  refuseUnknownSuites(
    selected.map(({ flavor }) => flavor),
    options.suites ?? [],
  );

  const builds = await RunBuilds.read(run);
  const skipped: VerifySeveralResult['skipped'][number][] = [];
  const tested: VerifyOptions[] = [];
  for (const { flavor, isNamed } of selected) {
    const suites = options.suites?.filter((name) => flavor.tests.some((suite) => isSameName(suite.name, name)));
    const isBuilt = flavor.arch.some((arch) => builds.find(flavor, 'final', arch).isWanted);
    const skip = (reason: string): unknown => skipped.push({ flavor: flavor.name, reason });
    if (flavor.tests.length === 0) skip(describeNoSuites(flavor).message);
    else if (options.suites?.length && !suites?.length) skip(`${flavor.name} has none of those suites`);
    else if (options.image === undefined && !isBuilt && !isNamed) skip(`there is no recorded build of ${flavor.name}`);
    else tested.push({ ...options, flavor: flavor.name, suites });
  }
  if (tested.length === 0) {
    throw usageError(
      'nothing-to-verify',
      `there is nothing to verify: ${skipped.map(({ reason }) => reason).join('; ')}`,
      {
        hint: 'Build a flavor that has suites, or give a date to --image.',
      },
    );
  }

  const runner = new SuiteRunner(run, options.jobs);
  const outcomes = await allFinished(
    tested.map((own) => orError(context.signal, async () => verifyFlavor(await whereBuilt(run, own), own, runner))),
  );
  throwSharedMistake(outcomes);
  const results = tested.flatMap((own, index): readonly CellResult[] => {
    const outcome = outcomes[index];
    return outcome instanceof ImgbuildError ? listErrors(run, own, describeError(outcome)) : (outcome?.results ?? []);
  });
  return { ...toVerifyResult(project, results), skipped };
}

function refuseUnknownSuites(flavors: readonly Flavor[], names: readonly string[]): void {
  const known = [...new Set(flavors.flatMap(({ tests }) => tests.map(({ name }) => name)))];
  const unknown = names.find((name) => !known.some((each) => isSameName(each, name)));
  if (unknown !== undefined)
    throw usageError('unknown-suite', `none of these flavors has a suite "${unknown}" that is on`, {
      hint: suggest(unknown, known),
    });
}

function isSameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}
