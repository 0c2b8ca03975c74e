import { groupBy } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import { compareText } from '../../base/text.js';
import { describeMatrix, type Cell, type Suite } from '../../config/project/suite.js';
import type { StoredVerdict } from './store.js';
import { missingCases, type Verdict } from './verdict.js';

/** How far the clock of the machine that tested may be ahead of this one's. */
const CLOCK_SKEW_MS = 15 * 60_000;

export interface CellStatus {
  readonly cell: Cell;
  /** `outdated`: there are verdicts, but for another definition of the suite. `expired`: no pass is within `maxAge`. */
  readonly status: 'passed' | 'failed' | 'missing' | 'outdated' | 'expired';
  /** The one that decides. */
  readonly decisive?: StoredVerdict;
  /** The failures that no pass has seen. */
  readonly failures: readonly Digest[];
}

export interface SuiteStatus {
  readonly passed: boolean;
  readonly cells: readonly CellStatus[];
  /** Expected cases that no shard ran. */
  readonly missingCases: readonly string[];
}

/** A failure stands until a pass that has seen it supersedes it. `run` is that of the lock, if there is one. */
export function judgeSuiteStatus(
  suite: Suite,
  definition: Digest,
  verdicts: readonly StoredVerdict[],
  run?: { readonly startedAt: string },
): SuiteStatus {
  const isRecent = withinMaxAge(suite, run?.startedAt);
  const byCell = groupBy(
    verdicts.filter(({ verdict }) => verdict.suite === suite.name),
    ({ verdict }) => verdict.cell,
  );
  const cells = suite.cells.map((cell): CellStatus => {
    const all = byCell.get(cell.name) ?? [];
    const current = all.filter(({ verdict }) => verdict.definition === definition);
    const { decisive, failures } = decide(current, isRecent);
    const lack = current.length > 0 ? 'expired' : all.length > 0 ? 'outdated' : 'missing';
    return { cell, decisive, failures, status: decisive?.verdict.status ?? lack };
  });
  const missing = [...groupBy(cells, ({ cell }) => describeMatrix(cell.matrix)).values()]
    .filter((shards) => shards.every(({ status }) => status === 'passed'))
    .flatMap((shards) =>
      missingCases(
        suite.cases ?? [],
        shards.flatMap(({ decisive }) => decisive?.verdict.cases ?? []),
      ),
    );
  return {
    cells,
    missingCases: [...new Set(missing)],
    passed: missing.length === 0 && cells.every(({ status }) => status === 'passed'),
  };
}

/**
 * Age is measured at the run's start, or a pass that the plan reused could expire before that run promotes. An old lock
 * extends a pass by at most another `maxAge`.
 */
function withinMaxAge({ maxAge }: Suite, startedAt?: string): (pass: Verdict) => boolean {
  if (maxAge === undefined) return () => true;
  const [now, limit] = [Date.now(), maxAge * 1000];
  const start = startedAt === undefined ? now : Math.min(now, Math.max(Date.parse(startedAt), now - limit));
  return ({ at }) => Date.parse(at) >= start - limit && Date.parse(at) <= now + CLOCK_SKEW_MS;
}

/** Among verdicts of one cell. A pass that is not recent decides nothing, but the failures that it ended stay ended. */
export function decide(
  verdicts: readonly StoredVerdict[],
  isRecent: (pass: Verdict) => boolean = () => true,
): Pick<CellStatus, 'decisive' | 'failures'> {
  const newestFirst = verdicts.toSorted((left, right) => compareText(right.verdict.at, left.verdict.at));
  const passes = newestFirst.filter(({ verdict }) => verdict.status === 'passed');
  const superseded = new Set(passes.flatMap(({ verdict }) => verdict.supersedes));
  const failures = newestFirst.filter(
    ({ verdict, manifest }) => verdict.status === 'failed' && !superseded.has(manifest.descriptor.digest),
  );
  return {
    decisive: failures[0] ?? passes.find(({ verdict }) => isRecent(verdict)),
    failures: failures.map(({ manifest }) => manifest.descriptor.digest),
  };
}
