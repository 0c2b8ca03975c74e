import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import type { Store } from '../../oci/store.js';
import type { HistoryEntry } from './entry.js';
import { isRollbackTag, listIntents, loadSummary, readEntry, SUMMARY_STEP, type HistoryName } from './store.js';
import { wasGivenUp } from './timeline.js';

/** A history that is read from its end, and only as far as a question needs. */
export class RecentHistory {
  readonly #store: Store;
  readonly #name: HistoryName;
  readonly #entries = new Once<HistoryEntry | undefined>();
  #tags?: Promise<string[]>;

  constructor(store: Store, name: HistoryName) {
    this.#store = store;
    this.#name = name;
  }

  /** Without the intents that were given up. */
  async *newestFirst(): AsyncGenerator<HistoryEntry> {
    let next: HistoryEntry | undefined;
    for (const tag of (await this.#list()).toReversed()) {
      const entry = await this.#read(tag);
      if (entry && !wasGivenUp(entry, next)) yield entry;
      next = entry ?? next;
    }
  }

  async findLast(isWanted: (entry: HistoryEntry) => boolean): Promise<HistoryEntry | undefined> {
    for await (const entry of this.newestFirst()) if (isWanted(entry)) return entry;
    return undefined;
  }

  /** The rollback that took this release out or went back past it, unless the release has returned since. */
  async findRollback(digest: Digest): Promise<HistoryEntry | undefined> {
    const rollbacks = await Promise.all((await this.#list()).filter(isRollbackTag).map((tag) => this.#read(tag)));
    const rollback = rollbacks.findLast((entry) => entry?.from?.digest === digest || entry?.skipped?.includes(digest));
    if (!rollback) return undefined;
    const last = await this.findLast(({ sequence, to }) => sequence < rollback.sequence || to.digest === digest);
    return last && last.sequence >= rollback.sequence ? undefined : rollback;
  }

  #list(): Promise<string[]> {
    return (this.#tags ??= listIntents(this.#store, this.#name));
  }

  #read(tag: string): Promise<HistoryEntry | undefined> {
    return this.#entries.run(tag, async () => {
      const isRecent = (await this.#list()).includes(tag, -SUMMARY_STEP);
      if (!isRecent) await loadSummary(this.#store, this.#name);
      return readEntry(this.#store, tag);
    });
  }
}
