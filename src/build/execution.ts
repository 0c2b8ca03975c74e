import { setMaxListeners } from 'node:events';
import path from 'node:path';
import { allFinished } from '../base/collections.js';
import { describeError, failure, ImgbuildError } from '../base/errors.js';
import { count, formatSeconds } from '../base/text.js';
import { claimFingerprint, StagingTag } from '../catalog/staged-images.js';
import { statePath } from '../config/project/state-folder.js';
import { buildLogName } from '../run/log-files.js';
import type { BuildContext } from './build-context.js';
import { resolveBuildSpec } from './build-spec.js';
import { BuildError, Builders, classifyFailure } from './builders.js';
import { holdsOldSecret } from './exposures.js';
import { completeValues } from './facts.js';
import { findStored, fingerprintBuild, readStored, type FingerprintedBuild } from './fingerprint-build.js';
import { storeInputs } from './fingerprint/stored-inputs.js';
import { listPrerequisites, type Job } from './jobs.js';
import type { BuildOptions, BuildStatus } from './options.js';
import { blockedBy, whyBuilt, type Plan, type Planned } from './plan.js';
import { PriorityQueue } from './queue.js';
import type { Recorder } from './recorder.js';
import { toJobResult, type JobOutcome } from './results.js';
import { parseJobs, type BuildSettings } from './settings.js';
import { Snapshots } from './snapshot/snapshots.js';

export type BuildOutcome = JobOutcome<BuildStatus>;

export interface ExecutionParts {
  readonly run: BuildContext;
  readonly plan: Plan;
  readonly settings: BuildSettings;
  readonly recorder: Recorder;
  readonly options: BuildOptions;
}

/** Carries out a plan. Each job starts as soon as what it stands on is ready and its builder has room. */
export class Execution {
  readonly #parts: ExecutionParts;
  readonly #snapshots: Snapshots;
  readonly #builders: Builders;
  readonly #queues = new Map<string | undefined, PriorityQueue>();
  readonly #stopping = new AbortController();
  readonly #signal: AbortSignal;
  /** The images to build. Artifacts, and what the plan reuses, are not counted. */
  readonly #images: ReadonlySet<Job>;
  #finishedImages = 0;

  constructor(parts: ExecutionParts) {
    this.#parts = parts;
    this.#snapshots = new Snapshots(parts.run);
    this.#builders = new Builders(parts.run, parts.settings, this.#snapshots);
    this.#signal = AbortSignal.any([parts.run.context.signal, this.#stopping.signal]);
    setMaxListeners(0, this.#signal);
    this.#images = new Set(
      parts.plan.jobs.filter(({ job, status }) => status === 'build' && job.stage).map(({ job }) => job),
    );
  }

  finish(): Promise<BuildOutcome[]> {
    const toBuild = this.#parts.plan.jobs.filter(({ status }) => status === 'build');
    return this.#snapshots.keepDuring(toBuild, () => this.#settleAll().finally(() => this.#builders.close()));
  }

  #settleAll(): Promise<BuildOutcome[]> {
    const { jobs } = this.#parts.plan;
    if (this.#images.size > 0)
      this.#parts.run.context.emit({ type: 'image-count', finished: 0, total: this.#images.size });
    const urgency = chainLengths(jobs);
    const outcomes = new Map<Job, Promise<BuildOutcome>>();
    for (const planned of jobs) {
      const prerequisites = listPrerequisites(planned.job).flatMap((job) => outcomes.get(job) ?? []);
      outcomes.set(planned.job, this.#settle(planned, prerequisites, urgency.get(planned.job) ?? 0));
    }
    return allFinished([...outcomes.values()]);
  }

  async #settle(
    planned: Planned,
    prerequisites: readonly Promise<BuildOutcome>[],
    urgency: number,
  ): Promise<BuildOutcome> {
    const { job, status, reason } = planned;
    const { plan, settings, options } = this.#parts;
    if (status === 'reuse')
      return this.#reportImage({ job, status: 'reused', reason: 'unchanged', ...plan.settled.get(job) });
    if (status !== 'build') return this.#report({ job, status, reason });
    const below = (await Promise.all(prerequisites)).find(({ stored }) => !stored);
    if (below) return this.#report({ job, status: 'blocked', reason: blockedBy(below.job, below) });
    const mistake = settings.mistakes.get(job.flavor);
    if (mistake !== undefined) return this.#report({ job, status: 'failed', reason: mistake });

    const builder = settings.builders.get(job.arch);
    const queue = this.#queues.get(builder) ?? new PriorityQueue(parseJobs(options.jobs));
    this.#queues.set(builder, queue);
    return queue.run(urgency, () => this.#make(planned));
  }

  async #make(planned: Planned): Promise<BuildOutcome> {
    const { run, plan } = this.#parts;
    const { job, lastBuild } = planned;
    const progress: { fingerprinted?: FingerprintedBuild; log?: string } = {};
    const startedAt = performance.now();
    const seconds = (): number => Math.round(performance.now() - startedAt) / 1000;
    try {
      this.#signal.throwIfAborted();
      const fingerprinted = (progress.fingerprinted =
        planned.fingerprinted ?? (await fingerprintBuild(job, await resolveBuildSpec(job, run), plan.settled, run)));
      // Another runner may have built it since the plan was made.
      const found = run.force && job.named ? undefined : await findStored(fingerprinted, run);
      if (found)
        return await this.#reportImage({ job, status: 'reused', reason: 'unchanged', fingerprinted, stored: found });

      const reason = whyBuilt(job, fingerprinted, lastBuild, run);
      run.context.emit({ type: 'task-start', task: job.name, message: reason });
      progress.log = statePath(run.project, 'logs', buildLogName(job.product, run.mock));
      const stored = await this.#buildAndKeep(fingerprinted, progress.log, seconds);
      return await this.#reportImage({ job, status: 'built', reason, stored, seconds: seconds(), ...progress });
    } catch (error) {
      run.context.signal.throwIfAborted();
      if (this.#signal.aborted)
        return this.#report({ job, status: 'blocked', reason: 'stopped by --fail-fast', ...progress });
      if (!(error instanceof ImgbuildError)) throw error;
      const details = error instanceof BuildError ? error.details : [];
      return this.#report(
        {
          job,
          status: 'failed',
          reason: describeError(error),
          failureKind: classifyFailure(error),
          seconds: seconds(),
          ...progress,
        },
        details,
      );
    }
  }

  async #buildAndKeep(
    fingerprinted: FingerprintedBuild,
    log: string,
    seconds: () => number,
  ): Promise<BuildOutcome['stored']> {
    const { run } = this.#parts;
    const { job, fingerprint, inputs } = fingerprinted;
    const store = run.staging.own;
    const built = await this.#builders.build(fingerprinted, log, this.#signal);
    const tag = StagingTag.built(job.product, fingerprint);
    const rival = run.force && job.named ? undefined : await readStored(store, tag, fingerprinted);
    const [digest] = await Promise.all([
      rival && !holdsOldSecret(rival, fingerprinted, run)
        ? rival.root.descriptor.digest
        : claimFingerprint(store, tag, built),
      storeInputs(
        store,
        job.product,
        { inputs, seconds: seconds() },
        run.date,
        fingerprinted.spec.pins.flatMap(({ patches }) => patches),
      ),
    ]);
    const stored = await readStored(store, digest, fingerprinted);
    if (stored) return stored;
    throw failure('build-failed', `the builder did not leave a ${job.arch} image with imgbuild's labels in staging`);
  }

  /** Gives the words that end the job's line. */
  #countFinished(job: Job): string {
    if (!this.#images.has(job)) return '';
    const [finished, total] = [++this.#finishedImages, this.#images.size];
    this.#parts.run.context.emit({ type: 'image-count', finished, total });
    return ` (${finished} of ${count(total, 'image')})`;
  }

  /** An image whose facts cannot be read fails, but stays in staging, and its children go on. */
  async #reportImage(outcome: BuildOutcome): Promise<BuildOutcome> {
    const { fingerprinted, stored } = outcome;
    try {
      if (fingerprinted) await completeValues(fingerprinted, stored?.image, this.#parts.run);
    } catch (error) {
      this.#parts.run.context.signal.throwIfAborted();
      if (!(error instanceof ImgbuildError)) throw error;
      return this.#report({ ...outcome, status: 'failed', reason: describeError(error), log: undefined });
    }
    return this.#report(outcome);
  }

  async #report(outcome: BuildOutcome, details: readonly string[] = []): Promise<BuildOutcome> {
    const { run, plan, recorder, options } = this.#parts;
    const { job, status, reason, fingerprinted, stored, seconds, log } = outcome;
    if (fingerprinted && stored) plan.settled.set(job, { fingerprinted, stored });
    if (status === 'failed' && options.failFast && !job.flavor.experimental) this.#stopping.abort();
    await recorder.record(outcome);
    const tally = this.#countFinished(job);
    run.context.emit({
      type: 'task-end',
      task: job.name,
      outcome: status === 'built' ? 'done' : status === 'failed' ? 'failed' : 'skipped',
      message:
        status === 'built'
          ? `built in ${formatSeconds(seconds ?? 0)}${tally}`
          : status === 'reused'
            ? status
            : `${status}: ${reason}`,
      reason: status === 'blocked' ? reason : undefined,
      details: status === 'failed' && log ? [...details, `log: ${path.relative(process.cwd(), log)}`] : undefined,
    });
    const result = toJobResult(outcome);
    if ('stage' in result) options.onImage?.(result);
    return outcome;
  }
}

/** How long each job and its slowest line of descendants should take, going by their last builds. */
function chainLengths(jobs: readonly Planned[]): Map<Job, number> {
  const known = jobs.flatMap(({ lastBuild }) => lastBuild?.seconds ?? []);
  const usual = known.length > 0 ? known.reduce((sum, seconds) => sum + seconds) / known.length : 1;
  const lengths = new Map<Job, number>();
  for (const { job, lastBuild } of jobs.filter(({ status }) => status === 'build').reverse()) {
    const length = (lengths.get(job) ?? 0) + (lastBuild?.seconds ?? usual);
    lengths.set(job, length);
    for (const prerequisite of listPrerequisites(job))
      lengths.set(prerequisite, Math.max(lengths.get(prerequisite) ?? 0, length));
  }
  return lengths;
}
