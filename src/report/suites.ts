import { count } from '../base/text.js';
import { readVerdicts, type StoredVerdict } from '../catalog/verdicts/store.js';
import { judgeSuiteStatus, type SuiteStatus } from '../catalog/verdicts/suite-status.js';
import { countCases } from '../catalog/verdicts/verdict.js';
import type { Suite } from '../config/project/suite.js';
import type { Run } from '../run/run.js';
import { attempt } from './attempt.js';
import { isProblem, type BuildReport, type Status, type SuiteReport } from './sitrep.js';

const MOST_FAILING = 50;
const MOST_REASONS = 20;

export interface JudgedSuite {
  readonly report: SuiteReport;
  /** The ones that decide, one a cell. */
  readonly verdicts: readonly StoredVerdict[];
}

/** A lock says that the run was meant to be whole, so under one, a suite that did not run was cancelled. */
export async function judgeSuite(run: Run, suite: Suite, build: BuildReport, isLocked: boolean): Promise<JudgedSuite> {
  const { arch, digest, stage } = build;
  const about = { suite: suite.name, arch, required: suite.required };
  const untried = (status: Status, reason: string): JudgedSuite => ({
    report: { ...about, status, reasons: [reason], counts: countCases([]), failing: [], flaky: false },
    verdicts: [],
  });
  if (!digest || stage !== 'final') return untried(isProblem(build) ? 'blocked' : 'skipped', 'no image');
  const judge = async (): Promise<JudgedSuite> => {
    const definition = await run.suiteDefinitions.hash(suite);
    const standing = judgeSuiteStatus(suite, definition, await readVerdicts(run.staging, digest));
    const verdicts = standing.cells.flatMap(({ decisive }) => decisive ?? []);
    const isDue = isLocked && (!suite.when || verdicts.length > 0);
    return { verdicts, report: { ...about, ...toReportStatus(standing, isDue), ...sumVerdicts(verdicts) } };
  };
  // A verdict that cannot be read may be a failure.
  return attempt(run.context.signal, judge, (reason) => untried('failed', reason));
}

function toReportStatus(
  { passed, cells, missingCases }: SuiteStatus,
  isDue: boolean,
): Pick<SuiteReport, 'status' | 'reasons'> {
  if (passed) return { status: 'passed', reasons: [] };
  const faults = [
    ...cells.flatMap(({ cell, decisive }) =>
      (decisive?.verdict.reasons ?? []).map((reason) => (cell.name ? `${cell.name}: ${reason}` : reason)),
    ),
    ...missingCases.map((name) => `missing case: ${name}`),
  ];
  if (missingCases.length > 0 || cells.some(({ status }) => status === 'failed'))
    return { status: 'failed', reasons: faults.slice(0, MOST_REASONS) };
  const open = cells.filter(({ decisive }) => !decisive);
  const which = open.length < cells.length ? `${open.length} of ${count(cells.length, 'cell')} ` : '';
  const since = open.some(({ status }) => status === 'outdated') ? ' since the suite changed' : '';
  return { status: isDue ? 'cancelled' : 'skipped', reasons: [`${which}not run${since}`] };
}

function sumVerdicts(stored: readonly StoredVerdict[]): Pick<SuiteReport, 'counts' | 'failing' | 'flaky' | 'seconds'> {
  const verdicts = stored.map(({ verdict }) => verdict);
  const failing = verdicts.flatMap(({ cell, cases }) =>
    cases.filter(({ status }) => status === 'failed').map(({ name, message }) => ({ cell, name, message })),
  );
  return {
    counts: countCases(verdicts.flatMap(({ cases }) => cases)),
    failing: failing.slice(0, MOST_FAILING),
    flaky: verdicts.some(({ flaky }) => flaky),
    seconds: verdicts.length > 0 ? verdicts.reduce((sum, { seconds }) => sum + seconds, 0) : undefined,
  };
}
