import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { hashContent, shortDigest } from '../../base/names/digest.js';
import { hideCredentials } from '../../base/names/url.js';
import { authorOf, formatCommits, NEUTRAL } from './mailbox.js';
import { PatchCheckout, type Branch } from './patch-checkout.js';
import { findRemoteRef } from './remote.js';
import { extractGitError, git, tryGit } from './run.js';

export interface Commit {
  readonly id: string;
  /** Of the commit, ISO 8601. */
  readonly date: string;
  readonly author: string;
  readonly subject: string;
}

/** A bare clone that gathers what is fetched from an upstream and its forks. */
export class GitClone {
  readonly #folder: string;
  readonly #base: string;
  readonly #context: RunContext;

  private constructor(folder: string, base: string, context: RunContext) {
    this.#folder = folder;
    this.#base = base;
    this.#context = context;
  }

  /** URLs that are relative paths start from `base`. */
  static async open(folder: string, base: string, context: RunContext): Promise<GitClone> {
    await mkdir(folder, { recursive: true });
    await git(folder, ['init', '--quiet', '--bare', '--template='], context, { env: NEUTRAL });
    return new GitClone(folder, base, context);
  }

  /** Gives the commit that a branch, tag, pull request ref or commit id of any length stands for. */
  async fetch(url: string, name: string, commitsOnly = false): Promise<string> {
    const isId = /^[0-9a-f]{7,64}$/i.test(name);
    const isFull = isId && name.length >= 40;
    const present = isFull && (await this.#findCommit(name));
    if (present) return present;
    const found = isFull ? undefined : await findRemoteRef(this.#base, url, name, this.#context);
    const home = `refs/imgbuild/${shortDigest(hashContent(url))}`;
    const fetch = (...specs: string[]): ReturnType<typeof tryGit> =>
      tryGit(
        this.#base,
        [
          `--git-dir=${this.#folder}`,
          'fetch',
          '--quiet',
          '--no-tags',
          '--no-write-fetch-head',
          '--no-auto-gc',
          ...(commitsOnly ? ['--filter=tree:0'] : []),
          '--',
          url,
          ...specs,
        ],
        this.#context,
      );
    const wanted = found?.commit ?? name;
    let result = (found ?? isFull) ? await fetch(`+${found?.ref ?? name}:${home}/commits/${wanted}`) : undefined;
    // Not every server hands out a commit by its id, and none does by a short one.
    if (isId && !found && result?.exitCode !== 0)
      result = await fetch(`+refs/heads/*:${home}/heads/*`, `+refs/tags/*:${home}/tags/*`);
    const commit =
      result && ((await this.#findCommit(wanted)) ?? (await this.#findCommit(`${home}/commits/${wanted}`)));
    if (commit) return commit;
    if (result?.exitCode)
      throw failure(
        'upstream-unreachable',
        `cannot fetch from ${hideCredentials(url)}: ${extractGitError(result.stderr)}`,
      );
    throw unknownRef(url, name);
  }

  async isAncestor(ancestor: string, descendant: string): Promise<boolean> {
    return (await this.#try(['merge-base', '--is-ancestor', ancestor, descendant])) !== undefined;
  }

  /** The first-parent commits after `from` up to `to`, oldest first. */
  async commitsBetween(from: string, to: string): Promise<Commit[]> {
    const log = await this.#git([
      'log',
      '--first-parent',
      '--reverse',
      '--format=%H%x00%cI%x00%an%x00%s',
      `${from}..${to}`,
    ]);
    return log
      .split('\n')
      .filter(Boolean)
      .map((line) => {
        const [id = '', date = '', author = '', subject = ''] = line.split('\0');
        return { id, date, author, subject };
      });
  }

  /** Whether `main` has all that `tip` changes, by a merge, a rebase or a squash. */
  async contains(main: string, tip: string): Promise<boolean> {
    if (await this.isAncestor(tip, main)) return true;
    const merged = await this.#try(['merge-tree', '--write-tree', main, tip]);
    return merged !== undefined && merged === (await this.#try(['rev-parse', `${main}^{tree}`]));
  }

  /** A branch's own commits in mailbox format. */
  async formatPatch({ start, tip }: Branch): Promise<Buffer> {
    if (start === tip) return Buffer.alloc(0);
    const hasMerges = (await this.#git(['rev-list', '--merges', `${start}..${tip}`])) !== '';
    const end = hasMerges ? await this.#squash(start, tip) : tip;
    return formatCommits(this.#folder, [`${start}..${end}`], this.#context);
  }

  inCheckout<T>(commit: string, work: (checkout: PatchCheckout) => Promise<T>): Promise<T> {
    return inTemporaryFolder(
      async (folder) => work(await PatchCheckout.create(folder, this.#folder, commit, this.#context)),
      path.dirname(this.#folder),
    );
  }

  /** Where a branch left `main`. The tip itself if it was merged with no merge commit to show where it began. */
  async forkPoint(tip: string, main: string): Promise<string> {
    const base = await this.#try(['merge-base', main, tip]);
    if (base === undefined) throw failure('patch-failed', 'it shares no history with the tracked branch');
    if (base !== tip) return base;
    const descendants = new Set((await this.#git(['rev-list', '--ancestry-path', `${tip}..${main}`])).split('\n'));
    const merge = (await this.#git(['rev-list', '--first-parent', `${tip}..${main}`]))
      .split('\n')
      .findLast((id) => descendants.has(id));
    return (merge && (await this.#try(['merge-base', `${merge}^`, tip]))) ?? tip;
  }

  /** A series leaves merges out, and with them the conflicts that they resolved. */
  async #squash(start: string, tip: string): Promise<string> {
    const subjects = await this.#git(['log', '--reverse', '--no-merges', '--format=%s%n', `${start}..${tip}`]);
    const env = { ...NEUTRAL, ...(await authorOf(this.#folder, tip, this.#context)) };
    return (
      await git(this.#folder, ['commit-tree', `${tip}^{tree}`, '-p', start], this.#context, {
        env,
        input: subjects || 'Merge',
      })
    ).trim();
  }

  #findCommit(name: string): Promise<string | undefined> {
    return this.#try(['rev-parse', '--quiet', '--verify', `${name}^{commit}`]);
  }

  async #git(args: readonly string[]): Promise<string> {
    return (await git(this.#folder, args, this.#context, { env: NEUTRAL })).trim();
  }

  async #try(args: readonly string[]): Promise<string | undefined> {
    const { exitCode, stdout } = await tryGit(this.#folder, args, this.#context, { env: NEUTRAL });
    return exitCode === 0 ? stdout.trim() : undefined;
  }
}

export function unknownRef(url: string, name: string): Error {
  return failure('unknown-ref', `${hideCredentials(url)} has no branch, tag or commit "${name}"`, {
    hint: 'Check its spelling.',
  });
}
