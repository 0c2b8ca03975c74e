import { hashJson } from '../base/canonical-json.js';
import { hashContent, type Digest } from '../base/names/digest.js';
import { hideCredentials } from '../base/names/url.js';
import { applyMoves, type Move } from '../config/sources/manifest-edit.js';
import type { SourceManifest } from '../config/sources/manifest.js';
import type { Lock } from './lock.js';
import { readFrozen } from './pins/patches.js';

/** A hash of what the manifest says once the moves are written to it. Comments, layout and file names do not count. */
export async function hashManifest({ sources }: SourceManifest, moves: readonly Move[] = []): Promise<Digest> {
  const entries = [...sources].map(async ([key, source]) => {
    const { as, mode, url, trackingRef, commit, version, frozen, release, patches } = applyMoves(source, moves);
    const contents = await Promise.all(patches.map(readFrozen));
    const patchHashes = patches.map((patch, index) => [patch.key, contents[index] && hashContent(contents[index])]);
    const origin = url && hideCredentials(url);
    return [key, { as, mode, origin, trackingRef, commit, version, frozen, release, patchHashes }] as const;
  });
  return hashJson(Object.fromEntries(await Promise.all(entries)));
}

/** A rerun resumes the earlier run, unless the manifest differs both from what that run read and from what it wrote. */
export async function canResume(lock: Lock, manifest: SourceManifest): Promise<boolean> {
  if (lock.manifests) return lock.manifests.includes(await hashManifest(manifest));
  // A lock without those hashes still has the commits.
  return [...manifest.sources.values()].every(({ name, commit }) => {
    const pin = lock.pins[name];
    const bumpedFrom = lock.bump?.find(({ result }) => result.name === name)?.result.from;
    return !pin || pin.overrides.length > 0 || commit === undefined || [pin.commit, bumpedFrom].includes(commit);
  });
}
