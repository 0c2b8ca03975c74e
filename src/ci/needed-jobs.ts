import { parseReference, tagOrDigest } from '../base/names/reference.js';
import type { FamilyResult, ImageResult, PlanStatus } from '../build/options.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import { findFlavor } from '../config/project/graph.js';
import { requireManifest } from '../oci/content.js';
import { findImage } from '../oci/image.js';
import type { Run } from '../run/run.js';
import { reasonToSkip } from '../verify/selection.js';
import { buildJobId, testJobId } from './job-ids.js';

/** The workflow's jobs that have work to do. The others never take a runner. */
export async function neededJobs(run: Run, { images, artifacts }: FamilyResult<PlanStatus>): Promise<string[]> {
  // A final's job exports the flavor's artifacts too.
  const builds = [...images, ...artifacts.map((artifact) => ({ ...artifact, stage: 'final' as const }))].filter(
    ({ status }) => status !== 'reuse',
  );
  const tests = await Promise.all(
    images.filter(({ stage }) => stage === 'final').map((image) => neededTests(run, image)),
  );
  return [...new Set(builds.map(buildJobId)), ...tests.flat()];
}

async function neededTests(run: Run, { flavor, arch, ref }: ImageResult<PlanStatus>): Promise<string[]> {
  const { project, registries } = run;
  const suites = findFlavor(project, flavor).tests.filter((suite) => suite.arch.includes(arch));
  const reference = ref !== undefined && suites.length > 0 ? parseReference(ref) : undefined;
  const store = reference && registries.open(reference.repository);
  const image = store && (await findImage(store, await requireManifest(store, tagOrDigest(reference)), arch));
  const verdicts = image ? await verdictsOn(run.staging, image) : [];
  const needed: string[] = [];
  for (const suite of suites) {
    const hasPassed = judgeSuiteStatus(suite, await run.suiteDefinitions.hash(suite), verdicts).passed;
    if (!hasPassed && (await reasonToSkip(suite, run, { flavor })) === undefined)
      needed.push(testJobId(flavor, suite.name, arch));
  }
  return needed;
}
