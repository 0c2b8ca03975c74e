import type { StoredVerdict } from '../catalog/verdicts/store.js';
import type { Flavor } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import type { Run } from '../run/run.js';
import type { Work } from '../run/status.js';
import { readRunSuite } from '../run/suites.js';
import type { BuildReport, SuiteReport } from './sitrep.js';

const MOST_FAILING = 50;

/** With the verdicts that decide, one a cell. */
export async function reportSuite(
  { run, known }: { readonly run: Run; readonly known: readonly Work[] },
  flavor: Flavor,
  suite: Suite,
  { arch, stage, status, digest }: BuildReport,
): Promise<{ report: SuiteReport; verdicts: readonly StoredVerdict[] }> {
  const final = { status, digest: stage === 'final' ? digest : undefined };
  const { verdicts, ...stored } = await readRunSuite(run, flavor, suite, final);
  // A suite that could not start leaves no verdict, so only the process that tried knows why.
  const error = known.find(
    (work) =>
      work.kind === 'suite' &&
      work.status === 'failed' &&
      work.flavor === flavor.name &&
      work.suite === suite.name &&
      work.arch === arch,
  );
  const outcome =
    error && stored.status === 'cancelled' ? { status: 'failed' as const, reasons: [error.reason ?? ''] } : stored;
  return {
    verdicts,
    report: { suite: suite.name, arch, required: suite.required, ...outcome, ...sumVerdicts(verdicts) },
  };
}

function sumVerdicts(stored: readonly StoredVerdict[]): Pick<SuiteReport, 'counts' | 'failing' | 'flaky' | 'seconds'> {
  const verdicts = stored.map(({ verdict }) => verdict);
  const sum = (key: keyof SuiteReport['counts']): number => verdicts.reduce((all, { counts }) => all + counts[key], 0);
  const failing = verdicts.flatMap(({ cell, cases }) =>
    cases.filter(({ status }) => status === 'failed').map(({ name, message }) => ({ cell, name, message })),
  );
  return {
    counts: { total: sum('total'), passed: sum('passed'), failed: sum('failed'), skipped: sum('skipped') },
    failing: failing.slice(0, MOST_FAILING),
    flaky: verdicts.some(({ flaky }) => flaky),
    seconds: verdicts.length > 0 ? verdicts.reduce((sum, { seconds }) => sum + seconds, 0) : undefined,
  };
}
