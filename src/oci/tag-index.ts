import { compareText } from '../base/text.js';

interface Listing {
  /** Infinity while it waits for the listing before it. */
  startedAt: number;
  readonly tags: Promise<string[]>;
}

/**
 * The tags of one repository. It is listed when it is first needed, and this process's own writes are added as they
 * happen. Other writers' changes show only after `expire`.
 */
export class TagIndex {
  readonly #listTags: () => Promise<readonly string[]>;
  /** Kept across listings, because a registry's list can lag behind its writes. */
  readonly #written = new Set<string>();
  #listing?: Listing;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(listTags: () => Promise<readonly string[]>) {
    this.#listTags = listTags;
  }

  /** In text order. */
  async list(): Promise<readonly string[]> {
    return [...(await this.#read())];
  }

  async has(tag: string): Promise<boolean> {
    const tags = await this.#read();
    return tags[lowerBound(tags, tag)] === tag;
  }

  /** In text order. Its cost does not grow with the repository's other tags. */
  async startingWith(prefix: string): Promise<string[]> {
    const tags = await this.#read();
    // Every character of a tag sorts before "~".
    return tags.slice(lowerBound(tags, prefix), lowerBound(tags, `${prefix}~`));
  }

  /** Makes the next reader list the repository again, unless the last listing began less than that long ago. */
  expire(olderThanMs = 0): void {
    if (this.#listing && performance.now() - this.#listing.startedAt >= olderThanMs) this.#listing = undefined;
  }

  noteWritten(tag: string): void {
    this.#written.add(tag);
    // A failed listing is reported to its readers.
    this.#listing?.tags.then((tags) => insert(tags, tag)).catch(() => undefined);
  }

  /** A registry removes a manifest's tags with it, and does not say which they were. */
  noteDeleted(): void {
    this.#written.clear();
    this.expire();
  }

  #read(): Promise<string[]> {
    if (this.#listing) return this.#listing.tags;
    // One listing runs at a time, so all who want a fresh one meanwhile share the next.
    const tags = this.#latest.then(async () => {
      listing.startedAt = performance.now();
      const listed = await this.#listTags();
      return [...new Set([...listed, ...this.#written])].sort(compareText);
    });
    const listing: Listing = { startedAt: Infinity, tags };
    this.#latest = Promise.allSettled([tags]);
    tags.catch(() => {
      if (this.#listing === listing) this.#listing = undefined;
    });
    return (this.#listing = listing).tags;
  }
}

/** The index of the first tag that does not sort before this one. */
function lowerBound(sorted: readonly string[], tag: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareText(sorted[middle] ?? '', tag) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function insert(sorted: string[], tag: string): void {
  const place = lowerBound(sorted, tag);
  if (sorted[place] !== tag) sorted.splice(place, 0, tag);
}
