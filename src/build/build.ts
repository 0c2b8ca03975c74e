import path from 'node:path';
import { stateFolder } from '../config/project/state-folder.js';
import { writeLock, type Lock } from '../run/lock.js';
import type { Run } from '../run/run.js';
import { openBuildContext, type BuildContext, type RunStart } from './build-context.js';
import { Execution } from './execution.js';
import { createLock } from './freeze.js';
import { loadOutcomes } from './load.js';
import type { BuildOptions, BuildStatus, FamilyResult, PlanOptions, PlanStatus } from './options.js';
import { makePlan, type Plan } from './plan.js';
import { Recorder } from './recorder.js';
import { familyResult } from './results.js';
import { buildSettings, parseJobs } from './settings.js';

export async function buildFamily(given: Run, options: BuildOptions): Promise<FamilyResult<BuildStatus>> {
  parseJobs(options.jobs);
  const run = await openBuildContext(given, options);
  const plan = await makePlan(run);
  const settings = await buildSettings(jobsWith(plan, 'build'), run);

  await stateFolder(run.project, 'logs');
  const recorder = new Recorder(run);
  await recorder.markPending(jobsWith(plan, 'build', 'failed', 'blocked'));
  const outcomes = await new Execution({ run, plan, settings, recorder, options }).finish();
  return familyResult(run.date, options.load ? await loadOutcomes(run, outcomes) : outcomes);
}

/** With `out`, also freezes the run in a lock, unless something could not be resolved. */
export async function planFamily(
  given: Run,
  options: PlanOptions & { readonly out?: string },
): Promise<FamilyResult<PlanStatus>> {
  const run = await openBuildContext(given, options);
  const result = toPlanResult(run, await makePlan(run));
  if (options.out !== undefined && result.ok)
    await writeLock(path.resolve(run.cwd, options.out), await createLock(run));
  else if (options.out !== undefined) run.warn(`${options.out} was not written, because the plan is incomplete`);
  return result;
}

/** Plans and freezes a run. With `records`, also records what is reused, so that no runner has to start for that. */
export async function freezeFamily(
  given: Run,
  options: PlanOptions & RunStart,
  records?: string,
): Promise<{ lock: Lock; plan: FamilyResult<PlanStatus> }> {
  const run = await openBuildContext(given, options);
  const plan = await makePlan(run);
  if (records !== undefined) {
    const recorder = new Recorder({ ...run, recordsFolder: records });
    await recorder.markPending(jobsWith(plan, 'build', 'failed', 'blocked'));
    const reused = plan.jobs.filter(({ status }) => status === 'reuse');
    await Promise.all(
      reused.map(({ job, reason }) => recorder.record({ job, reason, status: 'reused', ...plan.settled.get(job) })),
    );
  }
  return { lock: await createLock(run), plan: toPlanResult(run, plan) };
}

function jobsWith({ jobs }: Plan, ...statuses: PlanStatus[]): BuildContext['jobs'] {
  return jobs.filter(({ status }) => statuses.includes(status)).map(({ job }) => job);
}

function toPlanResult({ date }: BuildContext, { jobs, settled }: Plan): FamilyResult<PlanStatus> {
  return familyResult(
    date,
    jobs.map((planned) => ({ ...planned, stored: settled.get(planned.job)?.stored })),
  );
}
