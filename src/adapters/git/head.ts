import path from 'node:path';
import { ImgbuildError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { toWebUrl } from '../../base/names/url.js';
import { tryGit } from './run.js';

export interface Head {
  readonly ref?: string;
  readonly sha?: string;
  readonly commitDate?: string;
  readonly defaultBranch?: string;
  readonly repository?: { readonly name: string; readonly url?: string };
}

/** What the folder has checked out. Empty outside a repository, and on a machine without git. */
export async function readHead(folder: string, context: RunContext): Promise<Head> {
  const ask = (...args: string[]): Promise<string | undefined> => askGit(folder, args, context);
  const [commit, branch, origin, heads] = await Promise.all([
    ask('log', '-1', '--no-show-signature', '--decorate=full', '--format=%H%n%cI%n%D'),
    ask('symbolic-ref', '-q', 'HEAD'),
    ask('config', '--get', 'remote.origin.url'),
    ask(
      'for-each-ref',
      '--format=%(refname) %(symref)',
      'refs/remotes/origin/HEAD',
      'refs/heads/main',
      'refs/heads/master',
    ),
  ]);
  const [sha, commitDate, decorations = ''] = commit?.split('\n') ?? [];
  const url = origin && toWebUrl(origin);
  return {
    ref: branch ?? detachedRef(decorations),
    sha,
    commitDate,
    defaultBranch: (/ refs\/remotes\/origin\/(\S+)/.exec(heads ?? '') ?? /refs\/heads\/(\S+)/.exec(heads ?? ''))?.[1],
    repository: url ? { name: path.posix.basename(url), url } : undefined,
  };
}

export function readCommitDate(folder: string, sha: string, context: RunContext): Promise<string | undefined> {
  return askGit(folder, ['log', '-1', '--no-show-signature', '--format=%cI', '--end-of-options', sha], context);
}

/** CI systems check out a commit, not a ref; a tag or a branch on that commit says what the run is for. */
function detachedRef(decorations: string): string | undefined {
  const refs = decorations
    .split(', ')
    .map((ref) => ref.replace(/^tag: /, '').replace(/^refs\/remotes\/[^/]+\//, 'refs/heads/'));
  return refs.find((ref) => ref.startsWith('refs/tags/')) ?? refs.find((ref) => /^refs\/heads\/(?!HEAD$)/.test(ref));
}

/** Undefined if git fails, prints nothing or is not installed. */
export async function askGit(
  folder: string,
  args: readonly string[],
  context: RunContext,
): Promise<string | undefined> {
  try {
    const { exitCode, stdout } = await tryGit(folder, args, context);
    return exitCode === 0 && stdout.trim() !== '' ? stdout.trim() : undefined;
  } catch (error) {
    if (error instanceof ImgbuildError && error.code === 'program-missing') return undefined;
    throw error;
  }
}

export function readUserName(folder: string, context: RunContext): Promise<string | undefined> {
  return askGit(folder, ['config', '--get', 'user.name'], context);
}
