import type { Digest } from '../base/names/digest.js';
import { toArch, type Arch } from '../base/names/platform.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import type { Flavor } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import type { NextRelease } from '../release/promote/next-release.js';
import { readReleaseTree } from '../release/promote/release-tree.js';
import { forFlavor, type Run } from '../run/run.js';
import { findReasonToSkip } from '../run/suite-conditions.js';

/** A suite to repeat on a release that has soaked. */
export interface Retest {
  readonly flavor: Flavor;
  readonly digest: Digest;
  readonly suite: Suite;
  readonly arch: Arch;
}

/**
 * For the release whose turn it is: the suites that are past their `maxAge`, and the required ones that have changed or
 * were added since. A suite that has failed is not among them, or a flaky one would pass in the end.
 */
export async function listRetests(given: Run, flavor: Flavor, { holds, next }: NextRelease): Promise<Retest[]> {
  const digest = (holds.find(({ reason }) => reason === 'expired')?.release ?? next)?.digest;
  if (!digest) return [];
  const run = forFlavor(given, flavor);
  const retests: Retest[] = [];
  for (const image of (await readReleaseTree(run, run.releases.open(flavor), digest)).images) {
    const [arch, verdicts] = [toArch(image.platform), await verdictsOn(run.staging, image)];
    for (const suite of flavor.tests.filter((each) => each.arch.includes(arch))) {
      const { cells } = judgeSuiteStatus(suite, await run.suiteDefinitions.hash(suite), verdicts, run.lock?.run);
      const isDue =
        cells.every(({ status }) => status !== 'failed') &&
        cells.some(({ status }) => status === 'expired' || (suite.required && status !== 'passed'));
      if (isDue && (await findReasonToSkip(run, flavor, suite)) === undefined)
        retests.push({ flavor, digest, suite, arch });
    }
  }
  return retests;
}
