import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { unlessMissing } from '../../base/files/read.js';
import type { GitClone } from '../../adapters/git/history.js';
import { FILE_SCHEME, type Patch, type Source } from '../../config/sources/manifest.js';
import type { Upstreams } from './upstreams.js';

export interface FrozenPatch extends Patch {
  readonly content: Buffer;
  /** The pinned commit has its changes already. */
  readonly merged?: boolean;
}

/** A `file://` patch is the user's own work: a bump reads it, and never writes it. */
export function isHandWritten({ key }: Pick<Patch, 'key'>): boolean {
  return key.startsWith(FILE_SCHEME);
}

/** `PR-46.patch`, `mirror-PR-46.patch`, `mirror-patch-dali.patch`. */
export function patchFileName({ key, file }: Patch): string {
  if (file !== undefined) return path.basename(file);
  return `${key
    .replace(/(^|\/)pull\/(\d+)\/head$/, '$1PR-$2')
    .replace(/[^\w.-]+/g, '-')
    .replace(/^[.-]+/, '')}.patch`;
}

export async function readFrozen({ file, content }: Patch): Promise<Buffer | undefined> {
  return content ?? (file === undefined ? undefined : unlessMissing(readFile(file)));
}

/**
 * Makes each patch into a file's content, and proves that they apply to the commit in their order.
 * Without `refresh`, one that has its file is taken as it is.
 */
export async function freezePatches(
  source: Source,
  commit: string,
  upstreams: Upstreams,
  refresh: boolean,
): Promise<FrozenPatch[]> {
  if (source.patches.length === 0) return [];
  const history = await upstreams.openClone(source.name);
  await history.fetch(source.url ?? '', commit);
  return history.tryPatches(commit, async (apply) => {
    const frozen: FrozenPatch[] = [];
    for (const patch of source.patches) {
      const isFile = isHandWritten(patch);
      const stored = isFile || !refresh ? await readFrozen(patch) : undefined;
      if (isFile && !stored)
        throw failure('patch-failed', `the patch file ${patch.file ?? ''} does not exist`, {
          hint: 'Restore it, or take it out of the manifest.',
        });
      const { content, merged } = stored
        ? { content: stored, merged: false }
        : await fromBranch(source, patch, commit, history);
      const complaint = content.length > 0 ? await apply(content) : undefined;
      if (complaint !== undefined && !merged) {
        throw failure(
          'patch-conflict',
          `the patch ${patch.key} does not apply to ${commit.slice(0, 7)}: ${complaint}`,
          { hint: 'Rebase it, or take it out of the manifest.' },
        );
      }
      // Upstream has changed those lines again since it took the patch.
      frozen.push({ ...patch, merged, content: complaint === undefined ? content : Buffer.alloc(0) });
    }
    return frozen;
  });
}

async function fromBranch(
  source: Source,
  { key }: Patch,
  commit: string,
  history: GitClone,
): Promise<{ content: Buffer; merged: boolean }> {
  try {
    const tip = await history.fetch(...locatePatchBranch(source, key));
    // A branch that is newer than the pin must not bring upstream's commits since the pin along.
    const tracked = await history.fetch(source.url ?? '', source.trackingRef ?? 'HEAD').catch(() => commit);
    const main = (await history.isAncestor(commit, tracked)) ? tracked : commit;
    const [content, merged] = [await history.formatPatch(tip, main), await history.contains(commit, tip)];
    if (content.length > 0 || merged) return { content, merged };
    throw failure('patch-failed', 'upstream has merged it since the pin, with nothing to show where it began', {
      hint: 'Move the pin past it.',
    });
  } catch (cause) {
    if (!(cause instanceof ImgbuildError) || cause.code === 'interrupted') throw cause;
    throw failure('patch-failed', `cannot freeze the patch ${key}: ${describeError(cause)}`, { cause });
  }
}

function locatePatchBranch({ url = '', mirrorUrl, extraDir }: Source, key: string): [url: string, ref: string] {
  if (!key.startsWith('mirror/')) return [/^pull\/\d+\/head$/.test(key) ? url : (extraDir ?? url), key];
  if (mirrorUrl !== undefined) return [mirrorUrl, key.slice('mirror/'.length)];
  throw failure('patch-failed', 'the source has no mirror_url', { hint: 'Add one.' });
}
