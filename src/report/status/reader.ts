import { attempt } from '../../base/attempt.js';
import { unique } from '../../base/collections.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { RecentHistory } from '../../catalog/history/recent-history.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { Releases } from '../../catalog/releases/releases.js';
import { VERIFIED } from '../../config/project/channels.js';
import type { Flavor } from '../../config/project/project.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import { readChannel } from '../../release/promote/channel-state.js';
import { findNextRelease } from '../../release/promote/next-release.js';
import { Parents } from '../../release/promote/parents.js';
import { judgePromotion } from '../../release/promote/guards.js';
import { Promotions } from '../../release/promote/promotions.js';
import { readReleaseTree } from '../../release/promote/release-tree.js';
import { forFlavor, type Run } from '../../run/run.js';
import { measureAge } from './age.js';
import { CurrentInputs } from './staleness.js';
import type { ChannelStatus, FlavorStatus, StatusHold, StatusRelease } from './status.js';
import { TagCheck, type ShownTag } from './tag-check.js';
import { formatAge } from './wording.js';

const LAST_ENTRIES = 3;

/** Nothing is written meanwhile, so all the guards can share what one of them has resolved. */
class SharedReleases extends Releases {
  readonly #opened = new Map<string, FlavorReleases>();

  override open(flavor: Flavor, stage: Stage = 'final'): FlavorReleases {
    const key = `${flavor.name} ${stage}`;
    const releases = this.#opened.get(key) ?? super.open(flavor, stage);
    this.#opened.set(key, releases);
    return releases;
  }
}

/** One flavor's reading, and what it has come across so far. */
interface Reading {
  readonly run: Run;
  readonly flavor: Flavor;
  readonly releases: FlavorReleases;
  readonly shown: ShownTag[];
  /** Gives undefined for what cannot be read, and notes the cause. */
  readonly orUnknown: <T>(what: string, work: () => Promise<T>) => Promise<T | undefined>;
}

/** Reads the status of flavors, for `status` and for `report`. One flavor's fault never reaches another. */
export class StatusReader {
  readonly inputs: CurrentInputs;
  readonly parents: Parents;
  readonly #run: Run;
  readonly #tags: TagCheck;
  readonly #maxAge?: number;

  constructor(given: Run, maxAge?: number) {
    const quiet = { ...given, context: { ...given.context, emit: () => undefined } };
    this.#run = { ...quiet, releases: new SharedReleases(quiet) };
    this.#maxAge = maxAge;
    this.#tags = new TagCheck(this.#run);
    this.inputs = new CurrentInputs(this.#run);
    this.parents = new Parents(this.#run);
  }

  async read(flavor: Flavor): Promise<FlavorStatus> {
    const run = forFlavor(this.#run, flavor);
    const faults = new Map<string, string[]>();
    const orUnknown: Reading['orUnknown'] = (what, work) =>
      attempt(run.context.signal, work, (reason) => void faults.set(reason, [...(faults.get(reason) ?? []), what]));
    const reading: Reading = { run, flavor, releases: run.releases.open(flavor), shown: [], orUnknown };

    const latest = await orUnknown('newest release', () => readLatest(reading));
    const verified = await orUnknown('verified release', () => readStage(reading, VERIFIED));
    const stages = new Map([
      ['latest', latest],
      [VERIFIED, verified],
    ]);
    const images = latest && (await orUnknown('base and pins', () => readImages(reading, latest.digest)));
    const inputs = images && (await this.inputs.compare(flavor, images));
    const guards =
      images && verified !== undefined
        ? await orUnknown('what holds the newest release', () => this.#judge(reading, latest, verified, images))
        : undefined;
    const channels: ChannelStatus[] = [];
    for (const channel of flavor.channels.keys()) {
      const release = await orUnknown(`channel ${channel}`, () => readStage(reading, channel));
      const next = release === undefined ? undefined : await readNext(reading, channel, this.parents);
      channels.push({ channel, release: release ?? null, held: [], ...next });
      stages.set(channel, release);
    }
    const tags = await this.#tags.check(reading.shown);

    const stale = inputs?.stale ?? [];
    const problems = [...tags.problems, ...this.#checkAges(flavor, latest, verified)];
    const unread = [...stages].flatMap(([stage, release]) => (release === undefined ? stage : []));
    const unknown = [
      ...[...faults].map(([reason, parts]) => `${unique(parts).join(', ')}: ${reason}`),
      ...(inputs?.unknown ?? []),
      ...tags.unknown,
    ];
    return {
      flavor: flavor.name,
      ok: stale.length + problems.length + unknown.length === 0,
      latest: latest ?? null,
      verified: verified ?? null,
      channels,
      held: guards?.held ?? [],
      ready: guards?.ready ?? false,
      warnings: guards?.warnings ?? [],
      stale,
      problems,
      unknown,
      unread,
    };
  }

  /** What refuses the newest release holds it back. If that one is verified already, only a failure since matters. */
  async #judge(
    { run, flavor, releases }: Reading,
    latest: StatusRelease,
    verified: StatusRelease | null,
    images: readonly PlatformImage[],
  ): Promise<Pick<FlavorStatus, 'held' | 'ready' | 'warnings'> | undefined> {
    if ((await releases.verifiedTags()).length === 0) return undefined;
    const newest = latest.digest === verified?.digest ? 0 : await countTellingEntries(run, flavor, latest.digest);
    const promotions = await Promotions.open(run, flavor.name, { newest });
    const { refusals } = await judgePromotion(promotions, latest.digest, {}, this.parents);
    const parents = run.project.promote.afterParent
      ? []
      : await this.parents.check(flavor, images, await releases.name(latest.digest));
    if (latest.digest !== verified?.digest) {
      const warnings = parents.map(({ message }) => message);
      return { held: refusals.map(toHold), ready: refusals.length === 0, warnings };
    }
    const failures = [...refusals, ...parents].filter(
      ({ code }) => code === 'suite-failed' || code === 'parent-failed',
    );
    const warnings = failures.map(({ message }) => `${verified.tag} is verified, but ${message}`);
    return { held: [], ready: false, warnings };
  }

  /** A channel is older by design, and a flavor with no suites is not expected to be verified. */
  #checkAges(flavor: Flavor, latest?: StatusRelease | null, verified?: StatusRelease | null): string[] {
    const limit = this.#maxAge;
    if (limit === undefined) return [];
    if (latest === null) return ['there is no release'];
    const describe = (which: string, release?: StatusRelease | null): string[] => {
      if (release === undefined) return [];
      if (release === null) return flavor.tests.length > 0 ? [`there is no ${which} release`] : [];
      if (release.ageSeconds === undefined) return [`the ${which} release does not say how old it is`];
      return release.ageSeconds > limit ? [`the ${which} release is too old: ${formatAge(release.ageSeconds)}`] : [];
    };
    return [...describe('newest', latest), ...describe('verified', verified)];
  }
}

async function readLatest(reading: Reading): Promise<StatusRelease | null> {
  const { run, releases, shown } = reading;
  const digest = await releases.newest();
  if (!digest) return null;
  const [fixed, moving] = [(await releases.name(digest))?.tag, await releases.movingTag()];
  const stores = releases.repositories.map(({ target }) => run.registries.open(target.repository));
  if (fixed !== undefined) shown.push({ tag: fixed, digest, stores });
  const live = moving === undefined ? undefined : await releases.resolve(moving);
  if (moving !== undefined) shown.push({ tag: moving, digest: live, stores });
  return describeRelease(reading, digest, moving);
}

async function readStage(reading: Reading, channel: string): Promise<StatusRelease | null> {
  const { run, flavor, releases, shown } = reading;
  // The verified tags are in the main repository, so they can be read also when staging cannot.
  const { digest, stored = digest } =
    channel === VERIFIED ? { digest: await releases.verifiedDigest() } : await readChannel(run, flavor, channel);
  const [tag] = await releases.verifiedTags(channel);
  if (tag === undefined) return null;
  const stores = releases.channelRepositories(channel).map(({ target }) => run.registries.open(target.repository));
  if (digest && stored) {
    shown.push({ tag, digest: stored, stores });
    return describeRelease(reading, digest, tag);
  }
  const history = new RecentHistory(run.staging.own, { flavor: flavor.name, channel });
  const promotion = await history.findLast(({ action, completed }) => action === 'promote' && completed);
  shown.push({ tag, wasWritten: promotion !== undefined, stores });
  return null;
}

/** How much of the history the guards need: its end, and all since a rollback of this release. */
async function countTellingEntries({ staging }: Run, flavor: Flavor, digest: Digest): Promise<number> {
  const history = new RecentHistory(staging.own, { flavor: flavor.name });
  const [rollback, last] = [await history.findRollback(digest), await history.findLast(() => true)];
  return LAST_ENTRIES + (rollback && last ? last.sequence - rollback.sequence : 0);
}

function readNext(
  { run, flavor, orUnknown }: Reading,
  channel: string,
  parents: Parents,
): Promise<Pick<ChannelStatus, 'ready' | 'held'> | undefined> {
  return orUnknown(`what ${channel} takes next`, async () => {
    const { next, holds } = await findNextRelease(run, flavor, channel, { parents });
    return { ready: next && (next.tag ?? shortDigest(next.digest)), held: holds.map(toHold) };
  });
}

async function describeRelease(reading: Reading, digest: Digest, pointer?: string): Promise<StatusRelease> {
  const { run, releases, orUnknown } = reading;
  const release = await releases.name(digest);
  const [image] = (await orUnknown('age', () => readImages(reading, digest))) ?? [];
  const ageSeconds = measureAge(release?.time?.date, image ? imageLabels(image) : {}, run.project.timezone);
  return { tag: release?.tag ?? pointer ?? shortDigest(digest), digest, ageSeconds };
}

async function readImages({ run, releases }: Reading, digest: Digest): Promise<readonly PlatformImage[]> {
  return (await readReleaseTree(run, releases, digest)).images;
}

function toHold({ code, message, hint }: StatusHold): StatusHold {
  return { code, message, hint };
}
