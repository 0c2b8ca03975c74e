import { shortDigest, type Digest } from '../../base/names/digest.js';
import type { HistoryEntry, HistoryPoint } from '../../catalog/history/entry.js';
import { RecentHistory } from '../../catalog/history/recent-history.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { findChannel, listEarlierChannels, VERIFIED, type Channel } from '../../config/project/channels.js';
import type { Flavor } from '../../config/project/project.js';
import { forFlavor, type Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';
import { readChannel } from './channel-state.js';
import { checkEvidence } from './evidence.js';
import { Parents } from './parents.js';
import { readReleaseTree } from './release-tree.js';

/** A release may have been tested again just before a newer one finished its soak, so the search goes past that one. */
const MOST_EXPIRED = 3;

/** Why a channel does not take a release. `expired` is also for a suite that has changed or been added since. */
export type Hold = Refusal & { readonly release: HistoryPoint } & (
    | { readonly reason: 'soaking'; readonly until: string }
    | { readonly reason: 'rolled-back'; readonly channel: string }
    | { readonly reason: 'failed' | 'expired' | 'older' }
  );

export interface NextRelease {
  /** What the channel holds now. */
  readonly current?: Digest;
  /** The newest release that has soaked, and that nothing holds back. */
  readonly next?: HistoryPoint;
  /** Of the releases that are newer than both, newest first. */
  readonly holds: readonly Hold[];
}

/** Writes nothing. Without `testSoaking`, the verdicts of a release are read only once it has soaked. */
export function findNextRelease(
  run: Run,
  flavor: Flavor,
  channel: string,
  { testSoaking = true, parents }: { readonly testSoaking?: boolean; readonly parents?: Parents } = {},
): Promise<NextRelease> {
  return new ChannelGate(run, flavor, channel, parents).findNext(testSoaking);
}

/** The rules for entering one channel. It remembers the histories that it has read. */
export class ChannelGate {
  readonly #run: Run;
  readonly #flavor: Flavor;
  readonly #channel: Channel;
  readonly #releases: FlavorReleases;
  readonly #parents: Parents;
  readonly #before: RecentHistory;
  readonly #histories: ReadonlyMap<string, RecentHistory>;

  constructor(run: Run, flavor: Flavor, channel: string, parents?: Parents) {
    this.#run = forFlavor(run, flavor);
    this.#parents = parents ?? new Parents(this.#run);
    this.#flavor = flavor;
    this.#releases = this.#run.releases.open(flavor);
    this.#channel = findChannel(run.project, channel);
    const { name, after } = this.#channel;
    const open = (each: string): RecentHistory =>
      new RecentHistory(this.#run.staging.own, { flavor: flavor.name, channel: each });
    this.#before = open(after);
    const names = [name, ...listEarlierChannels(run.project, name)];
    this.#histories = new Map(names.map((each) => [each, each === after ? this.#before : open(each)]));
  }

  /** The stage before. */
  get after(): string {
    return this.#channel.after;
  }

  async findNext(testSoaking = false): Promise<NextRelease> {
    const { digest: current } = await readChannel(this.#run, this.#flavor, this.#channel.name);
    const holds: Hold[] = [];
    const seen = new Set<Digest>();
    for await (const arrival of this.#listArrivals()) {
      const { to: release } = arrival;
      if (release.digest === current) break;
      if (seen.has(release.digest)) continue;
      seen.add(release.digest);
      // `prune` removes the oldest first.
      if (holds.length > 0 && !this.findSoak(arrival) && !(await this.#releases.resolve(release.digest))) break;
      const hold = await this.#judge(arrival, current, testSoaking);
      if (!hold) return { current, next: release, holds };
      holds.push(hold);
      if (hold.reason === 'older' || holds.filter(({ reason }) => reason === 'expired').length >= MOST_EXPIRED) break;
    }
    return { current, holds };
  }

  /** Undefined if the release never reached the stage before. */
  async findArrival(digest: Digest): Promise<HistoryEntry | undefined> {
    for await (const entry of this.#listArrivals()) if (entry.to.digest === digest) return entry;
    return undefined;
  }

  /** A rollback counts in this channel and in every stage before it. */
  async findRollback(release: HistoryPoint): Promise<Hold | undefined> {
    for (const [channel, history] of this.#histories) {
      const rollback = await history.findRollback(release.digest);
      if (!rollback) continue;
      const message = `${rollback.by} rolled ${nameRelease(release)} back in ${channel} at ${rollback.at}`;
      const hint = 'Give --image, --force and --reason to promote it anyway.';
      return { reason: 'rolled-back', code: 'rolled-back', channel, release, message, hint };
    }
    return undefined;
  }

  findSoak(arrival: HistoryEntry): Hold | undefined {
    const { soak, after } = this.#channel;
    const until = findSoakEnd(arrival, soak);
    if (until === undefined) return undefined;
    const message = `${nameRelease(arrival.to)} is soaking in ${after} until ${until}`;
    const hint = 'Wait, or give --force and --reason.';
    return { reason: 'soaking', code: 'soaking', until, release: arrival.to, message, hint };
  }

  describeAbsence(release?: HistoryPoint): Refusal {
    const { after } = this.#channel;
    return {
      code: 'not-promoted',
      message: `${release ? `${nameRelease(release)} has not` : 'no release has'} reached ${after}`,
      hint: `Run "imgbuild promote ${this.#flavor.name}${after === VERIFIED ? '' : ` --to ${after}`}" first.`,
    };
  }

  async #judge(arrival: HistoryEntry, current: Digest | undefined, testSoaking: boolean): Promise<Hold | undefined> {
    const { to: release } = arrival;
    const [rollback, soak] = [await this.findRollback(release), this.findSoak(arrival)];
    if (rollback || (soak && !testSoaking)) return rollback ?? soak;
    const releases = this.#releases;
    const isOrdered = !soak && current && (await releases.resolve(current));
    if (isOrdered && ((await releases.compare(release.digest, current)) ?? 0) < 0) {
      const message = `${nameRelease(release)} is older than the release in ${this.#channel.name}`;
      return { reason: 'older', code: 'older', release, message, hint: 'Give --image and --allow-older to go back.' };
    }
    const { images } = await readReleaseTree(this.#run, releases, release.digest);
    const { gaps } = await checkEvidence(this.#run, this.#flavor, images, release.digest);
    const subject = { flavor: this.#flavor, images, release: releases.tags.read(release.tag ?? ''), wasVerified: true };
    const failure: Refusal | undefined =
      gaps.find(({ code }) => code === 'suite-failed') ?? (await this.#parents.listHolds(subject))[0];
    const gap = failure ?? (soak ? undefined : gaps[0]);
    if (!gap) return soak;
    return {
      ...gap,
      code: failure ? gap.code : 'suite-missing',
      reason: failure ? 'failed' : 'expired',
      release,
      message: `${nameRelease(release)}: ${gap.message}`,
    };
  }

  /** The promotions into the stage before, newest first. One that is still open counts once it has moved the tag. */
  async *#listArrivals(): AsyncGenerator<HistoryEntry> {
    let isLast = true;
    for await (const entry of this.#before.newestFirst()) {
      const isOpen = isLast && !entry.completed;
      isLast = false;
      if (entry.action !== 'promote') continue;
      if (!isOpen || (await readChannel(this.#run, this.#flavor, this.#channel.after)).digest === entry.to.digest)
        yield entry;
    }
  }
}

/** Undefined once the soak is over. It counts from the release's first arrival. */
export function findSoakEnd({ firstAt, at }: HistoryEntry, soak: number): string | undefined {
  const end = Date.parse(firstAt ?? at) + soak * 1000;
  // With no soak, it does not matter if the clock of the machine that promoted is ahead.
  return soak > 0 && end > Date.now() ? new Date(end).toISOString() : undefined;
}

function nameRelease({ tag, digest }: HistoryPoint): string {
  return tag ?? shortDigest(digest);
}
