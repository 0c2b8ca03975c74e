import pLimit from 'p-limit';
import type { Registries } from '../../adapters/registries.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { isTag, parseReference, tagOrDigest, type Reference } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { compareText } from '../../base/text.js';
import { isDate } from '../../base/time.js';
import type { Writer } from '../../config/project/channel-tags.js';
import { findChannelRules, VERIFIED } from '../../config/project/channels.js';
import { listUsedValues } from '../../config/project/flavor-values.js';
import type { Flavor, Target } from '../../config/project/project.js';
import type { TargetTags } from '../../config/project/tagging.js';
import { compareOrders, ORDER_KINDS, orderKind, type OrderKind, type TimeOrder } from '../../config/tags/order.js';
import type { Release } from '../../config/tags/pattern.js';
import { needsCheckout } from '../../config/tags/rule.js';
import type { Values } from '../../config/tags/values.js';
import { imageLabels, readImageTree } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import { readImageValues, type ImageValues } from '../facts/image-values.js';
import { Label } from '../labels.js';
import type { Staging } from '../staging.js';
import { isFuture } from './future.js';
import type { ReleaseTags } from './release-tags.js';

const LOOKUPS_AT_ONCE = 16;

export interface ReleaseRepository {
  /** The mock repository, where that is the one that is written. */
  readonly target: Target;
  readonly tags: ReleaseTags;
}

/** A repository that gets the verified tags, or those of a channel. */
interface ChannelRepository {
  readonly target: Target;
  /** Those whose names never change. */
  readonly movingTags: readonly string[];
}

interface FlavorScope {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly cwd: string;
  readonly registries: Registries;
  readonly staging: Staging;
  /** The main repository, and then each mirror. */
  readonly repositories: readonly [ReleaseRepository, ...ReleaseRepository[]];
  /** None, if this stage does not go to the channel. */
  readonly channelRepositories: (channel: string) => readonly ChannelRepository[];
  /** What the rules give in each repository, in this checkout and for a release of that time. Default: the run's. Without `values`, rules that need an image give no tag. */
  readonly evaluate: (writer: Writer, time?: TimeOrder, values?: Values) => Promise<readonly TargetTags[]>;
}

/** The releases of one flavor and stage in its main repository. Each tag is resolved at most once. */
export class FlavorReleases {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly store: Store;
  readonly tags: ReleaseTags;
  readonly repositories: FlavorScope['repositories'];
  readonly channelRepositories: FlavorScope['channelRepositories'];
  readonly evaluate: FlavorScope['evaluate'];
  readonly #scope: FlavorScope;
  readonly #digests = new Once<Digest | undefined>();
  readonly #buildTimes = new Once<string>();
  #list?: Promise<Release[]>;

  constructor(scope: FlavorScope) {
    this.flavor = scope.flavor;
    this.stage = scope.stage;
    this.store = scope.registries.open(scope.repositories[0].target.repository);
    this.tags = scope.repositories[0].tags;
    this.repositories = scope.repositories;
    this.channelRepositories = scope.channelRepositories;
    this.evaluate = scope.evaluate;
    this.#scope = scope;
  }

  /** Every fixed tag: the dated ones, newest first; then the versions, highest first; then those with no order. */
  list(): Promise<readonly Release[]> {
    return (this.#list ??= this.tags.list(this.store.tags));
  }

  /** The releases of one kind, newest first, without those dated in the future. Default: the first kind that has any. */
  async sequence(kind?: OrderKind): Promise<Release[]> {
    const all = (await this.list()).filter((release) => !isFuture(release));
    const wanted = kind ?? orderKind(all[0] ?? {});
    const own = all.filter((release) => orderKind(release) === wanted);
    if (wanted !== 'none' || own.length < 2) return own;
    const keyed = await pLimit(LOOKUPS_AT_ONCE).map(own, async (release) => {
      const digest = await this.resolve(release.tag);
      return { release, key: digest ? await this.#readRecency(digest) : '' };
    });
    return keyed.sort((left, right) => compareText(right.key, left.key)).map(({ release }) => release);
  }

  /** The releases of one day, the last one first. */
  async onDate(date: string): Promise<Release[]> {
    return (await this.list()).filter(({ time }) => time?.date === date);
  }

  resolve(tag: string): Promise<Digest | undefined> {
    return this.#digests.run(tag, async () => (await this.store.resolve(tag))?.digest);
  }

  /** The values that a release was built with. Undefined, with no request, if the flavor uses none. */
  async readValues(digest: Digest, store = this.store): Promise<ImageValues | undefined> {
    const { staging } = this.#scope;
    const names = listUsedValues(this.flavor, this.stage);
    if (names.length === 0) return undefined;
    return readImageValues(staging, this.flavor, names, (await readImageTree(store, digest, staging.readable)).images);
  }

  /** The newest release. With no fixed tags, it is what the moving tag points at. */
  async newest(): Promise<Digest | undefined> {
    const all = await this.list();
    const heads = await Promise.all((['date', 'version'] as const).map(async (kind) => (await this.sequence(kind))[0]));
    const tags = heads.flatMap((head) => head?.tag ?? []);
    const moving = await this.movingTag();
    const live = moving !== undefined && (await this.store.tags.has(moving)) ? await this.resolve(moving) : undefined;
    const isUnordered = all.some((release) => orderKind(release) === 'none');
    // A rule can give a fixed tag on some events only, so the newest release may have nothing but the moving tag.
    if (moving !== undefined && live && (isUnordered || !(await this.name(live)))) tags.push(moving);
    else if (isUnordered) tags.push(...(await this.sequence('none')).slice(0, 1).map(({ tag }) => tag));
    // Releases in the future count only when there are no others.
    if (tags.length === 0 && all[0]) tags.push(all[0].tag);
    let newest: Digest | undefined;
    for (const digest of await Promise.all(tags.map((tag) => this.resolve(tag))))
      if (digest && (!newest || ((await this.compare(digest, newest)) ?? 0) > 0)) newest = digest;
    return newest;
  }

  /** The one name of a digest: its newest fixed tag. A tag dated in the future is taken only if there is no other. */
  async name(digest: Digest, kind?: OrderKind): Promise<Release | undefined> {
    const all = (await this.list()).filter((release) => kind === undefined || orderKind(release) === kind);
    const tags = [...all.filter((release) => !isFuture(release)), ...all.filter(isFuture)];
    // The digest is nearly always among the first few.
    for (let start = 0, size = 2; start < tags.length; start += size, size = Math.min(size * 2, LOOKUPS_AT_ONCE)) {
      const batch = tags.slice(start, start + size);
      const place = (await Promise.all(batch.map(({ tag }) => this.resolve(tag)))).indexOf(digest);
      if (place >= 0) return batch[place];
    }
    return undefined;
  }

  /** Both digests' tags of the first kind that both have. */
  async nameBoth(left: Digest, right: Digest): Promise<readonly [Release, Release] | undefined> {
    for (const kind of ORDER_KINDS) {
      const [own, other] = await Promise.all([this.name(left, kind), this.name(right, kind)]);
      if (own && other) return [own, other];
    }
    return undefined;
  }

  /** Above zero when `left` is the later release. Undefined when neither their tags nor their images say. */
  async compare(left: Digest, right: Digest): Promise<number | undefined> {
    if (left === right) return 0;
    const names = await this.nameBoth(left, right);
    const byTag = names && compareOrders(...names);
    if (byTag !== undefined) return byTag;
    const [own, other] = await Promise.all([this.#readRecency(left), this.#readRecency(right)]);
    return own === other ? undefined : compareText(own, other);
  }

  /** What a user's text names: a tag, a digest or a date in this repository, or any full reference. */
  async reference(given: string): Promise<Reference> {
    const { repository } = this.store;
    const text = given.trim();
    if (isDigest(text)) return { repository, digest: text };
    if (isDate(text)) return { repository, tag: (await this.onDate(text))[0]?.tag ?? text };
    return isTag(text) ? { repository, tag: text } : parseReference(text, this.#scope.cwd);
  }

  /** The same, and its digest if it exists. */
  async find(given: string): Promise<{ reference: Reference; digest?: Digest }> {
    const reference = await this.reference(given);
    const store = this.#scope.registries.open(reference.repository);
    return { reference, digest: (await store.resolve(tagOrDigest(reference)))?.digest };
  }

  /** The first moving tag that is the flavor's own, and of those one that exists. */
  async movingTag(): Promise<string | undefined> {
    const { moving, hasVaryingTags } = this.tags;
    for (const tag of moving) if (await this.store.tags.has(tag)) return tag;
    if (!hasVaryingTags) return moving[0];
    return (await this.tags.findValueTag(this.store.tags)) ?? (await this.#evaluateMoving('released'))[0] ?? moving[0];
  }

  /** What a user gets who names only the flavor: its moving tag, or if there is none, its newest release. */
  async current(): Promise<string | undefined> {
    const moving = await this.movingTag();
    return moving !== undefined && (await this.resolve(moving)) ? moving : ((await this.newest()) ?? moving);
  }

  /** The flavor's own moving verified tags, or those of a channel. The first one is the one that its history follows. */
  async verifiedTags(channel = VERIFIED): Promise<readonly string[]> {
    const constant = this.channelRepositories(channel)[0]?.movingTags ?? [];
    if (constant.length > 0 && !findChannelRules(this.flavor, channel).some(needsCheckout)) return constant;
    const evaluated = await this.#evaluateMoving(channel);
    return evaluated.length > 0 ? evaluated : constant;
  }

  /** What the verified tags point at now. This asks the registry every time, because a promotion changes it. */
  async verifiedDigest(): Promise<Digest | undefined> {
    const [tag] = await this.verifiedTags();
    return tag === undefined ? undefined : (await this.store.resolve(tag))?.digest;
  }

  async #evaluateMoving(writer: Writer): Promise<string[]> {
    const [main] = await this.evaluate(writer);
    return main?.tags.flatMap(({ name, fixed }) => (fixed ? [] : [name])) ?? [];
  }

  /** Text that orders releases whose tags do not: the one with the moving tag is the last, and the others go by their builds. */
  #readRecency(digest: Digest): Promise<string> {
    return this.#buildTimes.run(digest, async () => {
      const moving = await this.movingTag();
      if (moving !== undefined && (await this.resolve(moving)) === digest) return '~';
      const { images } = await readImageTree(this.store, digest);
      const times = images.map((image) => `${imageLabels(image)[Label.date] ?? ''} ${image.config.created ?? ''}`);
      return times.sort().at(-1) ?? '';
    });
  }
}
