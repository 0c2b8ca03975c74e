import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import { describeHeldByFuture, type FutureHold } from '../../catalog/releases/future.js';
import type { Objection, TagClaims } from '../../catalog/releases/tag-claims.js';
import type { Tag } from '../../config/tags/evaluate.js';
import { requireManifest } from '../../oci/content.js';
import { listPlatforms } from '../../oci/image.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import { ALLOW_PARTIAL, type Allowances, type Refusal } from './refusal.js';

const REBUILT_VERSION = ' If images are rebuilt under the same version, add fixed=false to the tag rule.';

export type ReleaseTag = Pick<Tag, 'name' | 'fixed' | 'versions'>;

export interface TagChange extends Pick<Tag, 'name' | 'fixed'> {
  /** `hold`: a later release has it, or this one was rolled back. */
  readonly action: 'create' | 'move' | 'keep' | 'hold';
  readonly from?: Digest;
  readonly to: Digest;
}

/** What a repository's tags were when the plan was made. */
export interface TagState {
  readonly isEmpty: boolean;
  readonly held: ReadonlyMap<string, Digest | undefined>;
}

export interface TagPlan {
  readonly changes: readonly TagChange[];
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
  readonly heldByFuture: readonly FutureHold[];
}

export async function readTagState(store: Store, tags: readonly ReleaseTag[]): Promise<TagState> {
  // A fixed tag is nearly always new. Should the list lag behind, the comparison before its write still sees it.
  const lookUp = async ({ name, fixed }: ReleaseTag): Promise<Descriptor | undefined> =>
    fixed && !(await store.tags.has(name)) ? undefined : store.resolve(name);
  const [digests, listed] = await Promise.all([Promise.all(tags.map(lookUp)), store.tags.list()]);
  return { isEmpty: listed.length === 0, held: new Map(tags.map(({ name }, index) => [name, digests[index]?.digest])) };
}

export async function planTags(
  store: Store,
  tags: readonly ReleaseTag[],
  { held }: TagState,
  claims: TagClaims | undefined,
  release: {
    readonly digest: Digest;
    readonly platforms: readonly string[];
    readonly withdrawn?: string;
    readonly mock: boolean;
  },
  allow: Allowances,
): Promise<TagPlan> {
  const repository = formatRepository(store.repository);
  const refusals: Refusal[] = [];
  const warnings: string[] = [];
  const heldByFuture: FutureHold[] = [];
  const mustStay = async (name: string, current: Digest | undefined): Promise<boolean> => {
    const found = await claims?.findObjection(name, current);
    // Mock runs may use any date, and one that did must not fail the later ones.
    const objection = release.mock && found?.reason === 'future' ? undefined : found;
    const holds = objection !== undefined && objection.reason !== 'unchecked';
    if (objection?.reason === 'future') heldByFuture.push({ tag: name, release: objection.release });
    if (!holds && release.withdrawn !== undefined) {
      warnings.push(describeHold(`${repository}:${name}`, release.withdrawn));
      return true;
    }
    if (objection) warnings.push(describeObjection(repository, name, objection));
    return holds;
  };
  const planOne = async (tag: ReleaseTag): Promise<TagChange> => {
    const { name, fixed } = tag;
    const change = { name, fixed, from: held.get(name), to: release.digest };
    if (change.from === change.to) return { ...change, action: 'keep' };
    if (!fixed && !allow.allowOlder && (await mustStay(name, change.from))) return { ...change, action: 'hold' };
    if (change.from === undefined) return { ...change, action: 'create' };
    if (fixed && !allow.overwrite) {
      const message = `${repository}:${name} already names another release (${shortDigest(change.from)})`;
      const revision = claims?.nextRevision(name);
      const isVersion = claims?.own.some(({ tag: own, version, time }) => own === name && version && !time);
      const hint = revision
        ? `Give --revision ${revision} for another release on that day, or --overwrite to replace it.`
        : `Release it under another version or commit, or give --overwrite.${isVersion ? REBUILT_VERSION : ''}`;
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
  return { changes: await Promise.all(tags.map(planOne)), refusals, warnings, heldByFuture };
}

function describeObjection(repository: string, tag: string, objection: Objection): string {
  const name = `${repository}:${tag}`;
  switch (objection.reason) {
    case 'later':
      return describeHold(name, `${objection.release} is a later release`);
    case 'future':
      return describeHeldByFuture(repository, { tag, release: objection.release });
    case 'ambiguous':
      return describeHold(name, `${objection.own} and ${objection.release ?? ''} cannot be ordered`);
    case 'unchecked':
      return `${name} moves, but it may go back in time: ${objection.own} and ${objection.release ?? 'the release that it points at'} cannot be ordered`;
  }
}

function describeHold(name: string, cause: string): string {
  return `${name} stays, because ${cause}. Give --allow-older to move it`;
}
