import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import type { Tag } from '../../config/tags/evaluate.js';
import { isClaimedBy, type ReleaseOrder } from '../../config/tags/order.js';
import type { Release } from '../../config/tags/pattern.js';
import { findHigherVersion, readVersion, type Values } from '../../config/tags/values.js';
import type { Store } from '../../oci/store.js';
import type { ReleaseTags } from './release-tags.js';
import type { Objection } from './tag-claims.js';

/** A release whose tags take versions from its matrix values, args or facts. */
export interface VersionedRelease {
  readonly values: Values;
  readonly readValues: (store: Store, digest: Digest) => Promise<Values>;
}

/** Keeps such tags from going back to a lower version in one repository. It lasts from the plan to the last write. */
export class VersionClaims {
  readonly #store: Store;
  readonly #release: VersionedRelease;
  readonly #tags: readonly Pick<Tag, 'name' | 'versions'>[];
  readonly #values = new Once<Values>();
  #tagsBefore?: ReadonlySet<string>;

  constructor(store: Store, release: VersionedRelease, tags: readonly Pick<Tag, 'name' | 'versions'>[]) {
    this.#store = store;
    this.#release = release;
    this.#tags = tags;
  }

  /** Only the image that has the tag counts, so a version that was lowered on purpose can be rebuilt. */
  async findObjection(tag: string, current: Digest | undefined): Promise<Objection | undefined> {
    const names = this.#tags.find(({ name }) => name === tag)?.versions ?? [];
    if (!current || names[0] === undefined) return undefined;
    const { values } = this.#release;
    const held = await this.#readValues(current);
    const higher = findHigherVersion(names, held, values);
    if (higher !== undefined) return { reason: 'later', release: held[higher] ?? '' };
    const isKnown = names.some((name) => readVersion(held[name]));
    return isKnown ? undefined : { reason: 'unchecked', own: values[names[0]] ?? '' };
  }

  /** For each moving tag, a higher version of this flavor that another command has published since the first call. */
  async findOvertakers(releaseTags: ReleaseTags): Promise<Map<string, Release>> {
    const before = (this.#tagsBefore ??= new Set(await this.#store.tags.list()));
    const isNew = (tag: string): boolean => !before.has(tag) && !this.#tags.some(({ name }) => name === tag);
    const added = (await this.#store.tags.list()).filter(isNew);
    const overtakers = new Map<string, Release>();
    for (const tag of await releaseTags.selectValueTags(added)) {
      const digest = (await this.#store.resolve(tag))?.digest;
      const theirs = digest ? await this.#readValues(digest) : {};
      for (const { name, versions = [] } of this.#tags) {
        const higher = findHigherVersion(versions, theirs, this.#release.values);
        const version = higher === undefined ? undefined : readVersion(theirs[higher]);
        if (version && !version.isPrerelease && !overtakers.has(name) && this.#isShared(name, versions, theirs))
          overtakers.set(name, { tag, series: '', version });
      }
    }
    return overtakers;
  }

  /** 3.13.8 has `3.13` in common with 3.13.7, but not `3.13.7`. */
  #isShared(tag: string, names: readonly string[], theirs: Values): boolean {
    const toOrder = (value: string | undefined): ReleaseOrder => ({ version: readVersion(value) });
    return names.every((name) => {
      const own = this.#release.values[name] ?? '';
      return own === theirs[name] || (!tag.includes(own) && isClaimedBy(tag, toOrder(own), toOrder(theirs[name])));
    });
  }

  #readValues(digest: Digest): Promise<Values> {
    return this.#values.run(digest, () => this.#release.readValues(this.#store, digest));
  }
}
