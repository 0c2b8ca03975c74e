import { realpath } from 'node:fs/promises';
import path from 'node:path';
import type { RunContext } from '../../base/events.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { askGit } from './head.js';
import { git, tryGit } from './run.js';

/** From a path within a repository to git's mode and the start of its object id, or to `deleted`. */
export type FileVersions = ReadonlyMap<string, string>;

const DELETED = 'deleted';
/** Enough to tell two versions of a file apart. */
const ID_LENGTH = 8;
/** Paths are not patterns, and looking must not lock the user's index. */
const ENV = { GIT_LITERAL_PATHSPECS: '1', GIT_OPTIONAL_LOCKS: '0' };

/** The top of the checkout that holds the folder. Undefined outside one, and before its first commit. */
export async function findCheckout(folder: string, context: RunContext): Promise<string | undefined> {
  const answer = await askGit(folder, ['rev-parse', '--show-toplevel', '--verify', 'HEAD'], context);
  return answer?.slice(0, answer.lastIndexOf('\n'));
}

/** The changed, new and deleted paths, without those that git ignores. */
export async function listUncommitted(top: string, context: RunContext): Promise<string[]> {
  const args = ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all'];
  const entries = (await git(top, args, context, { env: ENV })).split('\0').filter(Boolean);
  // A folder is listed only when it is another repository.
  return [...new Set(entries.map((entry) => entry.slice(3)).filter((file) => !file.endsWith('/')))];
}

/** What a commit would record for those of the files that differ from HEAD. Writes nothing to the repository. */
export function readWorkingVersions(top: string, files: readonly string[], context: RunContext): Promise<FileVersions> {
  return inTemporaryFolder(async (folder) => {
    const env = { ...ENV, GIT_INDEX_FILE: path.join(folder, 'index') };
    const inOwnIndex = (args: readonly string[], input?: string): Promise<string> =>
      git(top, ['-c', 'core.splitIndex=false', ...args], context, { env, input });
    await inOwnIndex(['read-tree', 'HEAD']);
    const [present, gone]: [string[], string[]] = [[], []];
    // Git refuses to look at a file whose folder has become a link.
    for (const file of files) ((await isRealFolder(path.join(top, file, '..'))) ? present : gone).push(`${file}\0`);
    if (gone.length > 0) await inOwnIndex(['update-index', '--force-remove', '-z', '--stdin'], gone.join(''));
    const update = ['update-index', '--add', '--remove', '--replace', '--info-only', '-z', '--stdin'];
    await inOwnIndex(update, present.join(''));
    return new Map(parseRawDiff(await inOwnIndex(['diff-index', '--cached', '--raw', '-z', 'HEAD', '--'])));
  });
}

/** Those of the versions that no commit up to HEAD holds. All of them, where there is no checkout to ask. */
export async function dropCommitted(
  folder: string,
  versions: FileVersions,
  context: RunContext,
): Promise<FileVersions> {
  const top = versions.size > 0 ? await findCheckout(folder, context) : undefined;
  if (top === undefined) return versions;
  const format = ['--format=', '--no-show-signature', '--raw', '-z', '--no-abbrev', '--no-renames', '--root', '-m'];
  const args = ['-c', 'log.follow=false', 'log', ...format, '--full-history', 'HEAD', '--', ...versions.keys()];
  const { stdout } = await tryGit(top, args, context, { env: ENV });
  const left = new Map(versions);
  const seen = new Set<string>();
  for (const [file, version] of parseRawDiff(stdout)) {
    // A file that was deleted once may have come back since.
    if (left.get(file) === version && (version !== DELETED || !seen.has(file))) left.delete(file);
    seen.add(file);
  }
  return left;
}

async function isRealFolder(folder: string): Promise<boolean> {
  return (await realpath(folder).catch(() => undefined)) === folder;
}

function parseRawDiff(output: string): [file: string, version: string][] {
  return [...output.matchAll(/:\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)\0/g)].map(([, mode = '', id = '', file = '']) => [
    file,
    Number(mode) === 0 ? DELETED : `${mode} ${id.slice(0, ID_LENGTH)}`,
  ]);
}
