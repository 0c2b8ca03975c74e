import path from 'node:path';
import { unique } from '../../base/collections.js';
import { stateFolder, statePath, type Workspace } from '../../model/project/workspace.js';
import { lockPin, writeLock } from '../../state/records/lock.js';
import { Execution } from './execution.js';
import { loadOutcomes } from './load.js';
import type { BuildOptions, BuildStatus, FamilyResult, PlanOptions, PlanStatus } from './options.js';
import { makePlan } from './plan.js';
import { Recorder } from './recorder.js';
import { familyResult } from './results.js';
import { startRun, type Run } from './run.js';
import { buildSettings, parseJobs } from './settings.js';

export async function buildFamily(workspace: Workspace, options: BuildOptions): Promise<FamilyResult<BuildStatus>> {
  parseJobs(options.jobs);
  const run = await startRun(workspace, options);
  const plan = await makePlan(run);
  const withStatus = (...statuses: PlanStatus[]): Run['jobs'] =>
    plan.jobs.filter(({ status }) => statuses.includes(status)).map(({ job }) => job);
  const settings = await buildSettings(withStatus('build'), run);

  await stateFolder(run.project, 'logs');
  const folder =
    options.records === undefined ? statePath(run.project, 'records') : path.resolve(run.cwd, options.records);
  const recorder = new Recorder(run, folder);
  await recorder.markPending(withStatus('build', 'failed', 'blocked'));
  const outcomes = await new Execution({ run, plan, settings, recorder, options }).finish();
  return familyResult(run.date, options.load ? await loadOutcomes(run, outcomes) : outcomes);
}

/** With `out`, also freezes the run in a lock, unless something could not be resolved. */
export async function planFamily(
  workspace: Workspace,
  options: PlanOptions & { readonly out?: string },
): Promise<FamilyResult<PlanStatus>> {
  const run = await startRun(workspace, options);
  const { jobs, settled } = await makePlan(run);
  const result = familyResult(
    run.date,
    jobs.map((planned) => ({ ...planned, stored: settled.get(planned.job)?.stored })),
  );
  if (options.out !== undefined && result.ok) await freeze(run, path.resolve(run.cwd, options.out));
  else if (options.out !== undefined) run.warn(`${options.out} was not written, because the plan is incomplete`);
  return result;
}

async function freeze(run: Run, file: string): Promise<void> {
  const pins = await Promise.all(unique(run.jobs.flatMap(({ flavor }) => flavor.sources)).map(run.pinOf));
  const { date, time, mock, cudaImage, baseImages } = run;
  await writeLock(file, {
    ...{ run: run.run, date, time, mock, cudaImage, baseImages },
    pins: Object.fromEntries(pins.map(({ pin, overrides }) => [pin.name, lockPin(pin, overrides)])),
    images: Object.fromEntries(run.images.digests),
    wanted: run.jobs.filter(({ stage }) => stage).map(({ name }) => name),
  });
}
