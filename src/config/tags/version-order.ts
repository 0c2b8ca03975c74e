import { compareText } from '../../base/text.js';

/** Where a version's suffix stands against the plain release, which is 0. */
const RANKS: Readonly<Record<string, number>> = {
  dev: -4,
  alpha: -3,
  a: -3,
  beta: -2,
  b: -2,
  preview: -1,
  pre: -1,
  rc: -1,
  post: 1,
  patch: 1,
  rev: 1,
  r: 1,
  p: 1,
};
const SEMVER_PRERELEASE = -5;
const WORDS = Object.keys(RANKS)
  .flatMap((word) => [word, word.toUpperCase()])
  .join('|');
// Seven digits or more are a commit or a date.
const SUFFIX = `(?:[-._]?(?:${WORDS})(?:[-._]?\\d+)?(?![A-Za-z\\d])|-\\d{1,6}(?![A-Za-z\\d]|\\.\\d))*`;

export const SEMVER_SOURCE = '\\d+\\.\\d+\\.\\d+(?:-[A-Za-z\\d.-]+?)?';

export type OrderKey = readonly (number | string)[];

export interface VersionOrder {
  readonly numbers: readonly number[];
  readonly suffix: OrderKey;
  readonly isPrerelease: boolean;
  /** Semantic versioning reads every suffix as a prerelease. Elsewhere `-r1` and `-2` follow their release. */
  readonly isSemver: boolean;
}

/** A regular expression, without groups, for a version of at least so many numbers and its known suffixes. */
export function versionSource(leastNumbers: number): string {
  return `\\d+(?:\\.\\d+){${leastNumbers - 1},}${SUFFIX}`;
}

export function parseVersionOrder(text: string, isSemver = false): VersionOrder {
  const [, release = '', rest = ''] = /(\d+(?:\.\d+)*)(.*)/.exec(text) ?? [];
  const numbers = release.split('.').map(Number);
  if (isSemver && rest !== '') {
    const parts = (rest.match(/\d+|[A-Za-z]+/g) ?? []).map((part) => (/\d/.test(part) ? Number(part) : part));
    return { numbers, suffix: [SEMVER_PRERELEASE, ...parts], isPrerelease: true, isSemver };
  }
  const steps = [...rest.toLowerCase().matchAll(/([a-z]+)[-._]?(\d*)|(\d+)/g)].map(
    ([, word, number, bare]): [number, number] => [word ? (RANKS[word] ?? 1) : 1, Number(bare ?? number)],
  );
  return { numbers, suffix: [...steps.flat(), 0], isPrerelease: steps.some(([rank]) => rank < 0), isSemver };
}

export function compareVersions(left: VersionOrder, right: VersionOrder): number {
  return compareNumbers(left.numbers, right.numbers) || compareKeys(left.suffix, right.suffix);
}

/** A missing number counts as 0. */
export function compareNumbers(left: readonly number[], right: readonly number[]): number {
  for (let place = 0; place < Math.max(left.length, right.length); place++) {
    const difference = (left[place] ?? 0) - (right[place] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Numbers come before words, and a key comes before a longer one that starts with it. */
function compareKeys(left: OrderKey, right: OrderKey): number {
  for (const [place, own] of left.entries()) {
    const other = right[place];
    if (other === undefined) return 1;
    if (own === other) continue;
    if (typeof own === 'number') return typeof other === 'number' ? own - other : -1;
    return typeof other === 'number' ? 1 : compareText(own, other);
  }
  return left.length - right.length;
}
