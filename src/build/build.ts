import path from 'node:path';
import { stateFolder } from '../config/project/state-folder.js';
import { writeLock } from '../run/lock.js';
import { expectWrites, type Run } from '../run/run.js';
import { openBuildContext, type BuildContext } from './build-context.js';
import { Execution } from './execution.js';
import { createLock } from './freeze.js';
import { loadOutcomes } from './load.js';
import type { BuildOptions, BuildStatus, FamilyResult, PlanOptions, PlanStatus } from './options.js';
import { makePlan, type Plan } from './plan.js';
import { Recorder } from './recorder.js';
import { familyResult } from './results.js';
import { buildSettings, parseJobs } from './settings.js';

/** Builds what a plan says, and reports each image to `onImage` as it is settled. */
export type StartBuild = (onImage?: BuildOptions['onImage']) => Promise<FamilyResult<BuildStatus>>;

export async function buildFamily(given: Run, options: BuildOptions): Promise<FamilyResult<BuildStatus>> {
  parseJobs(options.jobs);
  const run = await openBuildContext(given, options);
  expectWrites(run);
  const start = await prepareBuild(run, await makePlan(run), options);
  return start(options.onImage);
}

/** Checks all that the plan needs from this machine. Nothing is written until the result is called. */
export async function prepareBuild(
  run: BuildContext,
  plan: Plan,
  options: Pick<BuildOptions, 'jobs' | 'failFast' | 'load'>,
): Promise<StartBuild> {
  parseJobs(options.jobs);
  const settings = await buildSettings(jobsWith(plan, 'build'), run);
  return async (onImage) => {
    await stateFolder(run.project, 'logs');
    if (!(await protectReused(run, plan))) {
      run.registries.forget();
      return (await prepareBuild(run, await makePlan(run), options))(onImage);
    }
    const recorder = await startRecording(run, plan);
    const outcomes = await new Execution({ run, plan, settings, recorder, options: { ...options, onImage } }).finish();
    return familyResult(run.date, options.load ? await loadOutcomes(run, outcomes) : outcomes);
  };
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

/** Records what the plan reuses, so that no runner has to start for that. */
export async function recordPlan(run: BuildContext, plan: Plan): Promise<void> {
  const recorder = await startRecording(run, plan);
  const reused = plan.jobs.filter(({ status }) => status === 'reuse');
  await Promise.all(
    reused.map(({ job, reason }) => recorder.record({ job, reason, status: 'reused', ...plan.settled.get(job) })),
  );
}

export function toPlanResult({ date }: BuildContext, { jobs, settled }: Plan): FamilyResult<PlanStatus> {
  return familyResult(
    date,
    jobs.map((planned) => ({ ...planned, stored: settled.get(planned.job)?.stored })),
  );
}

/** Keeps prune away until the command ends. False if one has already deleted something that the plan reuses. */
async function protectReused(run: BuildContext, plan: Plan): Promise<boolean> {
  if (jobsWith(plan, 'build').length === 0 || !(await run.leases.hold(run.staging, 'build'))) return true;
  const reused = [...plan.settled.values()].map(({ stored: { store, root } }) => store.resolve(root.descriptor.digest));
  return (await Promise.all(reused)).every(Boolean);
}

async function startRecording(run: BuildContext, plan: Plan): Promise<Recorder> {
  const recorder = await Recorder.open(run);
  await recorder.markPending([...jobsWith(plan, 'build', 'failed', 'blocked'), ...recorder.listReplaced(plan.settled)]);
  return recorder;
}

function jobsWith({ jobs }: Plan, ...statuses: PlanStatus[]): BuildContext['jobs'] {
  return jobs.filter(({ status }) => statuses.includes(status)).map(({ job }) => job);
}
