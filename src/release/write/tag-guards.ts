import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import { releasesLike } from '../../catalog/releases.js';
import type { Tag } from '../../config/tags/evaluate.js';
import { compareReleaseOrders, isClaimedBy, parseReleaseOrder, type ReleaseOrder } from '../../config/tags/order.js';
import { requireManifest } from '../../oci/content.js';
import { listPlatforms } from '../../oci/image.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import { ALLOW_PARTIAL, type Allowances, type Refusal } from './refusal.js';

export type ReleaseTag = Pick<Tag, 'name' | 'fixed'>;

export interface TagChange extends ReleaseTag {
  /** `hold`: a later release has it, or this one was rolled back. */
  readonly action: 'create' | 'move' | 'keep' | 'hold';
  readonly from?: Digest;
  readonly to: Digest;
}

/** What a repository's tags were when the plan was made. */
export interface TagState {
  readonly listed: ReadonlySet<string>;
  readonly held: ReadonlyMap<string, Digest | undefined>;
}

export interface TagPlan {
  readonly changes: readonly TagChange[];
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
}

export async function readTagState(store: Store, tags: readonly ReleaseTag[]): Promise<TagState> {
  const listing = store.tags.list().then((names) => new Set(names));
  // A fixed tag is nearly always new. Should the list lag behind, the comparison before its write still sees it.
  const lookUp = async ({ name, fixed }: ReleaseTag): Promise<Descriptor | undefined> =>
    fixed && !(await listing).has(name) ? undefined : store.resolve(name);
  const [digests, listed] = await Promise.all([Promise.all(tags.map(lookUp)), listing]);
  return { listed, held: new Map(tags.map(({ name }, index) => [name, digests[index]?.digest])) };
}

export async function planTags(
  store: Store,
  tags: readonly ReleaseTag[],
  { listed, held }: TagState,
  release: { readonly digest: Digest; readonly platforms: readonly string[]; readonly withdrawn?: string },
  allow: Allowances,
): Promise<TagPlan> {
  const repository = formatRepository(store.repository);
  const refusals: Refusal[] = [];
  const warnings: string[] = [];
  const planOne = async (tag: ReleaseTag): Promise<TagChange> => {
    const { name, fixed } = tag;
    const change = { name, fixed, from: held.get(name), to: release.digest };
    if (change.from === change.to) return { ...change, action: 'keep' };
    const later = fixed || allow.allowOlder ? undefined : laterRelease(name, tags, listed);
    const objection = later ? `${later} is a later release` : fixed || allow.allowOlder ? undefined : release.withdrawn;
    if (objection !== undefined) {
      warnings.push(`${repository}:${name} stays, because ${objection}. --allow-older would move it`);
      return { ...change, action: 'hold' };
    }
    if (change.from === undefined) return { ...change, action: 'create' };
    if (fixed && !allow.overwrite) {
      const message = `${repository}:${name} already names another release (${shortDigest(change.from)})`;
      const hint = parseReleaseOrder(name)?.date
        ? `Give --revision ${nextRevision(name, listed)} for a further release that day, or --overwrite.`
        : 'Release it under another version or commit, or give --overwrite.';
      refusals.push({ code: 'fixed-tag-exists', message, hint });
    } else if (!allow.allowPartial) {
      const before = await listPlatforms(store, await requireManifest(store, change.from));
      const lost = before.filter((platform) => !release.platforms.includes(platform));
      if (lost.length > 0)
        refusals.push({
          code: 'architecture-lost',
          message: `${repository}:${name} would lose ${lost.join(', ')}`,
          hint: ALLOW_PARTIAL,
        });
    }
    return { ...change, action: 'move' };
  };
  return { changes: await Promise.all(tags.map(planOne)), refusals, warnings };
}

/** A fixed tag of a later release that has a claim on the moving one. */
export function laterRelease(
  moving: string,
  own: readonly ReleaseTag[],
  listed: ReadonlySet<string>,
): string | undefined {
  const ownNames = new Set(own.map(({ name }) => name));
  for (const tag of own) {
    const age = tag.fixed ? parseReleaseOrder(tag.name) : undefined;
    const isLater = (other: { name: string; age: ReleaseOrder }): boolean =>
      age !== undefined &&
      !ownNames.has(other.name) &&
      compareReleaseOrders(other.age, age) > 0 &&
      isClaimedBy(moving, age, other.age);
    const later = age && releasesLike(age, listed).findLast(isLater);
    if (later) return later.name;
  }
  return undefined;
}

function nextRevision(tag: string, listed: ReadonlySet<string>): number {
  const age = parseReleaseOrder(tag);
  const sameDay = age?.date ? releasesLike(age, listed).filter((other) => other.age.date === age.date) : [];
  return (sameDay.at(-1)?.age.order.at(-1) ?? 1) + 1;
}
