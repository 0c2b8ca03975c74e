import { mapValues } from '../base/collections.js';
import { count } from '../base/text.js';
import type { Suite } from '../config/project/suite.js';
import { countCases, missingCases, type TestCase, type Verdict } from '../catalog/verdicts/verdict.js';
import { checkGates, type Baseline } from './gates.js';
import type { Results } from './results/collect.js';

const MOST_NAMED = 5;
const MAX_TEXT_LENGTH = 1000;

/** How the command ended. Absent for results that were made elsewhere. */
export interface Ending {
  readonly fault?: string;
}

export type Judgement = Pick<Verdict, 'status' | 'reasons' | 'counts' | 'cases' | 'metrics'>;

/** A pass takes at least one passed test, and nothing wrong. */
export function judge(
  suite: Suite,
  results: Results,
  ending: Ending | undefined,
  baseline: Baseline,
  redact: (text: string) => string,
): Judgement {
  const shown = (text: string): string => redact(text).slice(0, MAX_TEXT_LENGTH);
  // An expected case is looked for by its name, which the project's files show anyway.
  const shownName = (name: string): string => (suite.cases?.includes(name) ? name : shown(name));
  // A command that is asked for no reports is its own one test.
  const standsAlone = ending && !results.hasReports && results.faults.length === 0 && !suite.results && !suite.cases;
  const cases: TestCase[] = standsAlone
    ? [{ name: suite.name, status: ending.fault ? 'failed' : 'passed', message: ending.fault }]
    : results.cases.map((each) => ({
        ...each,
        name: shownName(each.name),
        message: each.message && shown(each.message),
      }));
  const counts = countCases(cases);
  const failed = standsAlone ? [] : cases.filter(({ status }) => status === 'failed').map(({ name }) => name);
  const absent = missingCases(suite.cases ?? [], cases);
  const ran = suite.cases?.filter((name) => !absent.includes(name)) ?? [];
  // One shard cannot know what the others ran.
  const missing = suite.shards === 1 ? absent : [];
  const reasons = [
    ...(ending?.fault ? [ending.fault] : []),
    ...results.faults.slice(0, MOST_NAMED),
    ...(failed.length > 0 ? [`${count(failed.length, 'test')} failed: ${some(failed)}`] : []),
    ...(missing.length > 0 ? [`missing ${missing.length > 1 ? 'cases' : 'case'}: ${some(missing)}`] : []),
    ...(counts.passed + counts.failed === 0 ? ['no tests ran'] : []),
    ...checkGates(suite, results.metrics, ran, baseline).slice(0, 4 * MOST_NAMED),
  ].map(shown);
  const showKeys = <T>(record: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [shownName(name), value]));
  const metrics = mapValues(showKeys(results.metrics), showKeys);
  return { status: reasons.length === 0 ? 'passed' : 'failed', reasons, counts, cases, metrics };
}

function some(names: readonly string[]): string {
  return names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ', …' : '');
}
