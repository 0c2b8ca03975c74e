import type { Store } from '../../oci/store.js';
import type { HistoryEntry, Intent } from './entry.js';
import {
  formatHistoryTag,
  listIntents,
  markIntent,
  parseSequence,
  readHistory,
  recordIntent,
  updateSummary,
} from './store.js';

/** One flavor's history as a command knows it, while other commands may add to it. */
export class FlavorHistory {
  readonly #store: Store;
  readonly #flavor: string;
  readonly #channel?: string;
  #entries: readonly HistoryEntry[] = [];

  constructor(store: Store, flavor: string, channel?: string) {
    this.#store = store;
    this.#flavor = flavor;
    this.#channel = channel;
  }

  /** Oldest first. */
  get entries(): readonly HistoryEntry[] {
    return this.#entries;
  }

  async read(newest?: number): Promise<void> {
    this.#entries = await readHistory(this.#store, this.#flavor, { channel: this.#channel, newest });
  }

  /** Reads the history again, and gives the entries that follow those known so far. */
  async readAdded(): Promise<HistoryEntry[]> {
    const known = this.#lastSequence();
    this.#store.tags.expire();
    await this.read();
    return this.#entries.filter(({ sequence }) => sequence > known);
  }

  async hasChanged(): Promise<boolean> {
    return (await this.#listAgain()).some((tag) => parseSequence(tag) > this.#lastSequence());
  }

  /**
   * False if another command wants the same sequence number, and then the intent does not count.
   * Each writes its own before it looks for the other's, so they cannot both go on.
   */
  async add(intent: Intent): Promise<boolean> {
    await recordIntent(this.#store, intent);
    const own = formatHistoryTag(intent);
    const isTaken = (await this.#listAgain()).some((tag) => tag !== own && parseSequence(tag) === intent.sequence);
    if (isTaken) await markIntent(this.#store, intent, 'withdrawn');
    else this.#entries = [...this.#entries, { ...intent, completed: false }];
    return !isTaken;
  }

  updateSummary(): Promise<void> {
    return updateSummary(this.#store, { flavor: this.#flavor, channel: this.#channel });
  }

  #lastSequence(): number {
    return this.#entries.at(-1)?.sequence ?? 0;
  }

  #listAgain(): Promise<string[]> {
    this.#store.tags.expire();
    return listIntents(this.#store, { flavor: this.#flavor, channel: this.#channel });
  }
}
