import { count, formatBytes } from '../base/text.js';
import type { Suite } from '../config/project/suite.js';
import { countCases, missingCases, type TestCase, type Verdict } from '../catalog/verdicts/verdict.js';
import { checkGates, type Baseline } from './gates.js';
import type { Results } from './results/collect.js';
import { MOST_BYTES, StoredResults } from './stored-results.js';

const MOST_NAMED = 5;

/** How the command ended. Absent for results that were made elsewhere. */
export interface Ending {
  readonly fault?: string;
}

export type Judgement = Pick<Verdict, 'status' | 'reasons' | 'counts' | 'cases' | 'metrics'>;

/** A pass takes at least one passed test, and nothing wrong. The results are judged as they are, and masked afterwards. */
export function judge(
  suite: Suite,
  results: Results,
  ending: Ending | undefined,
  baseline: Baseline,
  redact: (text: string) => string,
): Judgement {
  const stored = new StoredResults(suite, redact);
  // A command that is asked for no reports is its own one test.
  const standsAlone = ending && !results.hasReports && results.faults.length === 0 && !suite.results && !suite.cases;
  const cases: readonly TestCase[] = standsAlone
    ? [{ name: suite.name, status: ending.fault ? 'failed' : 'passed', message: ending.fault }]
    : results.cases;
  const counts = countCases(cases);
  const failed = standsAlone ? [] : cases.filter(({ status }) => status === 'failed').map(({ name }) => name);
  const absent = missingCases(suite.cases ?? [], cases);
  const ran = suite.cases?.filter((name) => !absent.includes(name)) ?? [];
  // One shard cannot know what the others ran.
  const missing = suite.shards === 1 ? absent : [];
  const { metrics, lacksGated } = stored.metrics(results.metrics);
  const storedNames = stored.metricCases(results.metrics);
  // The verified image's verdict has its cases under their masked names.
  const compared: Baseline =
    baseline && suite.baseline === 'verified'
      ? (name) => baseline(name) ?? baseline(storedNames.get(name) ?? name)
      : baseline;
  const reasons = [
    ...(ending?.fault ? [ending.fault] : []),
    ...results.faults.slice(0, MOST_NAMED),
    ...(failed.length > 0 ? [`${count(failed.length, 'test')} failed: ${some(failed)}`] : []),
    ...(missing.length > 0 ? [`missing ${missing.length > 1 ? 'cases' : 'case'}: ${some(missing)}`] : []),
    ...(counts.passed + counts.failed === 0 ? ['no tests ran'] : []),
    ...checkGates(suite, results.metrics, ran, compared).slice(0, 4 * MOST_NAMED),
    ...(lacksGated && suite.baseline === 'verified'
      ? [`the metrics are too large to keep as a baseline: the limit is ${formatBytes(MOST_BYTES.metrics)}`]
      : []),
  ].map((reason) => stored.text(reason));
  return { status: reasons.length === 0 ? 'passed' : 'failed', reasons, counts, cases: stored.cases(cases), metrics };
}

function some(names: readonly string[]): string {
  return names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ', …' : '');
}
