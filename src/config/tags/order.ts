import { isDate } from '../../base/time.js';

const DATE =
  /(?<!\d)(?<year>[12]\d{3})(?<dash>-?)(?<month>\d\d)\k<dash>(?<day>\d\d)(?:[-T._]?(?<clock>\d{6}|\d{4})(?![\da-f]))?(?:\.(?<revision>\d+))?(?!\d)/g;
const VERSION = /(?<![\d.])(\d+)\.(\d+)\.(\d+)(?:\.(\d+))?(?!\d)/;
const COMMIT = /(?<![a-z0-9])g?(?=[0-9a-f]*\d)(?=[0-9a-f]*[a-f])[0-9a-f]{7,64}(?![a-z0-9])/g;

/** Where a fixed tag stands among the others of its pattern. */
export interface ReleaseOrder {
  readonly kind: 'date' | 'version';
  /** The text around the date or version. */
  readonly before: string;
  readonly after: string;
  /** Compared number by number. */
  readonly order: readonly number[];
  /** YYYY-MM-DD, for a dated tag. */
  readonly date?: string;
}

export function holdsDate(text: string): boolean {
  return parseDateOrder(text) !== undefined;
}

/** Whether the tag names one release for good: it holds a date, a commit or a full version. */
export function looksFixed(tag: string): boolean {
  return parseReleaseOrder(tag) !== undefined || tag.search(COMMIT) >= 0;
}

export function parseReleaseOrder(tag: string): ReleaseOrder | undefined {
  const dated = parseDateOrder(tag);
  if (dated) return dated;
  const match = VERSION.exec(tag);
  if (!match) return undefined;
  const [, major, minor, patch, fourth = '0'] = match;
  return { kind: 'version', ...around(match), order: [major, minor, patch, fourth].map(Number) };
}

function parseDateOrder(tag: string): ReleaseOrder | undefined {
  for (const match of tag.matchAll(DATE)) {
    const { year = '', month = '', day = '', clock = '', revision = '1' } = match.groups ?? {};
    const date = `${year}-${month}-${day}`;
    if (!isDate(date)) continue;
    const order = [year + month + day, clock.padEnd(6, '0'), revision].map(Number);
    return { kind: 'date', ...around(match), order, date };
  }
  return undefined;
}

/** A commit beside the date differs from release to release, so it is no part of the pattern. */
function around({ input, index, 0: matched }: RegExpExecArray): Pick<ReleaseOrder, 'before' | 'after'> {
  // A short commit may happen to be all digits or all letters.
  const blank = (text: string): string =>
    text.replace(COMMIT, '*').replace(/(?<![a-z0-9])[0-9a-f]{7}(?![a-z0-9])/g, '*');
  return { before: blank(input.slice(0, index)), after: blank(input.slice(index + matched.length)) };
}

/** Equal for tags that differ only in their date or version. */
export function formatPattern({ kind, before, after }: ReleaseOrder): string {
  return `${before}<${kind}>${after}`;
}

export function compareReleaseOrders(left: ReleaseOrder, right: ReleaseOrder): number {
  return (
    left.order.map((number, place) => number - (right.order[place] ?? 0)).find((difference) => difference !== 0) ?? 0
  );
}

/**
 * Whether a later release has a claim on a moving tag of this one.
 * `1.9` and `1` follow their own series, so 2.0.1 keeps `latest` from 1.9.1 but leaves it those two.
 */
export function isClaimedBy(movingTag: string, own: ReleaseOrder, later: ReleaseOrder): boolean {
  if (own.kind !== 'version') return true;
  const sharedPlaces = [2, 1].find((places) =>
    new RegExp(`(?<![\\d.a-uw-z])${own.order.slice(0, places).join('\\.')}(?![\\d.])`).test(movingTag),
  );
  return own.order.slice(0, sharedPlaces ?? 0).every((number, place) => number === later.order[place]);
}
