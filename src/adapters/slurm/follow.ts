import { ImgbuildError } from '../../base/errors.js';
import { pause } from '../../oci/pause.js';
import { hasEnded, judgeJob, type JobLimits, type JobOutcome } from './job-state.js';
import type { Job } from './job.js';

/** A short job is noticed at once, and a long one does not burden the controller. */
const PAUSE_MS = { least: 250, most: 15_000, shareOfAge: 0.1 };
/** About five minutes, which is enough for a controller or a login node to restart. */
const POLL_TRIES = 25;

export interface JobListener {
  onLog(bytes: Buffer): void;
  onState(message: string): void;
}

export interface JobEnd {
  readonly outcome: JobOutcome;
  /** The job is still there, and its tasks may be writing. */
  readonly isCutShort: boolean;
}

/** Follows a job until its outcome is known. The caller cancels one that has not ended by then. */
export async function followJob(
  job: Pick<Job, 'poll'>,
  id: string,
  limits: JobLimits,
  signal: AbortSignal,
  listener: JobListener,
): Promise<JobEnd> {
  const startedAt = performance.now();
  let shown = '';
  const show = (message: string): void => {
    if (message !== shown) listener.onState((shown = message));
  };
  for (;;) {
    const { report, log, hasMoreLog } = await persist(
      () => job.poll(id, signal),
      POLL_TRIES,
      signal,
      (error) => show(`is out of reach for now: ${error.message}`),
    );
    listener.onLog(log);
    const age = performance.now() - startedAt;
    const outcome = judgeJob(report, limits, age / 1000);
    if (outcome.kind === 'waiting' || outcome.kind === 'running') show(outcome.message);
    else if (!hasEnded(report) || !hasMoreLog) return { outcome, isCutShort: !hasEnded(report) };
    if (!hasMoreLog) await pause(Math.min(PAUSE_MS.least + age * PAUSE_MS.shareOfAge, PAUSE_MS.most), signal);
  }
}

/** A connection that drops once must not cost hours of a cluster's time. */
export async function persist<T>(
  work: () => Promise<T>,
  tries: number,
  signal: AbortSignal,
  onFault?: (error: Error) => void,
): Promise<T> {
  for (let done = 1; ; done++) {
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      if (done >= tries || !(error instanceof ImgbuildError) || error.code !== 'slurm-failed') throw error;
      onFault?.(error);
      await pause(Math.min(PAUSE_MS.least * 2 ** done, PAUSE_MS.most), signal);
    }
  }
}
