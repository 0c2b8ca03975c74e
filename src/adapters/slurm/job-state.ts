import { formatSeconds } from '../../base/text.js';

/** What Slurm says about a job. */
export interface JobState {
  readonly state: string;
  readonly reason?: string;
  /** With several, the reason is about only one of them. */
  readonly partitions?: string;
  /** `status:signal`. */
  readonly exitCode: string;
  readonly runSeconds: number;
}

/** All that is known about a job at one moment. */
export interface JobReport {
  /** Absent when Slurm has forgotten the job. */
  readonly slurm?: JobState;
  /** What the batch script wrote, if it reached its end. */
  readonly scriptExitCode?: number;
  readonly startedTasks: number;
  /** A task whose command ended by itself, and badly. */
  readonly failedTask?: { readonly rank: number; readonly exitCode: number };
}

export type JobOutcome =
  | { readonly kind: 'waiting' | 'running'; readonly message: string }
  | { readonly kind: 'passed' }
  /** `failed` is the test's result. `lost` says nothing about the image. */
  | { readonly kind: 'failed' | 'lost'; readonly message: string };

export interface JobLimits {
  readonly timeout?: number;
  readonly queueTimeout: number;
}

const WAITING = /^(PENDING|CONFIGURING|REQUEUED|REQUEUE_\w+|RESV_DEL_HOLD|SPECIAL_EXIT)$/;
const LOST: Readonly<Record<string, string>> = {
  CANCELLED: 'was cancelled',
  NODE_FAIL: 'lost a node',
  BOOT_FAIL: 'got a node that did not start',
  PREEMPTED: 'was pre-empted',
  DEADLINE: 'missed its deadline',
  REVOKED: 'was moved to another cluster',
};
/** Reasons that other jobs' ending does not remove. */
const NEVER_STARTS =
  /^(Partition(Config|NodeLimit|TimeLimit)|BadConstraints|DependencyNeverSatisfied|Invalid(Account|QOS)|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+)$/;

export function hasEnded({ slurm }: JobReport): boolean {
  return !slurm || slurm.state in LOST || /^(COMPLETED|FAILED|TIMEOUT|OUT_OF_MEMORY)$/.test(slurm.state);
}

/** The state comes first: a job that was cancelled shows the exit code 0:0. */
export function judgeJob(report: JobReport, limits: JobLimits, waitedSeconds: number): JobOutcome {
  const { slurm, scriptExitCode } = report;
  if (!slurm) {
    if (scriptExitCode === undefined)
      return { kind: 'lost', message: 'did not reach its end, and Slurm no longer knows why' };
    return scriptExitCode === 0 ? judgeGoodExit(report) : judgeBadExit(report, String(scriptExitCode));
  }
  const { state, reason, exitCode, runSeconds } = slurm;
  const lost = LOST[state];
  if (lost) return { kind: 'lost', message: `${lost} (${state})` };
  if (WAITING.test(state)) {
    const why = reason ? `${state}, ${reason}` : state;
    if (NEVER_STARTS.test(reason ?? '') && !slurm.partitions?.includes(','))
      return { kind: 'lost', message: `can never start (${why})` };
    if (waitedSeconds < limits.queueTimeout) return { kind: 'waiting', message: `waits in the queue (${why})` };
    return { kind: 'lost', message: `was still in the queue after ${formatSeconds(limits.queueTimeout)} (${why})` };
  }
  if (state === 'OUT_OF_MEMORY') return judgeLimit(report, 'ran out of memory (OUT_OF_MEMORY)');
  // COMPLETING hides the state that the job ended in.
  const isOverdue = limits.timeout !== undefined && runSeconds > limits.timeout && state !== 'COMPLETING';
  if (isOverdue || state === 'TIMEOUT') {
    const seconds = Math.min(limits.timeout ?? runSeconds, runSeconds);
    return judgeLimit(report, `timed out after ${formatSeconds(seconds)}`);
  }
  if (!hasEnded(report)) return { kind: 'running', message: `is ${state.toLowerCase()}` };
  return state === 'COMPLETED' && exitCode === '0:0' ? judgeGoodExit(report) : judgeBadExit(report, exitCode);
}

/** Slurm ends the other tasks with SIGTERM, and one of them may still record that. */
export function findFailedTask(tasks: readonly NonNullable<JobReport['failedTask']>[]): JobReport['failedTask'] {
  const failed = tasks.filter(({ exitCode }) => exitCode !== 0);
  return failed.find(({ exitCode }) => exitCode !== 128 + 15) ?? failed[0];
}

/** A slow or large pull says nothing about the image. */
function judgeLimit({ startedTasks }: JobReport, message: string): JobOutcome {
  if (startedTasks > 0) return { kind: 'failed', message };
  return { kind: 'lost', message: `${message}, before any task had started` };
}

/** Where the tasks' records are not seen, neither are their results, and a command without results would pass. */
function judgeGoodExit(report: JobReport): JobOutcome {
  if (report.failedTask) return judgeBadExit(report, '0');
  if (report.startedTasks > 0) return { kind: 'passed' };
  return { kind: 'lost', message: 'completed, but nothing that its tasks wrote is in slurm.dir' };
}

function judgeBadExit({ failedTask, startedTasks }: JobReport, exitCode: string): JobOutcome {
  if (failedTask) return { kind: 'failed', message: `exit code ${failedTask.exitCode} in task ${failedTask.rank}` };
  const message = startedTasks === 0 ? 'could not start the image' : 'ended although no task had failed';
  return { kind: 'lost', message: `${message} (exit code ${exitCode})` };
}

/** A line of `scontrol -o show job`. The fields that users can fill come after these. */
export function parseScontrol(line: string): JobState | undefined {
  const field = (name: string): string | undefined => new RegExp(` ${name}=(\\S+)`).exec(line)?.[1];
  const [state, reason] = [field('JobState'), field('Reason')];
  if (!state) return undefined;
  return {
    state,
    reason: reason === 'None' ? undefined : reason,
    partitions: field('Partition'),
    exitCode: field('ExitCode') ?? '',
    runSeconds: parseElapsed(field('RunTime') ?? ''),
  };
}

/** A line of `sacct -P -o State,ExitCode,Elapsed`. */
export function parseSacct(line: string): JobState | undefined {
  const [, state, exitCode = '', elapsed = ''] = /^([A-Z_]+)[^|]*\|(\d+:\d+)\|(.*)$/.exec(line) ?? [];
  return state ? { state, exitCode, runSeconds: parseElapsed(elapsed) } : undefined;
}

function parseElapsed(text: string): number {
  const [, days = 0, hours = 0, minutes = 0, seconds = 0] = /^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$/.exec(text) ?? [];
  return ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
}
