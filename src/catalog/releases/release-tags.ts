import { compareText } from '../../base/text.js';
import { compareOrders, ORDER_KINDS, orderKind } from '../../config/tags/order.js';
import type { Release, TagPattern } from '../../config/tags/pattern.js';
import type { TagIndex } from '../../oci/tag-index.js';

/** The tags of referrers and signatures. */
const ATTACHMENT = /^sha256-[0-9a-f]{64}/;

/** Which tags of one repository are one flavor and stage's. It goes by their names alone. */
export class ReleaseTags {
  readonly flavor?: string;
  readonly #own: readonly TagPattern[];
  readonly #all: readonly TagPattern[];
  readonly #rivals = new Map<TagPattern, readonly TagPattern[]>();

  /** `all` holds every pattern that writes to the repository. */
  constructor(own: readonly TagPattern[], all: readonly TagPattern[] = own, flavor?: string) {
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
    );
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
      for (const tag of pattern.canBeFixed ? await index.startingWith(pattern.prefix) : []) {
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
    if (!release || !pattern.isLoose) return release;
    return ATTACHMENT.test(tag) || this.#findRivals(pattern).some((rival) => rival.matches(tag)) ? undefined : release;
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
