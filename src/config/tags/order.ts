import { isDate } from '../../base/time.js';
import { compareNumbers, compareVersions, parseVersionOrder, versionSource } from './version-order.js';
import type { VersionOrder } from './version-order.js';

const DATE =
  /(?<!\d)(?<year>[12]\d{3})(?<dash>-?)(?<month>\d\d)\k<dash>(?<day>\d\d)(?:[-T._]?(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)?(?![\da-f]))?(?:\.(?<revision>\d+))?(?!\d)/g;
const VERSIONS = [3, 2, 1].map((least) => new RegExp(`(?<![\\d.])${versionSource(least)}`));
export const COMMIT = /(?<![a-z0-9])g?(?=[0-9a-f]*\d)(?=[0-9a-f]*[a-f])[0-9a-f]{7,64}(?![a-z0-9])/g;

/** The parts of a time, most significant first. */
export const TIME_FIELDS = [
  'year',
  'month',
  'week',
  'day',
  'hour',
  'minute',
  'second',
  'fraction',
  'revision',
] as const;
export type TimeField = (typeof TIME_FIELDS)[number];

export interface TimeOrder {
  /** One number for each of `TIME_FIELDS`. */
  readonly numbers: readonly number[];
  /** YYYY-MM-DD, if the tag holds a whole date. */
  readonly date?: string;
  /** HH:mm:ss. */
  readonly clock: string;
  readonly revision: number;
}

/** What a fixed tag says about its place among the others. A commit says nothing, and has neither. */
export interface ReleaseOrder {
  readonly version?: VersionOrder;
  readonly time?: TimeOrder;
}

/** Only releases of one kind can be ordered by their tags. */
export const ORDER_KINDS = ['date', 'version', 'none'] as const;
export type OrderKind = (typeof ORDER_KINDS)[number];

/** A date or version in text that no template explains. */
export interface FoundOrder extends ReleaseOrder {
  readonly before: string;
  readonly after: string;
}

export function orderKind({ version, time }: ReleaseOrder): OrderKind {
  return version ? 'version' : time ? 'date' : 'none';
}

/** Above zero when `left` is the later one. Undefined when the tags cannot say. */
export function compareOrders(left: ReleaseOrder, right: ReleaseOrder): number | undefined {
  if (orderKind(left) === 'none' || orderKind(left) !== orderKind(right)) return undefined;
  const byVersion = left.version && right.version ? compareVersions(left.version, right.version) : 0;
  return byVersion || (left.time && right.time ? compareNumbers(left.time.numbers, right.time.numbers) : 0);
}

/** Undefined for a day that no calendar has. */
export function toTimeOrder(fields: Readonly<Partial<Record<TimeField, string>>>): TimeOrder | undefined {
  const { year, month, day, hour, minute, second, revision = '1' } = fields;
  const pad = (text = '0'): string => text.padStart(2, '0');
  const date = year && month && day ? `${year.padStart(4, '20')}-${pad(month)}-${pad(day)}` : undefined;
  if (date !== undefined && !isDate(date)) return undefined;
  const filled = { ...fields, year: year?.padStart(4, '20'), revision };
  return {
    numbers: TIME_FIELDS.map((field) => Number(filled[field] ?? 0)),
    date,
    clock: [hour, minute, second].map(pad).join(':'),
    revision: Number(revision),
  };
}

export function findDate(text: string): FoundOrder | undefined {
  for (const match of text.matchAll(DATE)) {
    const time = toTimeOrder(match.groups ?? {});
    if (time) return { time, ...around(match) };
  }
  return undefined;
}

/** A whole date, else a version of three numbers. In a tag that is known to be fixed, a shorter version counts too. */
export function findOrder(text: string, isFixed = false): FoundOrder | undefined {
  const dated = findDate(text);
  if (dated) return dated;
  // The digits of a commit are no version.
  const masked = text.replace(COMMIT, (commit) => '~'.repeat(commit.length));
  for (const pattern of isFixed ? VERSIONS : VERSIONS.slice(0, 1)) {
    const match = pattern.exec(masked);
    if (match) return { version: parseVersionOrder(match[0]), ...around(match, text) };
  }
  return undefined;
}

/** Whether the tag names one release for good: it holds a date, a commit or a full version. */
export function looksFixed(tag: string, flavor?: string): boolean {
  const rest = withoutFixedName(tag, flavor);
  return findOrder(rest) !== undefined || rest.search(COMMIT) >= 0;
}

/** A flavor called `cuda-12.6.2` does not make its moving tag a release. */
export function withoutFixedName(tag: string, flavor: string | undefined): string {
  return flavor && looksFixed(flavor) ? tag.replace(flavor, '') : tag;
}

/**
 * Whether a later release has a claim on a moving tag of this one.
 * `1.9` and `1` follow their own series, so 2.0.1 keeps `latest` from 1.9.1 but leaves it those two.
 */
export function isClaimedBy(movingTag: string, own: ReleaseOrder, later: ReleaseOrder): boolean {
  const numbers = own.version?.numbers ?? [];
  const sharedPlaces = [3, 2, 1].find(
    (places) =>
      places <= numbers.length &&
      new RegExp(`(?<![\\d.a-uw-z])0*${numbers.slice(0, places).join('\\.0*')}(?![\\d.])`).test(movingTag),
  );
  return numbers.slice(0, sharedPlaces ?? 0).every((number, place) => number === later.version?.numbers[place]);
}

function around({ index, input, 0: matched }: RegExpExecArray, text = input): Pick<FoundOrder, 'before' | 'after'> {
  return { before: text.slice(0, index), after: text.slice(index + matched.length) };
}
