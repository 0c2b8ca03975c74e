import { allFinished } from '../../base/collections.js';
import { failure, ImgbuildError } from '../../base/errors.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import type { TagClaims } from '../../catalog/releases/tag-claims.js';
import { manifestName } from '../../oci/content.js';
import type { DestinationPlan } from './plan.js';
import type { TagChange } from './tag-guards.js';

export function isWrite({ action }: TagChange): boolean {
  return action === 'create' || action === 'move';
}

/**
 * Writes the fixed tags, or the moving ones, and gives what became of each.
 * A registry has no compare-and-swap, so each tag is compared just before its write and read back after it.
 */
export async function writeTags(
  plan: DestinationPlan,
  kind: 'fixed' | 'moving',
  onWritten: (tag: string) => void,
): Promise<TagChange[]> {
  const changes = plan.changes.filter(({ fixed }) => fixed === (kind === 'fixed'));
  const writes = changes.filter(isWrite);
  if (writes.length === 0) return changes;
  const [, claims] = await Promise.all([
    allFinished(writes.map((change) => compare(plan, change))),
    // A copy can take an hour, and a later release may have been published meanwhile.
    kind === 'moving' && !plan.allow.allowOlder ? readClaimsAgain(plan) : undefined,
  ]);
  return allFinished(
    changes.map(async (change): Promise<TagChange> => {
      if (!isWrite(change)) return change;
      if (claims?.findLater(change.name)) return { ...change, action: 'hold' };
      await write(plan, change);
      onWritten(change.name);
      return change;
    }),
  );
}

async function compare({ store }: DestinationPlan, { name, from, to }: TagChange): Promise<void> {
  const now = (await store.resolve(name))?.digest;
  if (now !== from && now !== to) throw movedByAnother(manifestName(store, name), now);
}

async function write({ store, assembly }: DestinationPlan, { name, from, to }: TagChange): Promise<void> {
  const refusal = await store.putManifest(assembly.root, { tag: name, replaces: from }).catch((error: unknown) => {
    // Another publisher may have written the same digest, and an immutable tag refuses even that.
    if (error instanceof ImgbuildError && ['tag-moved', 'tag-immutable'].includes(error.code)) return error;
    throw error;
  });
  const now = (await store.resolve(name))?.digest;
  if (now === to) return;
  if (refusal) throw refusal.code === 'tag-moved' ? movedByAnother(manifestName(store, name), now) : refusal;
  throw failure(
    'read-back-failed',
    `${manifestName(store, name)} was written, but ${describeHeld(now)} instead of ${shortDigest(to)}`,
    {
      hint: 'Another publisher may be at work, or the registry rewrites manifests. Run the command again.',
    },
  );
}

function movedByAnother(name: string, now: Digest | undefined): ImgbuildError {
  return new ImgbuildError(
    'refused',
    'tag-moved',
    `another writer changed ${name} since the plan was made: it ${describeHeld(now)}`,
    {
      hint: 'Run the command again.',
    },
  );
}

function describeHeld(digest: Digest | undefined): string {
  return digest ? `holds ${shortDigest(digest)}` : 'holds nothing';
}

async function readClaimsAgain({
  store: { tags },
  plannedAt,
  readClaims,
}: DestinationPlan): Promise<TagClaims | undefined> {
  if (!readClaims) return undefined;
  // The plan's listing is too old. A later one serves for a few seconds, since a whole family reaches this point at about the same time.
  tags.expire(Math.min(5000, performance.now() - plannedAt));
  return readClaims();
}
