import { randomBytes } from 'node:crypto';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { HISTORY_VERSION, type HistoryEntry, type HistoryPoint, type Intent } from '../../catalog/history/entry.js';
import { readHistory, recordCompletion, recordIntent } from '../../catalog/history/store.js';
import { replay, type Timeline } from '../../catalog/history/timeline.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { readImageTree } from '../../oci/image.js';
import { readActor } from '../../run/actor.js';
import { forFlavor, type Run } from '../../run/run.js';
import { describeRefusal, type Refusal } from '../write/refusal.js';
import { isWrite } from '../write/tag-writer.js';
import { applyWrites, type ReleaseResult } from '../write/write-releases.js';
import { checkEvidence } from './evidence.js';
import { noVerifiedTag, planMove, type StagePlan } from './move-plan.js';

export type PromotionMove = Pick<
  Intent,
  'action' | 'from' | 'to' | 'moving' | 'allowPartial' | 'forced' | 'reason' | 'evidence'
>;

export interface TransitionResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly flavor: string;
  /** Whether a moving tag was created or moved, or in a dry run would be. False if all were in place already. */
  readonly moved: boolean;
  readonly from?: HistoryPoint;
  readonly to?: HistoryPoint;
  readonly evidence: Intent['evidence'];
  readonly refusals: readonly Refusal[];
  readonly images: readonly (ReleaseResult & { readonly flavor: string; readonly stage: Stage })[];
}

/** One flavor's verified tags and their history. Every move records its intent, writes the tags, then records completion. */
export class Promotions {
  readonly run: Run;
  readonly flavor: Flavor;
  /** Of the final image. */
  readonly releases: FlavorReleases;
  #entries: HistoryEntry[] = [];

  private constructor(run: Run, flavor: Flavor) {
    this.run = run;
    this.flavor = flavor;
    this.releases = run.releases.open(flavor);
  }

  static async open(given: Run, name: string): Promise<Promotions> {
    const flavor = findFlavor(given.project, name);
    const promotions = new Promotions(forFlavor(given, flavor), flavor);
    if ((await promotions.releases.verifiedTags()).length === 0) throw noVerifiedTag(flavor);
    const store = promotions.run.staging.own;
    promotions.#entries = await readHistory(store, flavor.name);
    return promotions;
  }

  get entries(): readonly HistoryEntry[] {
    return this.#entries;
  }

  get timeline(): Timeline {
    return replay(this.#entries);
  }

  /** The point under the name that its release has now. One whose tags are gone keeps the name that it had. */
  async name(point: HistoryPoint): Promise<HistoryPoint> {
    return { ...point, tag: (await this.releases.name(point.digest))?.tag ?? point.tag };
  }

  /** A digest that is or was verified, with the mealkit that the history has for it. */
  findPoint(digest: Digest): Promise<HistoryPoint> {
    return this.name(this.timeline.line.findLast((point) => point.digest === digest) ?? { digest });
  }

  refused(move: Partial<PromotionMove>, refusals: readonly Refusal[], dryRun = false): TransitionResult {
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
    const plans = await planMove(run, this.releases, move);
    if (dryRun || isRecorded) return this.#write(move, plans, dryRun);

    // A refusal must leave no intent behind.
    const writes = plans.flatMap((plan) => plan.writes);
    if (writes.some(({ result }) => result.status === 'refused') || writes[0]?.result.status === 'failed')
      return { ...(await this.#write(move, plans, true)), dryRun: false, moved: false };
    const sequence = (this.#entries.at(-1)?.sequence ?? 0) + 1;
    const actor = await readActor(run.project.home, run.context);
    const intent: Intent = {
      version: HISTORY_VERSION,
      flavor: flavor.name,
      sequence,
      id,
      ...move,
      at: new Date().toISOString(),
      ...actor,
    };
    await run.staging.prepare();
    await recordIntent(run.staging.own, intent);
    this.#entries.push({ ...intent, completed: false });
    return this.finish(intent, plans);
  }

  /** What finishing this move would write. */
  async preview(move: PromotionMove): Promise<TransitionResult> {
    return this.#write(move, await planMove(this.run, this.releases, move), true);
  }

  async finish(intent: Intent, plans?: readonly StagePlan[]): Promise<TransitionResult> {
    const result = await this.#write(intent, plans ?? (await planMove(this.run, this.releases, intent)), false);
    if (result.outcome !== 'done') return result;
    await recordCompletion(this.run.staging.own, intent);
    this.#entries = this.#entries.map((entry) => (entry.id === intent.id ? { ...entry, completed: true } : entry));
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

  /** The mealkit follows its final: it moves only once that has. */
  async #write(move: PromotionMove, plans: readonly StagePlan[], dryRun: boolean): Promise<TransitionResult> {
    const images: TransitionResult['images'][number][] = [];
    const doneAs = move.action === 'promote' ? 'promoted' : 'rolled back';
    for (const { stage, writes } of plans) {
      if (['refused', 'failed'].includes(images[0]?.status ?? '')) break;
      const [results = []] = await applyWrites([writes], this.run, { dryRun, doneAs });
      images.push(...results.map((result) => ({ flavor: this.flavor.name, stage, ...result })));
    }
    return this.#result(move, images, dryRun);
  }

  /** A suite may have failed, or changed, since a promotion was killed before it moved the tag. */
  async #hasLostEvidence({ action, to, forced }: Intent): Promise<boolean> {
    if (action !== 'promote' || forced.length > 0 || (await this.releases.verifiedDigest()) === to.digest) return false;
    const { images } = await readImageTree(this.releases.store, to.digest);
    return (await checkEvidence(this.run, this.flavor, images, to.digest)).gaps.length > 0;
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
