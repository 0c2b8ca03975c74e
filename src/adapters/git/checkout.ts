import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { extractGitError, git, tryGit } from './run.js';

const REMOTE = 'origin';
const STAND_IN = { NAME: 'imgbuild', EMAIL: 'imgbuild@localhost' };

/** Makes and pushes commits from a user's repository without touching its files, its index or its branches. */
export class Checkout {
  readonly #folder: string;
  readonly #context: RunContext;
  readonly #prefix: string;
  readonly branch: string;

  private constructor(folder: string, context: RunContext, prefix: string, branch: string) {
    this.#folder = folder;
    this.#context = context;
    this.#prefix = prefix;
    this.branch = branch;
  }

  /** Paths are relative to `folder`. */
  static async open(folder: string, context: RunContext): Promise<Checkout> {
    const ask = async (...args: string[]): Promise<string | undefined> => {
      const { exitCode, stdout } = await tryGit(folder, args, context);
      return exitCode === 0 ? stdout.trim() : undefined;
    };
    const prefix = await ask('rev-parse', '--show-prefix');
    if (prefix === undefined || !(await ask('remote', 'get-url', REMOTE))) {
      throw usageError('cannot-land', `${folder} is not in a git repository with a remote called ${REMOTE}`, {
        hint: 'Clone the project, or leave out --land.',
      });
    }
    const branch = /^refs\/heads\/(.+)$/.exec((await ask('symbolic-ref', '-q', 'HEAD')) ?? context.ci.ref ?? '')?.[1];
    if (branch === undefined)
      throw usageError('cannot-land', 'no branch is checked out', {
        hint: 'Check out the branch that should receive the commit.',
      });
    return new Checkout(folder, context, prefix, branch);
  }

  /** Undefined when the commit has no such file. */
  read(commit: string, file: string): Promise<Buffer | undefined> {
    return inTemporaryFolder(async (folder) => {
      const env = { GIT_INDEX_FILE: path.join(folder, 'index') };
      const blob = await this.#try(['rev-parse', '--quiet', '--verify', `${commit}:${this.#toRepositoryPath(file)}`]);
      if (blob === undefined) return undefined;
      // Through a file, since it need not be UTF-8; and in a tree of its own, so that no filter changes it.
      const elsewhere = [
        `--git-dir=${await this.#git(['rev-parse', '--absolute-git-dir'])}`,
        `--work-tree=${folder}`,
        '-c',
        'core.autocrlf=false',
      ];
      await git(
        folder,
        [...elsewhere, 'update-index', '--add', '--cacheinfo', `100644,${blob},content`],
        this.#context,
        { env },
      );
      await git(folder, [...elsewhere, 'checkout-index', 'content'], this.#context, { env });
      return readFile(path.join(folder, 'content'));
    });
  }

  /** Undefined when the files are in `parent` just so. */
  commit(parent: string, files: ReadonlyMap<string, Buffer>, message: string): Promise<string | undefined> {
    return inTemporaryFolder(async (folder) => {
      const env = { GIT_INDEX_FILE: path.join(folder, 'index'), ...(await this.#identity()) };
      const run = async (args: string[], input?: Buffer | string): Promise<string> =>
        (await git(this.#folder, args, this.#context, { env, input })).trim();
      await run(['read-tree', parent]);
      for (const [file, input] of files) {
        const blob = await run(['hash-object', '-w', '--no-filters', '--stdin'], input);
        await run(['update-index', '--add', '--cacheinfo', `100644,${blob},${this.#toRepositoryPath(file)}`]);
      }
      const tree = await run(['write-tree']);
      return tree === (await run(['rev-parse', `${parent}^{tree}`]))
        ? undefined
        : run(['commit-tree', tree, '-p', parent], message);
    });
  }

  /** The remote branch's tip. */
  async fetch(branch: string): Promise<string> {
    const ref = `refs/remotes/${REMOTE}/${branch}`;
    await this.#git(['fetch', '--quiet', '--no-tags', REMOTE, `+refs/heads/${branch}:${ref}`]);
    return this.#git(['rev-parse', ref]);
  }

  /** The last commit of the checkout that the remote has too. Commits that were never pushed stay the user's. */
  async commonBase(tip: string): Promise<string> {
    return (await this.#try(['merge-base', 'HEAD', tip])) ?? this.#git(['rev-parse', 'HEAD']);
  }

  async describe(commit: string): Promise<{ subject: string; isAmended: boolean }> {
    const log = await this.#git(['log', '-1', '--no-show-signature', '--format=%at%n%ct%n%s', commit]);
    const [written, committed, subject = ''] = log.split('\n');
    return { subject, isAmended: written !== committed };
  }

  /** Returns the remote's error, if there is one. `replaces` allows overwriting that very commit. */
  async push(commit: string, branch: string, replaces?: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    const lease = replaces === undefined ? [] : [`--force-with-lease=${ref}:${replaces}`];
    const { exitCode, stderr } = await tryGit(
      this.#folder,
      ['push', '--quiet', ...lease, REMOTE, `${commit}:${ref}`],
      this.#context,
    );
    return exitCode === 0 ? undefined : extractGitError(stderr);
  }

  /** A CI runner has no name of its own. */
  async #identity(): Promise<Record<string, string>> {
    if ((await this.#try(['var', 'GIT_COMMITTER_IDENT'])) !== undefined) return {};
    return Object.fromEntries(
      ['AUTHOR', 'COMMITTER'].flatMap((role) =>
        Object.entries(STAND_IN).map(([field, value]) => [`GIT_${role}_${field}`, value]),
      ),
    );
  }

  #toRepositoryPath(file: string): string {
    return path.posix.join(this.#prefix, file);
  }

  async #git(args: readonly string[]): Promise<string> {
    return (await git(this.#folder, args, this.#context)).trim();
  }

  async #try(args: readonly string[]): Promise<string | undefined> {
    const { exitCode, stdout } = await tryGit(this.#folder, args, this.#context);
    return exitCode === 0 ? stdout.trim() : undefined;
  }
}
