import pLimit from 'p-limit';
import { allFinished } from '../../base/collections.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { manifestName } from '../../oci/content.js';
import { pause } from '../../oci/pause.js';
import type { Access } from '../../run/access.js';
import type { DestinationPlan } from './plan.js';
import type { TagChange } from './tag-guards.js';
import { handOver, isWrite, readBackFailed, readTags, writeTag, type HeldTags } from './tag-writer.js';
import { attempt, noteWritten, refuse, stopMirrors, type TargetWrite } from './target-write.js';

/** How long another publisher gets to give back a tag that it overwrote. */
const GIVE_BACK_MS = 1000;
/** For this long, a look at the fixed tags serves for their write. */
const LOOK_SERVES_MS = 1000;

interface Rival {
  readonly tag: string;
  readonly digest: Digest;
}

/**
 * Writes the fixed tags of one flavor's releases in order, so that a promotion that sees a final image also finds its
 * mealkit. Of two publishers that want a tag, one is refused.
 */
export async function writeFixedTags(flavor: readonly (readonly TargetWrite[])[], access: Access): Promise<void> {
  let earlier = Promise.resolve();
  for (const group of flavor) {
    const [main] = group;
    if (!main?.plan || !group.some(({ plan }) => plan && listWrites(plan).length > 0)) continue;
    const tags = new FixedTags(main, main.plan, group, access);
    // Only the write has to wait for the check of the release before.
    await allFinished([earlier, tags.lookBefore()]);
    refuseLaterStages(flavor);
    // That wait includes the writes to its mirrors, and a mirror in trouble can take minutes.
    if (tags.isLookOld) await tags.lookBefore();
    await attempt(main, put, access);
    earlier = tags.checkAndMirror();
  }
  await earlier;
  refuseLaterStages(flavor);
}

/** Otherwise two publishers of one date could end with the mealkit of one and the final image of the other. */
export function refuseLaterStages([first = [], ...later]: readonly (readonly TargetWrite[])[]): void {
  const taken = first[0]?.result.refusals?.filter(({ code }) => code === 'fixed-tag-exists') ?? [];
  const wouldTag = ({ plan }: TargetWrite): boolean => plan?.changes.some(isWrite) ?? false;
  for (const group of later) if (taken.length > 0 && group.some(wouldTag)) refuse(group, taken);
}

/** What comes before and after the write of one release's fixed tags in its main repository. */
class FixedTags {
  readonly #main: TargetWrite;
  readonly #group: readonly TargetWrite[];
  readonly #access: Access;
  readonly #overwrite: boolean;
  /** A mirror that holds releases in another form cannot say which digest a rival has in the main repository. */
  readonly #exactMirrors: readonly TargetWrite[];
  /** Without such a mirror, a rival shows itself by moving this tag. */
  readonly #witnesses: readonly TagChange[];
  #before?: HeldTags;
  #lookedAt = 0;

  constructor(main: TargetWrite, plan: DestinationPlan, group: readonly TargetWrite[], access: Access) {
    this.#main = main;
    this.#group = group;
    this.#access = access;
    this.#overwrite = plan.allow.overwrite ?? false;
    this.#exactMirrors = group.slice(1).filter((each) => each.plan && each.result.digest === main.result.digest);
    this.#witnesses = this.#overwrite || this.#exactMirrors.length > 0 ? [] : listMoving(plan).slice(0, 1);
  }

  get isLookOld(): boolean {
    return performance.now() - this.#lookedAt > LOOK_SERVES_MS;
  }

  async lookBefore(): Promise<void> {
    const readWitnesses = async (_: TargetWrite, { store }: DestinationPlan): Promise<void> => {
      this.#before = await readTags(store, this.#witnesses);
    };
    await allFinished<unknown>([
      findRival(this.#overwrite ? [] : this.#group, this.#group, this.#access),
      attempt(this.#main, readWitnesses, this.#access),
    ]);
    this.#lookedAt = performance.now();
  }

  async checkAndMirror(): Promise<void> {
    if (!this.#overwrite && this.#main.written.length > 0)
      await attempt(this.#main, (_, plan) => this.#check(plan), this.#access);
    stopMirrors(this.#group);
    await allFinished(this.#group.slice(1).map((mirror) => attempt(mirror, put, this.#access)));
  }

  async #check(plan: DestinationPlan): Promise<void> {
    const [main, group] = [this.#main, this.#group];
    const [after, inMirror] = await Promise.all([
      readTags(plan.store, plan.changes).then((held) => {
        refuseIfTaken(group, plan, held);
        return held;
      }),
      findRival(this.#exactMirrors, group, this.#access),
    ]);
    // A mirror is repaired from what the main repository holds after the mirror's own write.
    if (group.length === 1) main.seen = { held: after, at: performance.now() };
    const moved = this.#witnesses.map(({ name }) => after.get(name) !== this.#before?.get(name) && after.get(name))[0];
    if (inMirror) await giveBack(plan, inMirror);
    else if (moved && main.plan && (await hasLostItsTag(plan, moved)))
      for (const { name: tag } of listWrites(plan)) {
        refuseTaken(group, plan, { tag, digest: moved });
        await giveBack(plan, { tag, digest: moved });
      }
  }
}

/** If another publisher has taken a fixed tag in the main repository, hands it every tag that this release was given. */
export async function yieldIfReplaced(group: readonly TargetWrite[], held: HeldTags, access: Access): Promise<void> {
  const [main] = group;
  const plan = main?.plan;
  const lost = plan?.changes.find(({ fixed, name, to }) => fixed && held.has(name) && held.get(name) !== to);
  if (!main || !plan || !lost || plan.allow.overwrite) return;
  await pause(GIVE_BACK_MS, access.context.signal);
  const digest = (await plan.store.resolve(lost.name))?.digest;
  if (digest === lost.to) return;
  if (!digest) throw readBackFailed(plan.store, lost, digest);
  const handOverAll = async (
    { written }: TargetWrite,
    { store, changes, assembly }: DestinationPlan,
  ): Promise<void> => {
    const own = changes.filter(({ name, fixed }) => written.includes(name) && (!fixed || name === lost.name));
    const [now, here] = await Promise.all([readTags(store, own), store.resolve(lost.name)]);
    // A mirror may hold the other release in another form, and then only the fixed tag leads to it.
    const theirs = here && here.digest !== assembly.root.descriptor.digest ? here.digest : digest;
    for (const { name, to } of own) if (now.get(name) === to) await handOver(store, name, theirs, to);
  };
  await allFinished(group.map((write) => attempt(write, handOverAll, access)));
  refuseTaken(group, plan, { tag: lost.name, digest });
}

function listWrites({ changes }: DestinationPlan): TagChange[] {
  return changes.filter((change) => change.fixed && isWrite(change));
}

function listMoving({ changes }: DestinationPlan): TagChange[] {
  return changes.filter(({ fixed, action }) => !fixed && action !== 'hold');
}

async function put(write: TargetWrite, plan: DestinationPlan): Promise<void> {
  await allFinished(
    listWrites(plan).map(async (change) => {
      if (await writeTag(plan.store, change.name, plan.assembly.root, change.from)) noteWritten(write, change);
    }),
  );
}

/** Reads the fixed tags of `writes`. If one names another release, the whole group is refused. */
async function findRival(
  writes: readonly TargetWrite[],
  group: readonly TargetWrite[],
  access: Access,
): Promise<Rival | undefined> {
  let rival: Rival | undefined;
  const look = async (_: TargetWrite, plan: DestinationPlan): Promise<void> => {
    rival = refuseIfTaken(group, plan, await readTags(plan.store, listWrites(plan))) ?? rival;
  };
  await allFinished(writes.map((write) => attempt(write, look, access)));
  return rival;
}

function refuseIfTaken(group: readonly TargetWrite[], plan: DestinationPlan, held: HeldTags): Rival | undefined {
  let rival: Rival | undefined;
  for (const { name: tag, to } of listWrites(plan)) {
    const digest = held.get(tag);
    if (digest && digest !== to) refuseTaken(group, plan, (rival = { tag, digest }));
  }
  return rival;
}

/**
 * A write does not say what it replaced. But if all moving tags went to one digest during the write, and no other tag
 * names that digest, then its publisher had written this very fixed tag.
 */
async function hasLostItsTag(plan: DestinationPlan, digest: Digest): Promise<boolean> {
  const { store, changes, assembly } = plan;
  const moving = [...(await readTags(store, listMoving(plan))).values()];
  if (digest === assembly.root.descriptor.digest || moving.some((held) => held !== digest)) return false;
  store.tags.expire();
  const others = (await store.tags.list()).filter((tag) => !changes.some(({ name }) => name === tag));
  return !(await pLimit(16).map(others, async (tag) => (await store.resolve(tag))?.digest)).includes(digest);
}

async function giveBack({ store, assembly }: DestinationPlan, { tag, digest }: Rival): Promise<void> {
  const own = assembly.root.descriptor.digest;
  if ((await store.resolve(tag))?.digest === own) await handOver(store, tag, digest, own);
}

function refuseTaken(group: readonly TargetWrite[], { store }: DestinationPlan, { tag, digest }: Rival): void {
  const message = `another publisher gave ${manifestName(store, tag)} to another release (${shortDigest(digest)}) meanwhile`;
  const hint = 'Run the command again to see how this release can still be published.';
  refuse(group, [{ code: 'fixed-tag-exists', message, hint }], tag);
}
