import path from 'node:path';
import pLimit from 'p-limit';
import { describeError, ImgbuildError } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import { relativeName } from '../base/files/tree.js';
import { compareUrl } from '../base/names/url.js';
import type { Move } from '../config/sources/manifest-edit.js';
import type { Source, SourceManifest } from '../config/sources/manifest.js';
import { freezePatches, patchFileName, readFrozen, type FrozenPatch } from '../run/pins/patches.js';
import type { Upstreams } from '../run/pins/upstreams.js';
import { describeBump } from './outcome.js';

const AT_ONCE = 16;

/** Whether a bump that names no source moves this one. */
export function movesByDefault({ mode, frozen }: Source): boolean {
  return mode !== 'pip-constraint' && !frozen;
}

/** Follows each source's tracking ref. Writes nothing, and one source's failure stops no other. */
export function movePins(
  manifest: SourceManifest,
  sources: readonly Source[],
  upstreams: Upstreams,
  context: RunContext,
): Promise<Move[]> {
  return pLimit(AT_ONCE).map(sources, async (source) => {
    const { name, url = '', commit: from } = source;
    context.signal.throwIfAborted();
    if (source.patches.length > 0) context.emit({ type: 'task-start', task: name, message: 'freezing patches' });
    try {
      const to = await upstreams.resolve(name, url, source.trackingRef);
      const move = await describeMove(manifest, source, to, await freezePatches(source, to, upstreams, true));
      for (const { key } of move.result.patches?.filter(({ merged }) => merged) ?? []) {
        context.emit({
          type: 'notice',
          message: `${name}: upstream has merged the patch ${key}, so it can be taken out of the manifest`,
        });
      }
      context.emit({ type: 'task-end', task: name, outcome: 'skipped', message: describeBump(move.result) });
      return move;
    } catch (error) {
      context.signal.throwIfAborted();
      if (!(error instanceof ImgbuildError)) throw error;
      context.emit({ type: 'task-end', task: name, outcome: 'failed', message: describeError(error) });
      return { result: { name, status: 'failed', from, to: from, reason: describeError(error) } };
    }
  });
}

/** `before` is the source as it was, with its patch files as they were. */
export async function describeMove(
  manifest: SourceManifest,
  before: Source,
  to: string,
  frozen: readonly FrozenPatch[],
  readOld = readFrozen,
): Promise<Move> {
  const { name, url, commit: from } = before;
  const taken = new Set<string>();
  const patches = [];
  for (const [index, patch] of frozen.entries()) {
    const wish = patch.file
      ? relativeName(path.dirname(manifest.file), patch.file)
      : `patches/${name}/${patchFileName(patch)}`;
    // `pull/1/head` and `mirror/pull/1/head` have been given one file before.
    const file = taken.has(wish) ? wish.replace(/(\.patch)?$/, `-${index + 1}$1`) : wish;
    taken.add(file);
    const old = before.patches.find(({ key }) => key === patch.key);
    const changed = file !== wish || !(old && (await readOld(old))?.equals(patch.content));
    patches.push({ key: patch.key, file, changed, merged: patch.merged === true, content: patch.content });
  }
  const status = from !== to || patches.some(({ changed }) => changed) ? 'moved' : 'unchanged';
  return {
    result: {
      name,
      status,
      from,
      to,
      compare: url && from && from !== to ? compareUrl(url, from, to) : undefined,
      patches:
        patches.length > 0
          ? patches.map(({ key, file, changed, merged }) => ({ key, file, changed, merged }))
          : undefined,
    },
    update:
      status === 'moved'
        ? { name, commit: to, patches: patches.map(({ key, file, content }) => ({ key, content, path: file })) }
        : undefined,
  };
}
