import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { unlessMissing } from '../../base/files/read.js';
import type { GitClone } from '../../adapters/git/history.js';
import type { Branch, PatchCheckout } from '../../adapters/git/patch-checkout.js';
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
 * Makes each patch into a file's content, and proves that in their order they give the tree that the branches describe.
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
  return history.inCheckout(commit, async (checkout) => {
    const frozen: FrozenPatch[] = [];
    for (const patch of source.patches) {
      const isFile = isHandWritten(patch);
      const stored = isFile || !refresh ? await readFrozen(patch) : undefined;
      if (isFile && !stored)
        throw failure('patch-failed', `the patch file ${patch.file ?? ''} does not exist`, {
          hint: 'Restore it, or take it out of the manifest.',
        });
      const result = stored
        ? { content: stored, merged: false, ...(await checkout.apply(stored)) }
        : await fromBranch(source, patch, commit, history, checkout);
      if (result.complaint !== undefined) {
        throw failure(
          'patch-conflict',
          `the patch ${patch.key} does not apply to ${commit.slice(0, 7)}: ${result.complaint}`,
          { hint: 'Rebase it, or take it out of the manifest.' },
        );
      }
      frozen.push({ ...patch, merged: result.merged, content: result.content });
    }
    return frozen;
  });
}

type Freezing =
  | { readonly content: Buffer; readonly merged: boolean; readonly complaint?: undefined }
  | { readonly complaint: string };

async function fromBranch(
  source: Source,
  { key }: Patch,
  commit: string,
  history: GitClone,
  checkout: PatchCheckout,
): Promise<Freezing> {
  try {
    const tip = await history.fetch(...locatePatchBranch(source, key));
    const branch = { tip, start: await history.forkPoint(tip, await findMainLine(source, commit, history)) };
    const merged = await history.contains(commit, tip);
    if (branch.start === tip && !merged) {
      throw failure('patch-failed', 'upstream has merged it since the pin, with nothing to show where it began', {
        hint: 'Move the pin past it.',
      });
    }
    const result = await proveSeries(await history.formatPatch(branch), branch, merged, checkout);
    await checkout.markTaken(branch);
    return result;
  } catch (cause) {
    if (!(cause instanceof ImgbuildError) || cause.code === 'interrupted') throw cause;
    throw failure('patch-failed', `cannot freeze the patch ${key}: ${describeError(cause)}`, { cause });
  }
}

/** A branch that is newer than the pin must not bring upstream's commits since the pin along. */
async function findMainLine(
  { url = '', trackingRef = 'HEAD' }: Source,
  commit: string,
  history: GitClone,
): Promise<string> {
  const tracked = await history.fetch(url, trackingRef).catch((error: unknown) => {
    if (error instanceof ImgbuildError && error.code === 'unknown-ref') return commit;
    throw error;
  });
  return (await history.isAncestor(commit, tracked)) ? tracked : commit;
}

/**
 * `git am` takes a diff in a commit's message for a change, puts a hunk wherever its lines fit, and knows nothing of
 * what is in already. So the series stands only if it gives what a merge or a rebase gives, and else one commit that
 * does takes its place.
 */
async function proveSeries(
  series: Buffer,
  branch: Branch,
  merged: boolean,
  checkout: PatchCheckout,
): Promise<Freezing> {
  const merge = merged ? { tree: await checkout.tree() } : await checkout.merge(branch);
  if (merge.tree !== undefined && (await checkout.applyIfGives(series, merge.tree))) return { content: series, merged };
  const rebased = await checkout.rebase(branch);
  if (rebased !== undefined && rebased !== merge.tree && (await checkout.applyIfGives(series, rebased)))
    return { content: series, merged: false };
  const wanted = merged || rebased === undefined ? merge : { tree: rebased };
  return wanted.tree === undefined ? wanted : { content: await checkout.applyAsOneCommit(branch, wanted.tree), merged };
}

function locatePatchBranch({ url = '', mirrorUrl, extraDir }: Source, key: string): [url: string, ref: string] {
  if (!key.startsWith('mirror/')) return [/^pull\/\d+\/head$/.test(key) ? url : (extraDir ?? url), key];
  if (mirrorUrl !== undefined) return [mirrorUrl, key.slice('mirror/'.length)];
  throw failure('patch-failed', 'the source has no mirror_url', { hint: 'Add one.' });
}
