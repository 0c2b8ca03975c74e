import { parseReference, tagOrDigest } from '../base/names/reference.js';
import { findFlavor } from '../config/project/graph.js';
import type { Workspace } from '../run/workspace.js';
import { requireManifest } from '../oci/content.js';
import { findImage } from '../oci/image.js';
import { hashSuiteDefinition } from '../catalog/verdicts/definition.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import type { FamilyResult, ImageResult, PlanStatus } from '../build/options.js';
import { reasonToSkip } from '../verify/selection.js';
import { buildJobId, testJobId } from './job-ids.js';

/** The workflow's jobs that have work to do. The others never take a runner. */
export async function neededJobs(
  workspace: Workspace,
  { images, artifacts }: FamilyResult<PlanStatus>,
): Promise<string[]> {
  // A final's job exports the flavor's artifacts too.
  const builds = [...images, ...artifacts.map((artifact) => ({ ...artifact, stage: 'final' as const }))].filter(
    ({ status }) => status !== 'reuse',
  );
  const tests = await Promise.all(
    images.filter(({ stage }) => stage === 'final').map((image) => neededTests(workspace, image)),
  );
  return [...new Set(builds.map(buildJobId)), ...tests.flat()];
}

async function neededTests(workspace: Workspace, { flavor, arch, ref }: ImageResult<PlanStatus>): Promise<string[]> {
  const { project, stores } = workspace;
  const suites = findFlavor(project, flavor).tests.filter((suite) => suite.arch.includes(arch));
  const reference = ref !== undefined && suites.length > 0 ? parseReference(ref) : undefined;
  const store = reference && stores.open(reference.repository);
  const image = store && (await findImage(store, await requireManifest(store, tagOrDigest(reference)), arch));
  const verdicts = image ? await verdictsOn(workspace, image) : [];
  const needed: string[] = [];
  for (const suite of suites) {
    const hasPassed = judgeSuiteStatus(suite, await hashSuiteDefinition(suite, project), verdicts).passed;
    if (!hasPassed && (await reasonToSkip(suite, workspace, { flavor })) === undefined)
      needed.push(testJobId(flavor, suite.name, arch));
  }
  return needed;
}
