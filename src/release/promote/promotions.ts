import { randomBytes } from 'node:crypto';
import { usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { HISTORY_VERSION, type HistoryEntry, type HistoryPoint, type Intent } from '../../catalog/history/entry.js';
import { readHistory, recordCompletion, recordIntent } from '../../catalog/history/store.js';
import { replay, type Timeline } from '../../catalog/history/timeline.js';
import { Catalog, mainMovingTag, verifiedDigest, type Shelf } from '../../catalog/releases.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { parseReleaseOrder } from '../../config/tags/order.js';
import { readImageTree } from '../../oci/image.js';
import { readActor } from '../../run/actor.js';
import { forFlavor, type Run } from '../../run/run.js';
import { describeRefusal, type Refusal } from '../write/refusal.js';
import { writeReleases, type ReleaseResult, type ReleaseWrite } from '../write/write-releases.js';
import { checkEvidence } from './evidence.js';

export type PromotionMove = Pick<
  Intent,
  'action' | 'from' | 'to' | 'moving' | 'allowPartial' | 'forced' | 'reason' | 'evidence'
>;

export interface TransitionResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly flavor: string;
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
  #entries: HistoryEntry[] = [];

  private constructor(run: Run, flavor: Flavor) {
    this.run = run;
    this.flavor = flavor;
  }

  static async open(given: Run, name: string): Promise<Promotions> {
    const flavor = findFlavor(given.project, name);
    const promotions = new Promotions(forFlavor(given, flavor), flavor);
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

  async finalShelf(): Promise<Shelf> {
    const shelf = await new Catalog(this.run).shelf(this.flavor, 'final');
    if (mainMovingTag(shelf.verified) !== undefined) return shelf;
    throw usageError('no-verified-tag', `${this.flavor.name} has no moving verified tag of its own`, {
      hint: 'Add a rule with {{flavor}} under tags.verified.',
    });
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
    if (dryRun || isRecorded) return this.ship(move, dryRun);

    // A refusal must leave no intent behind.
    const quiet = { ...run, context: { ...run.context, emit: () => undefined } };
    const rehearsal = await this.ship(move, true, quiet);
    if (rehearsal.images.some(({ status }) => status === 'refused') || rehearsal.images[0]?.status === 'failed') {
      return { ...(await this.ship(move, true)), dryRun: false };
    }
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
    return this.finish(intent);
  }

  async finish(intent: Intent): Promise<TransitionResult> {
    const result = await this.ship(intent, false);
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
  async ship(move: PromotionMove, dryRun: boolean, run = this.run): Promise<TransitionResult> {
    const images: TransitionResult['images'][number][] = [];
    for (const [stage, digest] of [
      ['final', move.to.digest],
      ['mealkit', move.to.mealkit],
    ] as const) {
      if (!digest || !this.flavor.stages.includes(stage) || ['refused', 'failed'].includes(images[0]?.status ?? ''))
        continue;
      const [results = []] = await writeReleases([await this.#release(move, stage, digest)], run, { dryRun });
      images.push(...results.map((result) => ({ flavor: this.flavor.name, stage, ...result })));
    }
    return this.#result(move, images, dryRun);
  }

  /** A suite may have failed, or changed, since a promotion was killed before it moved the tag. */
  async #hasLostEvidence({ action, to, forced }: Intent): Promise<boolean> {
    const shelf = await this.finalShelf();
    if (action !== 'promote' || forced.length > 0 || (await verifiedDigest(shelf)) === to.digest) return false;
    const { images } = await readImageTree(shelf.store, to.digest);
    return (await checkEvidence(this.run, this.flavor, images, to.digest)).gaps.length > 0;
  }

  async #release(
    { action, to, moving, allowPartial }: PromotionMove,
    stage: Stage,
    digest: HistoryPoint['digest'],
  ): Promise<ReleaseWrite> {
    const { run, flavor } = this;
    const { store, verified, released } = await new Catalog(run, parseReleaseOrder(to.tag ?? '')?.date).shelf(
      flavor,
      stage,
    );
    return {
      name: `${flavor.name} ${stage}`,
      // Which release is the older one has been settled already, by their fixed tags.
      allow: { allowPartial, allowOlder: true, overwrite: run.mock },
      readSources: async () => [
        { name: `${formatRepository(store.repository)}@${digest}`, tree: await readImageTree(store, digest) },
      ],
      extraAttachments: ({ images }, { subjects }) => verdictReferrers(run.staging, images, subjects),
      destinations: verified.map(({ target, tags }, index) => ({
        // The main repository's digest is the one that was asked for, whatever its settings are by now.
        target: index === 0 ? { ...target, attestations: true, mediaTypes: 'keep' } : target,
        tags: [...tags, ...(moving ? (released[index]?.tags ?? []) : [])].filter(
          ({ fixed }) => action === 'promote' || !fixed,
        ),
      })),
    };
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
      from,
      to,
      evidence,
      refusals,
      images,
    };
  }
}
