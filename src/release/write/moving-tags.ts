import { allFinished } from '../../base/collections.js';
import { failure } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { HistoryPoint } from '../../catalog/history/entry.js';
import type { TagClaims } from '../../catalog/releases/tag-claims.js';
import type { Release } from '../../config/tags/pattern.js';
import { manifestName } from '../../oci/content.js';
import { pause } from '../../oci/pause.js';
import type { Store } from '../../oci/store.js';
import type { Access } from '../../run/access.js';
import { yieldIfReplaced } from './fixed-tags.js';
import type { DestinationPlan } from './plan.js';
import { planTags, type TagChange } from './tag-guards.js';
import { handOver, isWrite, movedByAnother, readBackFailed, readTags, writeTag, type HeldTags } from './tag-writer.js';
import { attempt, noteChange, noteWritten, refuse, type TargetWrite } from './target-write.js';

const MOST_ROUNDS = 6;
/** For this long, the check of a release's fixed tags also serves as the look before its moving tags are written. */
const SEEN_SERVES_MS = 500;

/** One repository's tags, as one round found them. */
interface Survey {
  readonly held: HeldTags;
  readonly claims?: TagClaims;
  /** The release that a rollback has given the moving tags to. */
  readonly restored?: HistoryPoint;
}

/**
 * Writes the moving tags of releases that belong together, in every repository. It then reads all of their tags again
 * and repairs what another command did meanwhile, until a round finds nothing to write.
 */
export async function settleTags(groups: readonly (readonly TargetWrite[])[], access: Access): Promise<void> {
  const writes = groups.flat();
  if (writes.some(({ plan }) => plan?.changes.some(isWrite))) await new Settlement(groups, access).finish();
}

class Settlement {
  readonly #groups: readonly (readonly TargetWrite[])[];
  readonly #access: Access;
  readonly #surveys = new Map<TargetWrite, Survey>();
  /** What this command last wrote to each moving tag, by its full name. */
  readonly #put = new Map<string, Digest>();
  #round = 0;
  #hasWritten = false;
  #lastWriteAt = 0;
  #isSuperseded?: Promise<boolean>;

  constructor(groups: readonly (readonly TargetWrite[])[], access: Access) {
    this.#groups = groups;
    this.#access = access;
  }

  async finish(): Promise<void> {
    const access = this.#access;
    const each = (step: Parameters<typeof attempt>[1]): Promise<unknown> =>
      allFinished(this.#groups.flat().map((write) => attempt(write, step, access)));
    do {
      // Two commands that both may take a tag must not keep taking it from each other.
      if (this.#round > 2) await pause(Math.random() * 200 * this.#round, access.context.signal);
      [this.#hasWritten, this.#isSuperseded] = [false, undefined];
      await each((write, plan) => this.#survey(write, plan));
      for (const group of this.#groups) {
        const [main] = group;
        const held = main && this.#surveys.get(main)?.held;
        if (held) await attempt(main, () => yieldIfReplaced(group, held, access), access);
      }
      await each(async (write, plan) => {
        await allFinished(write.result.changes.map((change) => this.#settle(write, plan, change)));
      });
      this.#lastWriteAt = performance.now();
      this.#round++;
    } while (this.#hasWritten as boolean);
  }

  async #survey(write: TargetWrite, plan: DestinationPlan): Promise<void> {
    const { store, changes, plannedAt, allow } = plan;
    // A copy can take an hour, so the plan's listing is too old. Before the first write, a later one serves for a few
    // seconds, since a whole family gets here at about the same time. After a write, only a listing begun since then does.
    const age = performance.now() - (this.#round === 0 ? plannedAt : this.#lastWriteAt);
    const movesTag = write.result.changes.some(
      (change) => !change.fixed && (isWrite(change) || this.#put.has(manifestName(store, change.name))),
    );
    const needsClaims = movesTag && !allow.allowOlder;
    if (needsClaims) store.tags.expire(Math.min(5000, age));
    const { seen } = write;
    write.seen = undefined;
    const hasPut = changes.some(({ name, fixed, to }) => !fixed && this.#put.get(manifestName(store, name)) === to);
    const digest = this.#mainOf(write)?.result.digest ?? plan.assembly.root.descriptor.digest;
    const [held, claims, restored] = await Promise.all([
      seen && performance.now() - seen.at < SEEN_SERVES_MS ? seen.held : readTags(store, changes),
      needsClaims ? plan.readClaims?.() : undefined,
      hasPut && !allow.allowOlder ? write.release.findRestored?.(digest, age) : undefined,
    ]);
    this.#surveys.set(write, { held, claims, restored });
  }

  #mainOf(write: TargetWrite): TargetWrite | undefined {
    return this.#groups.find((each) => each.includes(write))?.[0];
  }

  async #settle(write: TargetWrite, plan: DestinationPlan, change: TagChange): Promise<void> {
    const { name, fixed, from, to } = change;
    const { held, claims, restored } = this.#surveys.get(write) ?? {};
    const now = held?.get(name);
    const later = fixed ? undefined : claims?.findLater(name);
    const put = this.#put.get(manifestName(plan.store, name));
    if (later && put && now === put) return this.#handOver(write, plan, change, later);
    if (restored && put === to && now === to && !fixed) return this.#followRollback(write, plan, change, restored);
    if (now === to || change.action === 'hold') return;
    if (later) {
      this.#hold(write, change);
      return;
    }
    // The main repository decides who has a fixed tag, and `yieldIfReplaced` has found that it is this release.
    if (fixed && !plan.allow.overwrite && this.#mainOf(write) === write) return;
    if (await (this.#isSuperseded ??= write.release.isSuperseded?.())) return;

    const isAsPlanned = isWrite(change) && now === from && !write.written.includes(name);
    const next = fixed || isAsPlanned ? change : await this.#planAgain(write, plan, change, now);
    if (!next) return;
    if (next.action === 'hold') {
      this.#hold(write, change);
      return;
    }
    if (this.#round >= MOST_ROUNDS) throw readBackFailed(plan.store, change, now);
    this.#hasWritten = true;
    if (!(await writeTag(plan.store, name, plan.assembly.root, now))) return;
    this.#put.set(manifestName(plan.store, name), to);
    noteWritten(write, isWrite(change) ? change : next);
  }

  /** Another command has moved the tag, so the guards judge it as if this one had started afterwards. */
  async #planAgain(
    write: TargetWrite,
    plan: DestinationPlan,
    change: TagChange,
    now: Digest | undefined,
  ): Promise<TagChange | undefined> {
    const { store, platforms, allow, readClaims } = plan;
    const { registries, mock } = this.#access;
    // Nothing orders releases that have no fixed tags. The other writer keeps the tags, unless each now has some.
    if (!readClaims && !write.release.isSuperseded && !this.#holdsAnyTag()) {
      const isWritten = write.written.includes(change.name);
      throw isWritten ? readBackFailed(store, change, now) : movedByAnother(store, change.name, now);
    }
    registries.expireTags();
    const group = this.#groups.find((each) => each.includes(write)) ?? [];
    const withdrawn = await write.release.whyWithdrawn?.(group[0]?.result.digest ?? change.to);
    const state = { isEmpty: false, held: new Map([[change.name, now]]) };
    const release = { digest: change.to, platforms, withdrawn, mock };
    const { changes, refusals } = await planTags(store, [change], state, await readClaims?.(), release, allow);
    if (refusals.length === 0) return changes[0];
    refuse(group, refusals);
    return undefined;
  }

  #holdsAnyTag(): boolean {
    return [...this.#surveys].some(([{ written, result }, { held }]) =>
      written.some((name) => held.get(name) === result.digest),
    );
  }

  /** This command's write may have landed after that of a later release. */
  async #handOver(write: TargetWrite, plan: DestinationPlan, change: TagChange, later: Release): Promise<void> {
    const { store } = plan;
    const name = manifestName(store, change.name);
    const [digest, put] = [(await store.resolve(later.tag))?.digest, this.#put.get(name)];
    if (!digest || digest === put) return;
    const { releaseTags, destinations } = write.release;
    // The later release may be of another branch, and then a branch's tag is not its own.
    if (!later.version && !releaseTags?.[destinations.indexOf(write.destination)]?.moving.includes(change.name)) {
      throw failure(
        'tag-moved',
        `${later.tag} was published while ${name} was written, so that tag may have gone back`,
        {
          hint: `If ${later.tag} should have the tag, publish it again.`,
        },
      );
    }
    this.#hasWritten = await handOver(store, change.name, digest, put).then((done) => done || this.#hasWritten);
    this.#put.set(name, digest);
    if (change.action !== 'hold') this.#hold(write, change);
  }

  /** This command's write may have landed after that of a rollback of the same images. */
  async #followRollback(
    write: TargetWrite,
    { store }: DestinationPlan,
    change: TagChange,
    restored: HistoryPoint,
  ): Promise<void> {
    const main = this.#mainOf(write);
    const name = manifestName(store, change.name);
    const digest =
      main?.plan && main !== write ? await findInMirror(store, main.plan.store, restored) : restored.digest;
    if (!(await handOver(store, change.name, digest, change.to))) {
      throw failure(
        'tag-moved',
        `this release was rolled back while ${name} was written, and that tag still holds it`,
        {
          hint: `Run "imgbuild rollback" with "--moving --to ${restored.digest}".`,
        },
      );
    }
    this.#hasWritten = true;
    this.#put.set(name, digest);
    this.#hold(write, change);
  }

  #hold(write: TargetWrite, change: TagChange): void {
    noteChange(write, { ...change, action: 'hold' });
    const message = `${write.result.repository}:${change.name} stays, because a later release or a rollback took it meanwhile`;
    this.#access.context.emit({ type: 'warning', message });
  }
}

/** A mirror may hold a release in another form, and then only the release's fixed tag leads to it. */
async function findInMirror(mirror: Store, main: Store, { digest, tag }: HistoryPoint): Promise<Digest> {
  if (tag === undefined || (await main.resolve(tag))?.digest !== digest) return digest;
  return (await mirror.resolve(tag))?.digest ?? digest;
}
