import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { compareOrders, findOrder, isClaimedBy, orderKind } from '../../config/tags/order.js';
import { guessPattern, type Release } from '../../config/tags/pattern.js';
import { compareNumbers } from '../../config/tags/version-order.js';
import type { Store } from '../../oci/store.js';
import { isFuture } from './future.js';
import { ReleaseTags } from './release-tags.js';
import type { VersionClaims } from './version-claims.js';

/** Why a moving tag should not go to a new release. */
export type Objection =
  | { readonly reason: 'later' | 'future'; readonly release: string }
  /** `ambiguous`: the same version with another suffix. `unchecked`: the tags say nothing about the order. */
  | { readonly reason: 'ambiguous' | 'unchecked'; readonly own: string; readonly release?: string };

interface Rival {
  readonly own: Release;
  readonly other: Release;
  /** Undefined when the two cannot be ordered. */
  readonly order: number | undefined;
}

type Repository = Pick<Store, 'tags' | 'resolve'>;

/** Weighs a release that is about to be published against those that a repository has. */
export class TagClaims {
  /** The new release's fixed tags. */
  readonly own: readonly Release[];
  readonly #store: Repository;
  readonly #flavor?: string;
  readonly #others: readonly Release[];
  readonly #rivals: readonly Rival[];
  #versions?: VersionClaims;
  #overtakers?: ReadonlyMap<string, Release>;
  readonly #digests = new Once<Digest | undefined>();

  private constructor(store: Repository, own: readonly Release[], others: readonly Release[], flavor?: string) {
    this.own = own;
    this.#store = store;
    this.#flavor = flavor;
    this.#others = others;
    this.#rivals = others.flatMap((other) => weigh(own, other) ?? []);
  }

  static async read(
    store: Repository,
    tags: ReleaseTags,
    fixedTags: readonly string[],
    versions?: VersionClaims,
  ): Promise<TagClaims> {
    const { flavor } = tags;
    const guessed = new ReleaseTags(fixedTags.filter((tag) => !tags.read(tag)).map((tag) => guessPattern(tag, flavor)));
    const own = fixedTags.flatMap((tag) => tags.read(tag) ?? guessed.read(tag) ?? []);
    const others = new Map<string, Release>();
    const found = [await tags.list(store.tags), await guessed.list(store.tags), await listVariants(store, own)];
    for (const other of own.length > 0 ? found.flat() : [])
      if (!others.has(other.tag) && !fixedTags.includes(other.tag)) others.set(other.tag, other);
    const claims = new TagClaims(store, own, [...others.values()], flavor);
    claims.#versions = versions;
    claims.#overtakers = await versions?.findOvertakers(tags);
    return claims;
  }

  /** A later release of the same series. It has a claim even before it has written the moving tag. */
  findLater(movingTag: string): Release | undefined {
    const isCertain = ({ own, other, order = 0 }: Rival): boolean =>
      order > 0 &&
      own.series === other.series &&
      !isFuture(other) &&
      (!other.version?.isPrerelease || own.version?.isPrerelease === true);
    return this.#findClaimants(movingTag).find(isCertain)?.other ?? this.#overtakers?.get(movingTag);
  }

  /** `current` is what the moving tag points at. Any other release counts only while it has the tag. */
  async findObjection(movingTag: string, current: Digest | undefined): Promise<Objection | undefined> {
    const later = this.findLater(movingTag);
    if (later) return { reason: 'later', release: later.tag };
    const byVersion = await this.#versions?.findObjection(movingTag, current);
    if (byVersion?.reason === 'later') return byVersion;
    return (await this.#findHolder(movingTag, current)) ?? byVersion;
  }

  async #findHolder(movingTag: string, current: Digest | undefined): Promise<Objection | undefined> {
    const [first] = this.own;
    if (!current || !first) return undefined;
    const claimants = this.#findClaimants(movingTag);
    const held = await Promise.all(claimants.map(({ other }) => this.#resolve(other)));
    const holders = claimants.filter((_, index) => held[index] === current);
    const holder = holders.find(({ other }) => !isFuture(other));
    if (holder?.order !== undefined) return { reason: 'later', release: holder.other.tag };
    if (holder) return { reason: 'ambiguous', own: holder.own.tag, release: holder.other.tag };

    // An unchanged image has a tag of each night, so the one in the future may not be its only one.
    const previous = this.#rivals.find(({ order = 1 }) => order <= 0)?.other;
    const isPrevious = async (): Promise<boolean> =>
      previous !== undefined && (await this.#resolve(previous)) === current;
    if (holders[0]) return (await isPrevious()) ? undefined : { reason: 'future', release: holders[0].other.tag };
    if (this.#rivals.length === 0) return { reason: 'unchecked', own: first.tag };
    const tie = this.#rivals.find(({ order }) => order === 0);
    if (tie && (await this.#resolve(tie.other)) === current)
      return { reason: 'unchecked', own: tie.own.tag, release: tie.other.tag };
    const kinds = this.own.map(orderKind);
    const foreign = this.#others.find((other) => orderKind(other) !== 'none' && !kinds.includes(orderKind(other)));
    const isForeign = foreign && (await this.#resolve(foreign)) === current && !(await isPrevious());
    return isForeign ? { reason: 'unchecked', own: first.tag, release: foreign.tag } : undefined;
  }

  /** The first revision that is free on the day of this tag. Undefined for a tag without a date. */
  nextRevision(tag: string): number | undefined {
    const { series, time } = this.own.find((release) => release.tag === tag) ?? {};
    if (!time?.date) return undefined;
    const sameDay = this.#others.filter((other) => other.series === series && other.time?.date === time.date);
    return Math.max(time.revision, ...sameDay.map((other) => other.time?.revision ?? 1)) + 1;
  }

  #findClaimants(movingTag: string): Rival[] {
    // The 12 in a flavor called `cuda-12` is no major version.
    const name = this.#flavor ? movingTag.replace(this.#flavor, '') : movingTag;
    return this.#rivals.filter(({ own, other, order = 1 }) => order > 0 && isClaimedBy(name, own, other));
  }

  #resolve({ tag }: Release): Promise<Digest | undefined> {
    return this.#digests.run(tag, async () => (await this.#store.resolve(tag))?.digest);
  }
}

/** Compares another release with the most alike of the new one's tags. */
function weigh(candidates: readonly Release[], other: Release): Rival | undefined {
  const comparable = candidates.filter((own) => compareOrders(own, other) !== undefined);
  const own =
    comparable.find(({ series }) => series === other.series) ??
    comparable.find(({ version }) => version?.isSemver === other.version?.isSemver) ??
    comparable[0];
  if (!own) return undefined;
  const order = compareOrders(other, own);
  if (order !== 0 || own.time || own.series === other.series) return { own, other, order };
  // The same version twice. build.7 follows build.6, but nothing orders different words.
  const isAlike = own.series.replace(/\d+/g, '0') === other.series.replace(/\d+/g, '0');
  const listNumbers = ({ series }: Release): number[] => (series.match(/\d+/g) ?? []).map(Number);
  return { own, other, order: isAlike ? compareNumbers(listNumbers(other), listNumbers(own)) : undefined };
}

/** Versions with other text after them, such as 3.0.0-foo beside 3.0.0. A rule that spells out its version does not match those. */
async function listVariants({ tags }: Repository, own: readonly Release[]): Promise<Release[]> {
  const variants: Release[] = [];
  for (const { series, version, time } of own) {
    if (!version || version.isSemver || time) continue;
    const prefix = series.slice(0, series.indexOf('*'));
    for (const tag of await tags.startingWith(prefix)) {
      const found = findOrder(tag.slice(prefix.length));
      if (found?.version && found.before === '')
        variants.push({ tag, series: `${prefix}*${found.after}`, version: found.version });
    }
  }
  return variants;
}
