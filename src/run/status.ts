/**
 * How one piece of a run's work went. `pending`: its build was planned, and has not finished. `cancelled`: it was
 * due, and left no result. `blocked`: what it needs failed. `skipped`: it was not due. `refused`: a guard said no.
 */
export type WorkStatus = 'passed' | 'skipped' | 'failed' | 'pending' | 'cancelled' | 'blocked' | 'refused';

interface Outcome {
  readonly status: WorkStatus;
  readonly reason?: string;
  /** It concerns only experimental flavors. */
  readonly experimental?: boolean;
}

interface FlavorOutcome extends Outcome {
  readonly flavor: string;
}

export interface BuildWork extends FlavorOutcome {
  readonly kind: 'build';
  /** `mealkit`, `final` or `artifact-NAME`. */
  readonly stage: string;
  readonly arch: string;
}

export interface SuiteWork extends FlavorOutcome {
  readonly kind: 'suite';
  readonly suite: string;
  readonly arch: string;
  readonly cell?: string;
  readonly required: boolean;
}

export interface ReleaseWork extends FlavorOutcome {
  readonly kind: 'publish' | 'promote';
  readonly stage?: string;
}

/** `bump` names a source, `job` a CI job, and `step` a step that stopped with an error. */
export interface NamedWork extends Outcome {
  readonly kind: 'bump' | 'land' | 'job' | 'step';
  readonly name: string;
}

/** One piece of a run's work, and how it went. */
export type Work = BuildWork | SuiteWork | ReleaseWork | NamedWork;

export interface RunStatus {
  /** `failed` outranks `refused`. */
  readonly outcome: 'done' | 'refused' | 'failed';
  /** The work that counts against the run. */
  readonly problems: readonly Work[];
}

/**
 * Says whether a run passed. Exit codes, the report, landing and the failure issue all ask here.
 * Where several lists hold a problem with the same build or suite, the first list's account is kept.
 */
export function judgeRun(...lists: readonly (readonly Work[])[]): RunStatus {
  const known = new Set<string>();
  const problems = lists.flatMap((list) => {
    const found = list.filter((work) => countsAgainstRun(work) && !known.has(identify(work)));
    for (const work of found) known.add(identify(work));
    return found;
  });
  if (problems.length === 0) return { outcome: 'done', problems };
  return { outcome: problems.every(({ status }) => status === 'refused') ? 'refused' : 'failed', problems };
}

export function wentWrong({ status }: Pick<Outcome, 'status'>): boolean {
  return status !== 'passed' && status !== 'skipped';
}

function countsAgainstRun(work: Work): boolean {
  if (!wentWrong(work) || work.experimental) return false;
  // A suite that had no image to test is left to its build.
  return work.kind !== 'suite' || (work.required && work.status !== 'blocked');
}

function identify(work: Work): string {
  return `${work.kind} ${nameWork(work)}`;
}

function nameWork(work: Work): string {
  switch (work.kind) {
    case 'build':
      return `${work.flavor} ${work.stage} ${work.arch}`;
    case 'suite':
      return `${work.flavor} ${work.suite} ${work.arch}`;
    case 'publish':
    case 'promote':
      return `${work.flavor} ${work.stage ?? ''}`.trim();
    case 'job':
      return `job ${work.name}`;
    default:
      return work.name;
  }
}

const FAULTS = {
  publish: 'was not published',
  promote: 'was not promoted',
  bump: 'could not be bumped',
  land: 'did not land',
};

/** What happened, to follow the work's name: `failed`, `was blocked`. */
export function describeStatus({ kind, status }: Work): string {
  if (kind === 'publish' || kind === 'promote' || kind === 'bump' || kind === 'land') return FAULTS[kind];
  return status === 'failed' ? status : `${status === 'pending' ? 'is' : 'was'} ${status}`;
}

/** `jax unit amd64 failed [X64=1]: 2 tests failed`. */
export function describeWork(work: Work): string {
  if (work.status === 'cancelled' && work.kind === 'build') return `${nameWork(work)} was never built`;
  if (work.status === 'cancelled' && work.kind === 'suite') return `${nameWork(work)} was not run`;
  const cell = work.kind === 'suite' && work.cell ? ` [${work.cell}]` : '';
  return `${nameWork(work)} ${describeStatus(work)}${cell}${work.reason ? `: ${work.reason}` : ''}`;
}
