import { describeError, ImgbuildError } from '../base/errors.js';
import { Problems } from '../base/problems.js';
import { askEachStaging } from '../catalog/staging.js';
import { explainChange } from './fingerprint/inputs.js';
import { readLastBuild, type PastBuild } from '../catalog/staged-images.js';
import { assess, findStored, type Assessment, type Settled } from './fingerprint-build.js';
import { ingredientsOf, otherImages, type Ingredients } from './build-spec.js';
import { prerequisiteOf, type Job } from './jobs.js';
import type { PlanStatus } from './options.js';
import type { Run } from './build-context.js';

export interface Planned {
  readonly job: Job;
  readonly status: PlanStatus;
  readonly reason: string;
  /** Known unless what it stands on has yet to be built. */
  readonly assessment?: Assessment;
  readonly lastBuild?: PastBuild;
}

export interface Plan {
  /** In the order of the run's jobs. */
  readonly jobs: readonly Planned[];
  /** The jobs that have their result. */
  readonly settled: Map<Job, Settled>;
}

/** Decides what to build and what to reuse. It reads staging and the base images' manifests, and nothing else. */
export async function makePlan(run: Run): Promise<Plan> {
  const problems = new Problems();
  const gathered = run.jobs.map((job) => [job, ingredientsOf(job, run)] as const);
  // A mistake stops everything. An upstream that is down costs only the jobs that need it.
  await Promise.allSettled(gathered.map(([, ingredients]) => problems.settle(ingredients)));
  problems.throwIfAny();

  const settled = new Map<Job, Settled>();
  const planned = new Map<Job, Promise<Planned>>();
  for (const [job, ingredients] of gathered) {
    const prerequisite = prerequisiteOf(job);
    planned.set(job, planJob(job, ingredients, prerequisite && planned.get(prerequisite), settled, run));
  }
  return { jobs: await Promise.all(planned.values()), settled };
}

async function planJob(
  job: Job,
  gathering: Promise<Ingredients>,
  prerequisite: Promise<Planned> | undefined,
  settled: Plan['settled'],
  run: Run,
): Promise<Planned> {
  const below = await prerequisite;
  if (below?.status === 'failed' || below?.status === 'blocked') {
    return { job, status: 'blocked', reason: blockedBy(below.job, below) };
  }
  try {
    const ingredients = await gathering;
    const isForced = run.force && job.named;
    const assessment = below?.status === 'build' ? undefined : await assess(job, ingredients, settled, run);
    const stored = assessment && !isForced ? await findStored(assessment, run) : undefined;
    if (assessment && stored) {
      settled.set(job, { assessment, stored });
      return { job, assessment, status: 'reuse', reason: 'unchanged' };
    }
    // Its other images are resolved now all the same: a mistake shows early, and a lock needs their digests.
    if (!assessment) await otherImages(job, ingredients.reach(), run);
    const lastBuild = (await askEachStaging(run, (store) => readLastBuild(store, job.product))).at(-1);
    return {
      job,
      assessment,
      lastBuild,
      status: 'build',
      reason: whyBuilt(job, assessment, lastBuild, run),
    };
  } catch (error) {
    run.context.signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    return { job, status: 'failed', reason: describeError(error) };
  }
}

export function whyBuilt(
  job: Job,
  assessment: Assessment | undefined,
  lastBuild: PastBuild | undefined,
  { force }: Run,
): string {
  if (force && job.named) return 'forced';
  if (!lastBuild) return 'first build';
  if (!assessment) return job.mealkit ? 'mealkit rebuilt' : 'parent rebuilt';
  return explainChange(lastBuild.inputs, assessment.inputs) || 'missing from staging';
}

export function blockedBy(prerequisite: Job, { status, reason }: { status: string; reason: string }): string {
  return status === 'blocked' ? reason : `${prerequisite.name} failed`;
}
