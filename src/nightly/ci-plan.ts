import path from 'node:path';
import { attempt } from '../base/attempt.js';
import { usageError } from '../base/errors.js';
import { recordPlan, toPlanResult } from '../build/build.js';
import { refuseExposures } from '../build/exposures.js';
import type { FamilyResult, PlanStatus } from '../build/options.js';
import { listRetestJobs, type RetestJob } from '../ci/flavor-jobs.js';
import { areWorkflowsCurrent } from '../ci/github.js';
import { neededJobs } from '../ci/needed-jobs.js';
import { selectFlavors } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { findNextRelease } from '../release/promote/next-release.js';
import { writeLock } from '../run/lock.js';
import { underLock, type Run } from '../run/run.js';
import { checkSuites } from './build-and-test.js';
import type { StartOptions } from './options.js';
import { listRetests, type Retest } from './retests.js';
import { asRun, planRun } from './start.js';

export interface CiPlanOptions extends StartOptions {
  /** Gets `lock.json`, and `records/` for what is reused. */
  readonly out: string;
}

/** The generated workflow's first job. What cannot be planned fails later, in its own job, so that other branches go on. */
export async function planWorkflow(
  given: Run,
  options: CiPlanOptions,
): Promise<FamilyResult<PlanStatus> & { jobs: string[]; retests?: RetestJob[] }> {
  const run = asRun(given, options);
  if (run.project.staging.kind === 'layout') {
    throw usageError('staging-on-disk', 'runners cannot share the on-disk store', {
      hint: 'Set repositories.staging to a registry.',
    });
  }
  if (!(await areWorkflowsCurrent(run))) {
    const message = 'the workflows are out of date, so an image or suite may have no job: run "imgbuild ci github"';
    run.context.emit({ type: 'warning', message });
  }
  const out = path.resolve(run.cwd, options.out);
  const { lock, context, plan } = await planRun({ ...run, recordsFolder: path.join(out, 'records') }, options);
  await refuseExposures(context);
  await checkSuites(context, selectFlavors(run.project, options.flavors));
  await recordPlan(context, plan);
  await writeLock(path.join(out, 'lock.json'), lock);
  const result = toPlanResult(context, plan);
  const retests =
    run.project.channels.size > 0
      ? await planRetests(underLock(run, lock), selectFlavors(run.project, options.flavors))
      : undefined;
  return { ...result, jobs: await neededJobs(run, result), retests };
}

/** A channel that cannot be read must not stop the builds. The job that promotes reports it. */
async function planRetests(run: Run, flavors: readonly Flavor[]): Promise<RetestJob[]> {
  const retests: Retest[] = [];
  for (const channel of run.project.channels.keys()) {
    for (const flavor of flavors) {
      await attempt(
        run.context.signal,
        async () => {
          const next = await findNextRelease(run, flavor, channel, { testSoaking: false });
          retests.push(...(await listRetests(run, flavor, next)));
        },
        (reason) => run.context.emit({ type: 'warning', message: `${flavor.name} in ${channel}: ${reason}` }),
      );
    }
  }
  return listRetestJobs(run.project, retests);
}
