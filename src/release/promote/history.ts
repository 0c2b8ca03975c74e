import { usageError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { HistoryEntry, HistoryPoint } from '../../catalog/history/entry.js';
import type { Run } from '../../run/run.js';
import { Promotions } from './promotions.js';

/** `tag` is the release's name now, as every other command shows it. */
export interface NamedPoint extends HistoryPoint {
  /** Its name when the entry was written, if that was another. */
  readonly recordedTag?: string;
}

export interface History {
  readonly flavor: string;
  /** Absent for the verified tags. */
  readonly channel?: string;
  /** The flavor's first verified tag, or its first in the channel, and what it points at now. */
  readonly tag?: string;
  readonly current?: Digest;
  /** Newest first. */
  readonly entries: readonly (HistoryEntry & { readonly from?: NamedPoint; readonly to: NamedPoint })[];
}

export interface HistoryOptions {
  readonly flavor: string;
  /** Default: the history of the verified tags. */
  readonly channel?: string;
  /** Read and list only so many of the latest entries. Default: all. */
  readonly limit?: number;
}

export function checkLimit(limit: number | undefined): void {
  if (limit !== undefined && (!Number.isInteger(limit) || limit < 1))
    throw usageError('invalid-option', `--limit takes a whole number above zero, not ${limit}`);
}

export async function listHistory(given: Run, options: HistoryOptions): Promise<History> {
  checkLimit(options.limit);
  const promotions = await Promotions.open(given, options.flavor, { channel: options.channel, newest: options.limit });
  const { releases } = promotions;
  const [[tag], current] = [await releases.verifiedTags(promotions.channel), await promotions.current()];
  const { line, open } = promotions.timeline;
  if (!open && line.length > 0 && line.at(-1)?.digest !== current) {
    given.context.emit({
      type: 'warning',
      message: `${tag ?? ''} does not point at the last release in its history, so something else has moved it`,
    });
  }
  const rename = async (point: HistoryPoint): Promise<NamedPoint> => {
    const named = await promotions.name(point);
    return named.tag === point.tag ? point : { ...named, recordedTag: point.tag };
  };
  const entries = [];
  for (const entry of promotions.entries.toReversed())
    entries.push({ ...entry, from: entry.from && (await rename(entry.from)), to: await rename(entry.to) });
  return { flavor: promotions.flavor.name, channel: promotions.namedChannel, tag, current, entries };
}
