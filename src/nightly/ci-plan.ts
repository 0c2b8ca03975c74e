import path from 'node:path';
import { usageError } from '../base/errors.js';
import type { FamilyResult, PlanStatus } from '../build/options.js';
import { writeWorkflows } from '../ci/github.js';
import { neededJobs } from '../ci/needed-jobs.js';
import { writeLock } from '../run/lock.js';
import type { Run } from '../run/run.js';
import type { StartOptions } from './options.js';
import { asRun, freezeRun } from './start.js';

export interface CiPlanOptions extends StartOptions {
  /** Gets `lock.json`, and `records/` for what is reused. */
  readonly out: string;
}

/** The generated workflow's first job. What cannot be planned fails later, in its own job, so that other branches go on. */
export async function planWorkflow(
  given: Run,
  options: CiPlanOptions,
): Promise<FamilyResult<PlanStatus> & { jobs: string[] }> {
  const run = asRun(given, options);
  if (run.project.staging.kind === 'layout') {
    throw usageError('staging-on-disk', 'runners cannot share the on-disk store', {
      hint: 'Set repositories.staging to a registry.',
    });
  }
  if (!(await writeWorkflows(run, { check: true })).ok) {
    const message = 'the workflows are out of date, so an image or suite may have no job: run "imgbuild ci github"';
    run.context.emit({ type: 'warning', message });
  }
  const out = path.resolve(run.cwd, options.out);
  const { lock, plan } = await freezeRun(run, options, path.join(out, 'records'));
  await writeLock(path.join(out, 'lock.json'), lock);
  return { ...plan, jobs: await neededJobs(run, plan) };
}
