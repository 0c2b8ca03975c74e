import { groupBy } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import { compareText } from '../../base/text.js';
import { describeMatrix, type Cell, type Suite } from '../../config/project/suite.js';
import type { StoredVerdict } from './store.js';
import { missingCases } from './verdict.js';

export interface CellStatus {
  readonly cell: Cell;
  /** `outdated`: there are verdicts, but for another definition of the suite. */
  readonly status: 'passed' | 'failed' | 'missing' | 'outdated';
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

/** A failure stands until a pass that has seen it supersedes it. */
export function judgeSuiteStatus(suite: Suite, definition: Digest, verdicts: readonly StoredVerdict[]): SuiteStatus {
  const byCell = groupBy(
    verdicts.filter(({ verdict }) => verdict.suite === suite.name),
    ({ verdict }) => verdict.cell,
  );
  const cells = suite.cells.map((cell): CellStatus => {
    const all = byCell.get(cell.name) ?? [];
    const current = all.filter(({ verdict }) => verdict.definition === definition);
    const { decisive, failures } = decide(current);
    return { cell, decisive, failures, status: decisive?.verdict.status ?? (all.length > 0 ? 'outdated' : 'missing') };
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

/** Among verdicts of one cell. Their times only choose which of several equal ones is shown. */
export function decide(verdicts: readonly StoredVerdict[]): Pick<CellStatus, 'decisive' | 'failures'> {
  const newestFirst = verdicts.toSorted((left, right) => compareText(right.verdict.at, left.verdict.at));
  const passes = newestFirst.filter(({ verdict }) => verdict.status === 'passed');
  const superseded = new Set(passes.flatMap(({ verdict }) => verdict.supersedes));
  const failures = newestFirst.filter(
    ({ verdict, manifest }) => verdict.status === 'failed' && !superseded.has(manifest.descriptor.digest),
  );
  return { decisive: failures[0] ?? passes[0], failures: failures.map(({ manifest }) => manifest.descriptor.digest) };
}
