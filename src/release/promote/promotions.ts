import { randomBytes } from 'node:crypto';
import { attempt } from '../../base/attempt.js';
import { failure, ImgbuildError } from '../../base/errors.js';
import { warningAbout } from '../../base/events.js';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { HISTORY_VERSION, type HistoryEntry, type HistoryPoint, type Intent } from '../../catalog/history/entry.js';
import { FlavorHistory } from '../../catalog/history/flavor-history.js';
import { markIntent } from '../../catalog/history/store.js';
import { findFirstArrival, listSkipped, replay, type Timeline } from '../../catalog/history/timeline.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { Trends } from '../../catalog/releases/trends.js';
import { parseChannelName, VERIFIED } from '../../config/project/channels.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { pause } from '../../oci/pause.js';
import { readActor } from '../../run/actor.js';
import { expectWrites, forFlavor, type Run } from '../../run/run.js';
import { settleTags } from '../write/moving-tags.js';
import { describeRefusal, type Refusal } from '../write/refusal.js';
import { isWrite } from '../write/tag-writer.js';
import type { ReleaseResult } from '../write/target-write.js';
import { applyWrites } from '../write/write-releases.js';
import { readChannel } from './channel-state.js';
import { checkEvidence } from './evidence.js';
import { noVerifiedTag, planMove, type StagePlan } from './move-plan.js';
import { ChannelGate, type Hold } from './next-release.js';
import { Parents } from './parents.js';
import { readReleaseTree } from './release-tree.js';

export type PromotionMove = Pick<
  Intent,
  'action' | 'from' | 'to' | 'moving' | 'allowPartial' | 'forced' | 'reason' | 'evidence'
>;

export interface TransitionResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly flavor: string;
  /** Absent for the verified tags. */
  readonly channel?: string;
  /** The newer releases that the channel did not take, and why. */
  readonly holds?: readonly Hold[];
  /** Whether a moving tag was created or moved, or in a dry run would be. False if all were in place already. */
  readonly moved: boolean;
  readonly from?: HistoryPoint;
  readonly to?: HistoryPoint;
  readonly evidence: Intent['evidence'];
  readonly refusals: readonly Refusal[];
  readonly images: readonly (ReleaseResult & { readonly flavor: string; readonly stage: Stage })[];
}

const MOST_STARTS = 8;

/** Another command has added to the history since this one read it. */
export class HistoryChanged extends Error {}

/** One flavor's verified tags, or its tags in a channel, and their history. Every move records its intent, writes the tags, then records completion. */
export class Promotions {
  readonly run: Run;
  readonly flavor: Flavor;
  /** `verified`, or a channel. */
  readonly channel: string;
  /** Of the final image. */
  readonly releases: FlavorReleases;
  readonly #history: FlavorHistory;
  #holdLease?: () => Promise<void>;

  private constructor(run: Run, flavor: Flavor, channel: string) {
    this.run = run;
    this.flavor = flavor;
    this.channel = channel;
    this.releases = run.releases.open(flavor);
    this.#history = new FlavorHistory(run.staging.own, flavor.name, channel);
  }

  /** With `newest`, only so many entries are read, which is enough to look, but not to move a tag. */
  static async open(
    given: Run,
    name: string,
    options: { readonly channel?: string; readonly newest?: number } = {},
  ): Promise<Promotions> {
    const flavor = findFlavor(given.project, name);
    const channel = parseChannelName(given.project, options.channel);
    const promotions = new Promotions(forFlavor(given, flavor), flavor, channel);
    if ((await promotions.releases.verifiedTags(channel)).length === 0) throw noVerifiedTag(flavor, channel);
    await promotions.#history.read(options.newest);
    return promotions;
  }

  /** Runs a promotion or rollback. If another one gets in first, it starts again, so its guards judge what that one left. */
  static async change(
    given: Run,
    {
      flavor,
      channel,
      action,
    }: { readonly flavor: string; readonly channel?: string; readonly action: Intent['action'] },
    work: (promotions: Promotions) => Promise<TransitionResult>,
  ): Promise<TransitionResult> {
    const { staging } = forFlavor(given, findFlavor(given.project, flavor));
    for (let start = 0; start < MOST_STARTS; start++) {
      try {
        return await given.leases.protect(staging, action === 'promote' ? 'promotion' : action, async (hold) => {
          const promotions = await Promotions.open(given, flavor, { channel });
          promotions.#holdLease = hold;
          return work(promotions);
        });
      } catch (error) {
        if (!(error instanceof HistoryChanged)) throw error;
        // Two commands may each have given way to the other.
        await pause(Math.random() * 100 * 2 ** start, given.context.signal);
        given.registries.expireTags();
      }
    }
    throw new ImgbuildError('refused', 'tag-moved', `other commands keep changing the history of ${flavor}`, {
      hint: 'Run the command again.',
    });
  }

  get entries(): readonly HistoryEntry[] {
    return this.#history.entries;
  }

  get timeline(): Timeline {
    return replay(this.entries);
  }

  /** The channel as results and entries name it: they leave out `verified`. */
  get namedChannel(): string | undefined {
    return this.channel === VERIFIED ? undefined : this.channel;
  }

  /** What the tags point at now, by its digest in the main repository. */
  async current(): Promise<Digest | undefined> {
    if (this.channel === VERIFIED) return this.releases.verifiedDigest();
    return (await readChannel(this.run, this.flavor, this.channel)).digest;
  }

  /** The point under the name that its release has now. One whose tags are gone keeps the name that it had. */
  async name(point: HistoryPoint): Promise<HistoryPoint> {
    return { ...point, tag: (await this.releases.name(point.digest))?.tag ?? point.tag };
  }

  /** A digest that is or was verified, with the mealkit that the history has for it. */
  findPoint(digest: Digest): Promise<HistoryPoint> {
    return this.name(this.timeline.line.findLast((point) => point.digest === digest) ?? { digest });
  }

  async refused(move: Partial<PromotionMove>, refusals: readonly Refusal[], dryRun = false): Promise<TransitionResult> {
    if (await this.#history.hasChanged()) throw new HistoryChanged();
    const details = refusals.map(describeRefusal);
    this.run.context.emit({
      type: 'task-end',
      task: this.flavor.name,
      outcome: 'failed',
      message: 'refused',
      details,
    });
    return { ...this.#result(move, [], dryRun), outcome: 'refused', refusals };
  }

  /** A move that changes nothing leaves no entry, though mirrors still catch up. */
  async apply(move: PromotionMove, dryRun = false, id = randomBytes(4).toString('hex')): Promise<TransitionResult> {
    const { run, flavor } = this;
    const isRecorded = this.timeline.line.at(-1)?.digest === move.to.digest && move.from?.digest === move.to.digest;
    if (!dryRun) this.#expectWrites();
    const plans = await this.#plan(move);
    if (dryRun) return this.#write(move, plans, true);
    if (isRecorded) {
      const result = await this.#write(move, plans, false);
      if (plans.some(({ writes }) => writes.some(({ plan }) => plan?.changes.some(isWrite))))
        await this.#followHistory(move);
      if (result.outcome === 'done') await this.#updateSummaries();
      return result;
    }

    // A refusal must leave no intent behind.
    const writes = plans.flatMap((plan) => plan.writes);
    if (writes.some(({ result }) => result.status === 'refused') || writes[0]?.result.status === 'failed')
      return { ...(await this.#write(move, plans, true)), dryRun: false, moved: false };
    const sequence = (this.entries.at(-1)?.sequence ?? 0) + 1;
    const actor = await readActor(run.project.home, run.context);
    const stored = writes[0]?.plan?.assembly.root.descriptor.digest;
    const skipped = move.action === 'rollback' ? listSkipped(this.timeline, move.from?.digest, move.to.digest) : [];
    const intent: Intent = {
      version: HISTORY_VERSION,
      flavor: flavor.name,
      channel: this.namedChannel,
      sequence,
      id,
      ...move,
      storedAs: stored === move.to.digest ? undefined : stored,
      firstAt: findFirstArrival(this.entries, move.to.digest),
      skipped: skipped.length > 0 ? skipped : undefined,
      at: new Date().toISOString(),
      ...actor,
    };
    await this.#holdLease?.();
    await run.staging.prepare();
    if (!(await this.#history.add(intent))) throw new HistoryChanged();
    return this.finish(intent, plans);
  }

  /** What finishing this move would write. */
  async preview(move: PromotionMove): Promise<TransitionResult> {
    return this.#write(move, await this.#plan(move), true);
  }

  async finish(intent: Intent, plans?: readonly StagePlan[]): Promise<TransitionResult> {
    this.#expectWrites();
    const result = await this.#write(intent, plans ?? (await this.#plan(intent)), false);
    if (result.outcome === 'done') await markIntent(this.run.staging.own, intent, 'done');
    await this.#followHistory(intent);
    if (result.outcome === 'done') await this.#updateSummaries();
    return result;
  }

  /** Finishes what a killed run left open. If that cannot be done, the next move takes its place. */
  async finishOpen(): Promise<TransitionResult | undefined> {
    const { open } = this.timeline;
    if (!open || (await this.#hasLostEvidence(open))) return undefined;
    const noun = open.action === 'promote' ? 'promotion' : 'rollback';
    this.run.context.emit({
      type: 'notice',
      message: `finishing the ${noun} that ${open.by} began at ${open.at}`,
    });
    return this.finish(open);
  }

  /** The tags have moved by now, and without the summaries later commands are only slower. */
  #updateSummaries(): Promise<void> {
    const { context, staging } = this.run;
    const update = async (): Promise<void> => {
      await this.#history.updateSummary();
      // `report` writes nothing to any registry, so its summary is kept up here.
      if (this.channel === VERIFIED) await new Trends(staging, this.releases).updateSummary(context.signal);
    };
    return attempt(context.signal, update, (reason) => {
      context.emit(warningAbout(this.flavor.name, `cannot store a summary in staging: ${reason}`));
    });
  }

  #expectWrites(): void {
    expectWrites(this.run, [this.flavor]);
    for (const { target } of this.releases.channelRepositories(this.channel))
      this.run.registries.expectWrites(target.repository);
  }

  #plan(move: PromotionMove): Promise<StagePlan[]> {
    return planMove(this.run, this.releases, {
      ...move,
      channel: this.channel,
      isSuperseded: () => this.#history.hasChanged(),
    });
  }

  /** This command's writes may have landed after those of a later entry, so that entry's tags are written again. */
  async #followHistory({ moving }: PromotionMove): Promise<void> {
    const run = { ...this.run, context: { ...this.run.context, emit: () => undefined } };
    for (let added; (added = await this.#history.readAdded()).length > 0;) {
      const last = added.at(-1);
      const lastMoving = moving ? added.findLast((entry) => entry.moving) : undefined;
      for (const entry of new Set([lastMoving, last].filter((each) => each !== undefined))) {
        const plans = await this.#plan({ ...entry, moving: entry === lastMoving });
        const results = await applyWrites(
          plans.map(({ writes }) => writes),
          run,
          {},
        );
        const reason = results.flat().find((result) => result.reason)?.reason;
        if (reason === undefined) continue;
        throw failure(
          'tag-moved',
          `a later command moved the ${this.channel} tags of ${entry.flavor}, and they may have gone back since: ${reason}`,
          {
            hint: `Run "imgbuild promote ${entry.flavor} --image ${entry.to.digest}${entry.channel ? ` --to ${entry.channel}` : ''}".`,
          },
        );
      }
    }
  }

  /** The mealkit follows its final: it moves only once that has. */
  async #write(move: PromotionMove, plans: readonly StagePlan[], dryRun: boolean): Promise<TransitionResult> {
    const { run } = this;
    const applied: StagePlan[] = [];
    const doneAs = move.action === 'promote' ? 'promoted' : 'rolled back';
    const confirmLease = (): Promise<void> => run.leases.confirm(run.staging);
    for (const plan of plans) {
      if (['refused', 'failed'].includes(applied[0]?.writes[0]?.result.status ?? '')) break;
      await applyWrites([plan.writes], run, { dryRun, doneAs, holdLease: this.#holdLease, confirmLease });
      applied.push(plan);
    }
    // A publish may have moved the final's tags while the mealkit's were written.
    if (move.moving && !dryRun && applied.length > 1)
      await settleTags(
        applied.map(({ writes }) => writes),
        run,
      );
    const images = applied.flatMap(({ stage, writes }) =>
      writes.map(({ result }) => ({ flavor: this.flavor.name, stage, ...result })),
    );
    return this.#result(move, images, dryRun);
  }

  /** A suite may have failed, or changed, since a promotion was killed before it moved the tag. Or an earlier stage has rolled the release back. */
  async #hasLostEvidence({ action, to, forced }: Intent): Promise<boolean> {
    if (action !== 'promote' || forced.length > 0 || (await this.current()) === to.digest) return false;
    if (this.namedChannel && (await new ChannelGate(this.run, this.flavor, this.channel).findRollback(to))) return true;
    const { images } = await readReleaseTree(this.run, this.releases, to.digest);
    const { gaps } = await checkEvidence(this.run, this.flavor, images, to.digest);
    const subject = { flavor: this.flavor, images, release: this.releases.tags.read(to.tag ?? ''), wasVerified: true };
    return gaps.length > 0 || (await new Parents(this.run).listHolds(subject)).length > 0;
  }

  #result(
    { from, to, evidence = [] }: Partial<PromotionMove>,
    images: TransitionResult['images'],
    dryRun: boolean,
  ): TransitionResult {
    const has = (wanted: string): boolean => images.some(({ status }) => status === wanted);
    const refusals = images.flatMap((image) => image.refusals ?? []);
    return {
      outcome: has('failed') ? 'failed' : has('refused') ? 'refused' : 'done',
      dryRun,
      flavor: this.flavor.name,
      channel: this.namedChannel,
      moved: images.some(({ changes, tags }) =>
        changes.some((each) => !each.fixed && isWrite(each) && tags.includes(each.name)),
      ),
      from,
      to,
      evidence,
      refusals,
      images,
    };
  }
}
