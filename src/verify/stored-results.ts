import { distinctName } from '../base/text.js';
import type { Redact } from '../base/redact.js';
import { shortCaseName, type Metrics, type TestCase } from '../catalog/verdicts/verdict.js';
import type { Suite } from '../config/project/suite.js';

const MAX_TEXT_LENGTH = 1000;
/** Together well below the size of a verdict that every version of imgbuild can read. */
export const MOST_BYTES = { cases: 16_000_000, metrics: 96_000_000 };

/** Masks a suite's results and cuts them to size, and keeps all that later decisions read from a verdict. */
export class StoredResults {
  readonly #suite: Suite;
  readonly #redact: Redact;
  readonly #expected: ReadonlySet<string>;
  readonly #limits: typeof MOST_BYTES;

  constructor(suite: Suite, redact: Redact, limits = MOST_BYTES) {
    this.#suite = suite;
    this.#redact = redact;
    this.#expected = new Set(suite.cases);
    this.#limits = limits;
  }

  text(text: string): string {
    return this.#redact(text).slice(0, MAX_TEXT_LENGTH);
  }

  /** An expected case is looked for by its name, which the project's files show anyway. */
  caseName(name: string): string {
    if (this.#expected.has(name)) return name;
    const short = shortCaseName(name);
    return this.#expected.has(short) ? `${this.text(name.slice(0, -`::${short}`.length))}::${short}` : this.text(name);
  }

  /** In their order. If not all fit: one of each expected case, then failures, then the others. */
  cases(all: readonly TestCase[]): TestCase[] {
    const unseen = new Set(this.#expected);
    const ranked = all.map((each, index) => {
      const isProof =
        each.status !== 'skipped' &&
        [each.name, shortCaseName(each.name)].filter((name) => unseen.delete(name)).length > 0;
      return { each, index, rank: isProof ? 0 : each.status === 'failed' ? 1 : 2 };
    });
    const kept: { index: number; stored: TestCase }[] = [];
    let room = this.#limits.cases;
    for (const { each, index, rank } of ranked.sort((left, right) => left.rank - right.rank)) {
      const stored = { ...each, name: this.caseName(each.name), message: each.message && this.text(each.message) };
      room -= storedSize(stored);
      if (room < 0 && rank > 0) break;
      kept.push({ index, stored });
    }
    return kept.sort((left, right) => left.index - right.index).map(({ stored }) => stored);
  }

  /** From each case that has metrics to its name in the verdict. */
  metricCases(all: Metrics): Map<string, string> {
    const taken = new Set<string>();
    return new Map(
      Object.keys(all).map((name) => {
        const stored = distinctName(this.caseName(name), taken);
        taken.add(stored);
        return [name, stored];
      }),
    );
  }

  /** Gated metrics come first, since they are the next image's baseline. `lacksGated` says that one did not fit. */
  metrics(all: Metrics): { metrics: Metrics; lacksGated: boolean } {
    const cases = [...this.metricCases(all)].map(([name, stored]) => ({
      stored,
      values: Object.entries(all[name] ?? {}),
      kept: new Map<string, Metrics[string][string]>(),
    }));
    let [room, lacksGated] = [this.#limits.metrics, false];
    for (const gated of [true, false]) {
      for (const { values, kept } of cases) {
        for (const [metric, value] of values) {
          if (Object.hasOwn(this.#suite.metrics, metric) !== gated) continue;
          const name = gated ? metric : distinctName(this.text(metric), kept);
          const size = storedSize(name) + [value].flat().reduce<number>((sum, each) => sum + numberSize(each), 0);
          if (size > room) {
            lacksGated ||= gated;
            continue;
          }
          room -= size;
          kept.set(name, value);
        }
      }
    }
    const metrics = Object.fromEntries(cases.map(({ stored, kept }) => [stored, Object.fromEntries(kept)]));
    return { metrics, lacksGated };
  }
}

/** With the most that a verdict's indentation adds. */
function storedSize(value: TestCase | string): number {
  return Buffer.byteLength(JSON.stringify(value)) + 48;
}

function numberSize(value: number | null): number {
  return String(value).length + 10;
}
