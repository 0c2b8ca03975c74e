import type { FamilyResult, ImageResult, PlanStatus } from '../build/options.js';
import { findFlavor } from '../config/project/graph.js';
import { readBuiltImage } from '../run/builds.js';
import type { Run } from '../run/run.js';
import { findReasonToSkip } from '../run/suite-conditions.js';
import { readRunSuite } from '../run/suites.js';
import { buildJobId, testJobId } from './job-ids.js';

/** The workflow's jobs that have work to do. The others never take a runner. */
export async function neededJobs(run: Run, { images, artifacts }: FamilyResult<PlanStatus>): Promise<string[]> {
  // A final's job exports the flavor's artifacts too.
  const builds = [...images, ...artifacts.map((artifact) => ({ ...artifact, stage: 'final' as const }))].filter(
    ({ status, unread }) => status !== 'reuse' || unread !== undefined,
  );
  const tests = await Promise.all(
    images.filter(({ stage }) => stage === 'final').map((image) => neededTests(run, image)),
  );
  return [...new Set(builds.map(buildJobId)), ...tests.flat()];
}

async function neededTests(run: Run, { flavor: name, arch, ref }: ImageResult<PlanStatus>): Promise<string[]> {
  const flavor = findFlavor(run.project, name);
  const suites = flavor.tests.filter((suite) => suite.arch.includes(arch));
  const image = ref !== undefined && suites.length > 0 ? await readBuiltImage(run, { ref, arch }) : undefined;
  const build = { status: 'passed', digest: image?.manifest.descriptor.digest } as const;
  const needed: string[] = [];
  for (const suite of suites) {
    const { status } = await readRunSuite(run, flavor, suite, build);
    if (status !== 'passed' && (await findReasonToSkip(run, flavor, suite)) === undefined)
      needed.push(testJobId(name, suite.name, arch));
  }
  return needed;
}
