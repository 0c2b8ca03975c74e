import type { Digest } from '../../base/names/digest.js';
import type { HistoryEntry } from '../../catalog/history/entry.js';
import { mainMovingTag, verifiedDigest } from '../../catalog/releases.js';
import type { Run } from '../../run/run.js';
import { Promotions } from './promotions.js';

export interface History {
  readonly flavor: string;
  /** The flavor's first verified tag, and what it points at now. */
  readonly tag?: string;
  readonly current?: Digest;
  /** Newest first. */
  readonly entries: readonly HistoryEntry[];
}

export async function listHistory(given: Run, options: { readonly flavor: string }): Promise<History> {
  const promotions = await Promotions.open(given, options.flavor);
  const shelf = await promotions.finalShelf();
  const [tag, current] = [mainMovingTag(shelf.verified), await verifiedDigest(shelf)];
  const { line, open } = promotions.timeline;
  if (!open && line.length > 0 && line.at(-1)?.digest !== current) {
    given.context.emit({
      type: 'warning',
      message: `${tag ?? ''} is not where its history left it: something else has moved it`,
    });
  }
  return { flavor: promotions.flavor.name, tag, current, entries: promotions.entries.toReversed() };
}
