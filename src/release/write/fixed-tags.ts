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

interface Rival {
  readonly tag: string;
  readonly digest: Digest;
}

/** Writes one release's fixed tags, the main repository's first. Of two publishers that want a tag, one is refused. */
export async function writeFixedTags(group: readonly TargetWrite[], access: Access): Promise<void> {
  const [main, ...mirrors] = group;
  if (!main?.plan || !group.some(({ plan }) => plan && listWrites(plan).length > 0)) return;
  const { overwrite } = main.plan.allow;
  // A mirror that holds releases in another form cannot say which digest a rival has in the main repository.
  const exactMirrors = mirrors.filter(({ plan, result }) => plan && result.digest === main.result.digest);
  const witnesses = overwrite || exactMirrors.length > 0 ? [] : listMoving(main.plan).slice(0, 1);
  let before: HeldTags | undefined;
  await Promise.all([
    findRival(overwrite ? [] : group, group, access),
    attempt(main, async (_, { store }) => void (before = await readTags(store, witnesses)), access),
  ]);

  await attempt(main, put, access);
  if (!overwrite && main.written.length > 0) {
    const check = async (_: TargetWrite, plan: DestinationPlan): Promise<void> => {
      const [, inMirror, after] = await Promise.all([
        findRival([main], group, access),
        findRival(exactMirrors, group, access),
        readTags(plan.store, witnesses),
      ]);
      const moved = [...after].find(([name, digest]) => digest !== before?.get(name))?.[1];
      if (inMirror) await giveBack(plan, inMirror);
      else if (moved && main.plan && (await hasLostItsTag(plan, moved)))
        for (const { name: tag } of listWrites(plan)) {
          refuseTaken(group, plan, { tag, digest: moved });
          await giveBack(plan, { tag, digest: moved });
        }
    };
    await attempt(main, check, access);
  }
  stopMirrors(group);
  await allFinished(mirrors.map((mirror) => attempt(mirror, put, access)));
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
  const handOverAll = async ({ written }: TargetWrite, { store, changes }: DestinationPlan): Promise<void> => {
    const own = changes.filter(({ name, fixed }) => written.includes(name) && (!fixed || name === lost.name));
    const now = await readTags(store, own);
    for (const { name, to } of own) if (now.get(name) === to) await handOver(store, name, digest, to);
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
    for (const [tag, digest] of await readTags(plan.store, listWrites(plan)))
      if (digest && digest !== plan.assembly.root.descriptor.digest)
        refuseTaken(group, plan, (rival = { tag, digest }));
  };
  await allFinished(writes.map((write) => attempt(write, look, access)));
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
