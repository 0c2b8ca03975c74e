import { failure, ImgbuildError } from '../../base/errors.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { manifestName } from '../../oci/content.js';
import type { Manifest } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { TagChange } from './tag-guards.js';

export type HeldTags = ReadonlyMap<string, Digest | undefined>;

export function isWrite({ action }: TagChange): boolean {
  return action === 'create' || action === 'move';
}

export async function readTags(store: Store, tags: readonly { readonly name: string }[]): Promise<HeldTags> {
  return new Map(await Promise.all(tags.map(async ({ name }) => [name, (await store.resolve(name))?.digest] as const)));
}

/**
 * Every release tag is written here. False if the store saw that the tag no longer holds `replaces`.
 * Few registries check that, so each caller reads the tags again afterwards, and repairs what it finds.
 */
export async function writeTag(store: Store, tag: string, root: Manifest, replaces?: Digest): Promise<boolean> {
  try {
    await store.putManifest(root, { tag, replaces });
    return true;
  } catch (error) {
    if (error instanceof ImgbuildError && error.code === 'tag-moved') return false;
    throw error;
  }
}

/** Gives a tag to the release of another command. False if the store does not hold that release. */
export async function handOver(store: Store, tag: string, digest?: Digest, replaces?: Digest): Promise<boolean> {
  const root = digest && (await store.getManifest(digest));
  if (root) await writeTag(store, tag, root, replaces);
  return root !== undefined;
}

export function movedByAnother(store: Store, tag: string, now: Digest | undefined): ImgbuildError {
  const message = `another writer changed ${manifestName(store, tag)} since the plan was made: it ${describeHeld(now)}`;
  return new ImgbuildError('refused', 'tag-moved', message, { hint: 'Run the command again.' });
}

export function readBackFailed(store: Store, { name, to }: TagChange, now: Digest | undefined): ImgbuildError {
  return failure(
    'read-back-failed',
    `${manifestName(store, name)} was written, but ${describeHeld(now)} instead of ${shortDigest(to)}`,
    { hint: 'Another publisher may be at work, or the registry rewrites manifests. Run the command again.' },
  );
}

function describeHeld(digest: Digest | undefined): string {
  return digest ? `holds ${shortDigest(digest)}` : 'holds nothing';
}
