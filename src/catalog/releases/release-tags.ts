import pLimit from 'p-limit';
import { groupBy } from '../../base/collections.js';
import { compareText } from '../../base/text.js';
import { compareOrders, ORDER_KINDS, orderKind } from '../../config/tags/order.js';
import type { Release, TagPattern } from '../../config/tags/pattern.js';
import { readVersion } from '../../config/tags/values.js';
import { compareVersions } from '../../config/tags/version-order.js';
import type { TagIndex } from '../../oci/tag-index.js';

/** The tags of referrers and signatures. */
const ATTACHMENT = /^sha256-[0-9a-f]{64}/;

const LOOKUPS_AT_ONCE = 16;

/** Whether the tag's image says that it is this flavor and stage's. */
export type OwnerCheck = (tag: string) => Promise<boolean>;

/** Which tags of one repository are one flavor and stage's. It goes by their names, except where an image's values are in them. */
export class ReleaseTags {
  readonly flavor?: string;
  readonly #own: readonly TagPattern[];
  readonly #all: readonly TagPattern[];
  readonly #isOwn?: OwnerCheck;
  readonly #rivals = new Map<TagPattern, readonly TagPattern[]>();

  /** `all` holds every pattern that writes to the repository. */
  constructor(own: readonly TagPattern[], all: readonly TagPattern[] = own, flavor?: string, isOwn?: OwnerCheck) {
    this.#isOwn = isOwn;
    this.flavor = flavor;
    this.#own = own;
    this.#all = all;
  }

  /** The moving tags whose names never change, highest priority first. */
  get moving(): string[] {
    return this.#own.flatMap(({ movingTag }) => movingTag ?? []);
  }

  /** Whether there are also moving tags that depend on the run, such as a branch's. */
  get hasVaryingTags(): boolean {
    return this.#own.some(({ hasVaryingNames }) => hasVaryingNames);
  }

  /** Only the tags of the rules that ask for a date. */
  dated(): ReleaseTags {
    return new ReleaseTags(
      this.#own.filter(({ isDated }) => isDated),
      this.#all,
      this.flavor,
      this.#isOwn,
    );
  }

  /** Those of these tags that the flavor's rules made from an image's values. */
  async selectValueTags(tags: readonly string[]): Promise<string[]> {
    const fitting = tags.filter((tag) => this.#own.some((pattern) => pattern.hasValues && this.#fits(pattern, tag)));
    const isOwn = await pLimit(LOOKUPS_AT_ONCE).map(fitting, async (tag) => this.#isOwn?.(tag));
    return fitting.filter((_, index) => isOwn[index]);
  }

  /** The moving tag of that kind which follows the flavor's newest image: that of the widest series, such as `3.13`, at its highest. */
  async findValueTag(index: Pick<TagIndex, 'startingWith'>): Promise<string | undefined> {
    const patterns = this.#own.filter(({ hasValues, canBeFixed }) => hasValues && !canBeFixed);
    for (const pattern of patterns.sort((left, right) => Number(right.isSeries) - Number(left.isSeries))) {
      const tags = (await index.startingWith(pattern.prefix))
        .filter((tag) => this.#fits(pattern, tag))
        .map((tag) => ({ tag, version: readVersion(pattern.readValues(tag)) }))
        .sort(({ version: left }, { version: right }) =>
          left && right ? compareVersions(right, left) : Number(!left) - Number(!right),
        );
      for (const { tag } of tags) if (await this.#isOwn?.(tag)) return tag;
    }
    return undefined;
  }

  read(tag: string): Release | undefined {
    for (const pattern of this.#own) {
      const release = this.#readWith(pattern, tag);
      if (release) return release;
    }
    return undefined;
  }

  /** The dated releases, newest first; then the versions, highest first; then those that have no order. */
  async list(index: Pick<TagIndex, 'startingWith'>): Promise<Release[]> {
    const found = new Map<string, { release: Release; rank: number }>();
    for (const [rank, pattern] of this.#own.entries()) {
      for (const tag of pattern.canBeFixed ? await this.#listCandidates(pattern, index) : []) {
        const release = found.has(tag) ? undefined : this.#readWith(pattern, tag);
        if (release) found.set(tag, { release, rank });
      }
    }
    return [...found.values()]
      .sort(
        ({ release: left, rank }, { release: right, rank: rightRank }) =>
          ORDER_KINDS.indexOf(orderKind(left)) - ORDER_KINDS.indexOf(orderKind(right)) ||
          (compareOrders(right, left) ?? 0) ||
          rank - rightRank ||
          compareText(left.tag, right.tag),
      )
      .map(({ release }) => release);
  }

  #readWith(pattern: TagPattern, tag: string): Release | undefined {
    const release = pattern.read(tag);
    return release && !this.#isForeign(pattern, tag) ? release : undefined;
  }

  #fits(pattern: TagPattern, tag: string): boolean {
    return pattern.matches(tag) && !this.#isForeign(pattern, tag);
  }

  #isForeign(pattern: TagPattern, tag: string): boolean {
    return pattern.isLoose && (ATTACHMENT.test(tag) || this.#findRivals(pattern).some((rival) => rival.matches(tag)));
  }

  /** Variants can share a pattern. The tags with the same values then all belong to the owner of the newest one. */
  async #listCandidates(pattern: TagPattern, index: Pick<TagIndex, 'startingWith'>): Promise<readonly string[]> {
    const tags = await index.startingWith(pattern.prefix);
    const isOwn = this.#isOwn;
    if (!pattern.hasValues || !isOwn) return tags;
    const releases = tags.flatMap((tag) => this.#readWith(pattern, tag) ?? []);
    releases.sort((left, right) => compareOrders(right, left) ?? 0);
    // Nothing says which commit is the newest, so each of those tags is looked up.
    const groups = groupBy(releases, ({ tag, time }) => (time ? pattern.readValues(tag) : tag));
    const owned = await pLimit(LOOKUPS_AT_ONCE).map(groups.values(), async (group) =>
      (await isOwn(group[0].tag)) ? group : [],
    );
    return owned.flat().map(({ tag }) => tag);
  }

  #findRivals(own: TagPattern): readonly TagPattern[] {
    const rivals =
      this.#rivals.get(own) ??
      this.#all.filter(
        ({ specificity, prefix, suffix }) =>
          specificity > own.specificity &&
          (prefix.startsWith(own.prefix) || own.prefix.startsWith(prefix)) &&
          (suffix.endsWith(own.suffix) || own.suffix.endsWith(suffix)),
      );
    this.#rivals.set(own, rivals);
    return rivals;
  }
}
