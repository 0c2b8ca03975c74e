import type { Digest } from '../../base/names/digest.js';
import type { HistoryEntry, HistoryPoint } from './entry.js';

/** What a flavor's history adds up to. */
export interface Timeline {
  /** The releases that a rollback can go back through, the current one last. */
  readonly line: readonly HistoryPoint[];
  /** By the digest that was rolled back, until a forced promotion brings it back. */
  readonly rolledBack: ReadonlyMap<Digest, HistoryEntry>;
  /** Likewise for the releases that a rollback went back past. */
  readonly skipped: ReadonlyMap<Digest, HistoryEntry>;
  /** The last entry, if it was never completed. */
  readonly open?: HistoryEntry;
}

export function replay(entries: readonly HistoryEntry[]): Timeline {
  const line: HistoryPoint[] = [];
  const rolledBack = new Map<Digest, HistoryEntry>();
  const skipped = new Map<Digest, HistoryEntry>();
  for (const [index, entry] of entries.entries()) {
    const { action, from, to } = entry;
    if (action === 'rollback' && from) rolledBack.set(from.digest, entry);
    for (const digest of entry.skipped ?? []) skipped.set(digest, entry);
    if (wasGivenUp(entry, entries[index + 1])) continue;
    const earlier = line.findLastIndex(({ digest }) => digest === to.digest);
    if (action === 'rollback' && earlier >= 0) line.length = earlier;
    // The tag may have been there before imgbuild was.
    else if (action === 'promote' && from && line.length === 0) line.push(from);
    if (line.at(-1)?.digest === to.digest) line.pop();
    line.push(to);
    rolledBack.delete(to.digest);
    skipped.delete(to.digest);
  }
  const last = entries.at(-1);
  return { line, rolledBack, skipped, open: last?.completed === false ? last : undefined };
}

/** An intent that was never completed counts only if the next one found the tag moved. */
export function wasGivenUp({ completed, to }: HistoryEntry, next: HistoryEntry | undefined): boolean {
  return !completed && next !== undefined && next.from?.digest !== to.digest;
}

/** When the release first arrived, as far as these entries say. */
export function findFirstArrival(entries: readonly HistoryEntry[], digest: Digest): string | undefined {
  const first = entries.find((entry, index) => entry.to.digest === digest && !wasGivenUp(entry, entries[index + 1]));
  return first && (first.firstAt ?? first.at);
}

/** The releases that a rollback to `target` goes back past, besides the current one. */
export function listSkipped({ line }: Timeline, current: Digest | undefined, target: Digest): Digest[] {
  const digests = line.map(({ digest }) => digest);
  const place = digests.lastIndexOf(target);
  return place < 0 ? [] : digests.slice(place + 1).filter((digest) => digest !== current);
}

/** Where a rollback from `current` goes. */
export function previousPoint(
  { line, rolledBack, open }: Timeline,
  current: Digest | undefined,
): HistoryPoint | undefined {
  // The line ends with an open promotion's release, which the tag may never have reached.
  const reached = open?.action === 'promote' ? line.slice(0, -1) : line;
  return reached.findLast(({ digest }) => digest !== current && !rolledBack.has(digest));
}
