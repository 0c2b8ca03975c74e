import { attempt } from '../base/attempt.js';
import { allFinished } from '../base/collections.js';
import { Problems } from '../base/problems.js';
import type { StartBuild } from '../build/build.js';
import type { ImageResult } from '../build/options.js';
import { findFlavor, stopsOnMistake } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { RunBuilds } from '../run/builds.js';
import type { Run } from '../run/run.js';
import { readBaselineFiles } from '../verify/baseline.js';
import type { CellResult, VerifyOptions } from '../verify/options.js';
import { listErrors, toVerifyResult } from '../verify/outcome.js';
import { SuiteRunner } from '../verify/runner.js';
import { verifyFlavor } from '../verify/verify.js';
import type { RunResult } from './options.js';

/** A mistake in a suite must show now, and not after hours of building. */
export async function checkSuites(run: Run, named: readonly Flavor[]): Promise<void> {
  const problems = new Problems();
  for (const suite of named.filter((flavor) => stopsOnMistake(flavor, named)).flatMap(({ tests }) => tests)) {
    await problems.settle(run.suiteDefinitions.hash(suite).then(() => readBaselineFiles(suite, run.project.root)));
  }
  problems.throwIfAny();
}

/**
 * Each final image is tested as soon as it is there, by its digest, within its executor's limit. With nothing to build,
 * the recorded images are tested. Without `tested`, nothing is.
 */
export async function buildAndTest(
  run: Run,
  startBuild: StartBuild | undefined,
  tested: { readonly flavors: readonly Flavor[]; readonly arch?: readonly string[] } | undefined,
): Promise<Pick<RunResult, 'build' | 'verify'>> {
  const flavors = new Set(tested?.flavors.filter(({ tests }) => tests.length > 0));
  const runner = new SuiteRunner(run);
  const tests: Promise<readonly CellResult[]>[] = [];
  const test = (subject: VerifyOptions): void => {
    const result = verifyOrReport(run, subject, runner);
    result.catch(() => undefined);
    tests.push(result);
  };
  const onImage = ({ flavor, stage, arch, ref }: ImageResult<string>): void => {
    if (stage === 'final' && ref && flavors.has(findFlavor(run.project, flavor)))
      test({ flavor, arch: [arch], image: ref });
  };
  if (!startBuild && flavors.size > 0) {
    const builds = await RunBuilds.read(run);
    for (const flavor of flavors)
      if (flavor.arch.some((arch) => builds.find(flavor, 'final', arch).isWanted))
        test({ flavor: flavor.name, arch: tested?.arch });
  }
  const building = startBuild?.(onImage);
  // Nothing may still be running when a failure is reported.
  await Promise.allSettled([building]);
  await Promise.allSettled(tests);
  const build = await building;
  const results = (await allFinished(tests)).flat();
  return { build, verify: tested && toVerifyResult(run.project, results) };
}

/** An image that cannot be tested must not keep the others from being published, or the run from its report. */
function verifyOrReport(run: Run, options: VerifyOptions, runner: SuiteRunner): Promise<readonly CellResult[]> {
  return attempt(
    run.context.signal,
    async () => (await verifyFlavor(run, options, runner)).results,
    (reason) => listErrors(run, options, reason),
  );
}
