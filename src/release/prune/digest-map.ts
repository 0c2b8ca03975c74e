import type { Digest } from '../../base/names/digest.js';

const PAGE_SIZE = 1024;

/**
 * A map that shares its table of keys with its siblings. Prune has a dozen maps over the same digests, and a `Map` for
 * each would take more memory than all their values. Entries come in the order in which any sibling first got the key.
 */
export class DigestMap<T extends object | number> {
  readonly #places: Map<Digest, number>;
  readonly #pages: (T | undefined)[][] = [];
  #size = 0;

  constructor(places = new Map<Digest, number>()) {
    this.#places = places;
  }

  get size(): number {
    return this.#size;
  }

  /** It starts empty. */
  makeSibling<Other extends object | number = T>(): DigestMap<Other> {
    return new DigestMap(this.#places);
  }

  get(digest: Digest): T | undefined {
    const place = this.#places.get(digest);
    return place === undefined ? undefined : this.#read(place);
  }

  has(digest: Digest): boolean {
    return this.get(digest) !== undefined;
  }

  set(digest: Digest, value: T): void {
    this.#write(digest, value);
  }

  delete(digest: Digest): void {
    this.#write(digest, undefined);
  }

  *keys(): Generator<Digest> {
    for (const [digest] of this) yield digest;
  }

  *[Symbol.iterator](): Generator<[Digest, T]> {
    for (const [digest, place] of this.#places) {
      const value = this.#read(place);
      if (value !== undefined) yield [digest, value];
    }
  }

  #read(place: number): T | undefined {
    return this.#pages[Math.floor(place / PAGE_SIZE)]?.[place % PAGE_SIZE];
  }

  #write(digest: Digest, value: T | undefined): void {
    const place = this.#places.get(digest) ?? this.#places.size;
    this.#places.set(digest, place);
    this.#size += Number(value !== undefined) - Number(this.#read(place) !== undefined);
    (this.#pages[Math.floor(place / PAGE_SIZE)] ??= new Array<T | undefined>(PAGE_SIZE))[place % PAGE_SIZE] = value;
  }
}
