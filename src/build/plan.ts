import { describeError, ImgbuildError } from '../base/errors.js';
import { Problems } from '../base/problems.js';
import type { BuildContext } from './build-context.js';
import { otherImages, resolveBaseImage, resolveBuildSpec, type BuildSpec } from './build-spec.js';
import { warnOfExposures } from './exposures.js';
import { listUnreadValues } from './facts.js';
import { findStored, fingerprintBuild, type FingerprintedBuild, type Settled } from './fingerprint-build.js';
import { explainChange } from './fingerprint/inputs.js';
import { readLastBuild, type PastBuild } from './fingerprint/stored-inputs.js';
import { listPrerequisites, type Job } from './jobs.js';
import type { PlanStatus } from './options.js';

export interface Planned {
  readonly job: Job;
  readonly status: PlanStatus;
  readonly reason: string;
  /** Known unless what it stands on has yet to be built. */
  readonly fingerprinted?: FingerprintedBuild;
  readonly lastBuild?: PastBuild;
  readonly unread?: readonly string[];
}

export interface Plan {
  /** In the order of the run's jobs. */
  readonly jobs: readonly Planned[];
  /** The jobs that have their result. */
  readonly settled: Map<Job, Settled>;
}

/** Decides what to build and what to reuse. It reads staging and the base images' manifests, and nothing else. */
export async function makePlan(run: BuildContext): Promise<Plan> {
  const problems = new Problems();
  const gathered = run.jobs.map((job) => [job, resolveBuildSpec(job, run)] as const);
  // A mistake stops everything. An upstream that is down costs only the jobs that need it.
  await Promise.allSettled(
    gathered.map(([job, spec]) => (run.stopsOnMistake(job.flavor) ? problems.settle(spec) : spec)),
  );
  problems.throwIfAny();

  const settled = new Map<Job, Settled>();
  const planned = new Map<Job, Promise<Planned>>();
  for (const [job, spec] of gathered) {
    const prerequisites = listPrerequisites(job).flatMap((other) => planned.get(other) ?? []);
    planned.set(job, planJob(job, spec, prerequisites, settled, run));
  }
  return { jobs: await Promise.all(planned.values()), settled };
}

async function planJob(
  job: Job,
  gathering: Promise<BuildSpec>,
  prerequisites: readonly Promise<Planned>[],
  settled: Plan['settled'],
  run: BuildContext,
): Promise<Planned> {
  const below = await Promise.all(prerequisites);
  const broken = below.find(({ status }) => status === 'failed' || status === 'blocked');
  if (broken) return { job, status: 'blocked', reason: blockedBy(broken.job, broken) };
  const awaited = below.filter(({ status }) => status === 'build').map((planned) => planned.job);
  try {
    const spec = await gathering;
    warnOfExposures(job, spec, run);
    const isForced = run.force && job.named;
    const fingerprinted = awaited.length > 0 ? undefined : await fingerprintBuild(job, spec, settled, run);
    const stored = fingerprinted && !isForced ? await findStored(fingerprinted, run) : undefined;
    if (fingerprinted && stored) {
      settled.set(job, { fingerprinted, stored });
      const unread = await listUnreadValues(fingerprinted, stored.image, run);
      if (unread.length === 0) return { job, fingerprinted, status: 'reuse', reason: 'unchanged' };
      return {
        job,
        fingerprinted,
        unread,
        status: 'reuse',
        reason: `unchanged, but ${unread.join(', ')} must be read`,
      };
    }
    // Its outside images are resolved now all the same: a mistake shows early, and a lock needs their digests.
    if (!fingerprinted) {
      await resolveBaseImage(job, spec, run);
      await otherImages(job, spec, spec.dependencies(), run);
    }
    const lastBuild = (await run.staging.askEach((store) => readLastBuild(store, job.product))).at(-1);
    return {
      job,
      fingerprinted,
      lastBuild,
      status: 'build',
      reason: whyBuilt(job, fingerprinted, lastBuild, run, awaited),
    };
  } catch (error) {
    run.context.signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    return { job, status: 'failed', reason: describeError(error) };
  }
}

export function whyBuilt(
  job: Job,
  fingerprinted: FingerprintedBuild | undefined,
  lastBuild: PastBuild | undefined,
  { force, holdingSecrets }: BuildContext,
  awaited: readonly Job[] = [],
): string {
  if (force && job.named) return 'forced';
  if (fingerprinted && holdingSecrets.has(fingerprinted.fingerprint)) return 'the earlier image holds a credential';
  if (!lastBuild) return 'first build';
  const role = (other: Job): string =>
    other === job.mealkit ? 'mealkit' : other === job.parent ? 'parent' : `sibling ${other.flavor.name}`;
  if (!fingerprinted) return awaited.map((other) => `${role(other)} rebuilt`).join(', ');
  return explainChange(lastBuild.inputs, fingerprinted.inputs) || 'missing from staging';
}

export function blockedBy(prerequisite: Job, { status, reason }: { status: string; reason: string }): string {
  return status === 'blocked' ? reason : `${prerequisite.name} failed`;
}
