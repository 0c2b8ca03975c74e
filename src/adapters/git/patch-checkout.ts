import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { failure } from '../../base/errors.js';
import type { Environment, RunContext } from '../../base/events.js';
import { authorOf, formatCommits, NEUTRAL } from './mailbox.js';
import { extractGitError, git, tryGit } from './run.js';

/** The commits after `start` up to `tip`. */
export interface Branch {
  readonly start: string;
  readonly tip: string;
}

export type Outcome =
  { readonly tree: string; readonly complaint?: undefined } | { readonly tree?: undefined; readonly complaint: string };

/** A new file stays where its branch put it, as under `git am`. */
const MERGING = ['-c', 'merge.directoryRenames=false'];

/**
 * A checkout to try patches in. Like a build's own clone, `git am` sees the pin's history and nothing else.
 * Merges need the branches too, and so they keep their objects apart.
 */
export class PatchCheckout {
  readonly #folder: string;
  readonly #pin: string;
  readonly #context: RunContext;
  readonly #withBranches: Environment;
  /** The commits of the branches that are in already. */
  readonly #taken = new Set<string>();
  #head: string;

  private constructor(folder: string, pin: string, objects: string, context: RunContext) {
    this.#folder = folder;
    this.#pin = pin;
    this.#head = pin;
    this.#context = context;
    this.#withBranches = { ...NEUTRAL, GIT_OBJECT_DIRECTORY: objects };
  }

  static async create(folder: string, clone: string, pin: string, context: RunContext): Promise<PatchCheckout> {
    const objects = path.resolve(folder, '.git', 'merge-objects');
    const checkout = new PatchCheckout(folder, pin, objects, context);
    await checkout.#git(['init', '--quiet', '--template=']);
    await checkout.#git(['config', 'core.logAllRefUpdates', 'false']);
    await checkout.#git(['fetch', '--quiet', '--no-tags', clone, pin]);
    await checkout.#git(['checkout', '--quiet', '--detach', pin]);
    await mkdir(path.join(objects, 'info'), { recursive: true });
    await writeFile(path.join(objects, 'info', 'alternates'), `../objects\n${path.resolve(clone, 'objects')}\n`);
    return checkout;
  }

  /** The tree with the patches that were kept so far. */
  tree(): Promise<string> {
    return this.#git(['rev-parse', `${this.#head}^{tree}`]);
  }

  /** Applies a patch as a build does, and keeps it. */
  async apply(patch: Buffer): Promise<Outcome> {
    const outcome = await this.#am(patch);
    if (outcome.complaint === undefined) this.#head = await this.#git(['rev-parse', 'HEAD']);
    return outcome;
  }

  /** Keeps the patch only if it gives this tree. */
  async applyIfGives(patch: Buffer, tree: string): Promise<boolean> {
    if ((await this.#am(patch)).tree === tree) {
      this.#head = await this.#git(['rev-parse', 'HEAD']);
      return true;
    }
    await this.#git(['reset', '--quiet', '--hard', this.#head]);
    // What the attempt left could help a later patch to apply here, and then not in a build.
    await this.#git(['prune', '--expire=now']);
    return false;
  }

  /** Notes that the branch is in, so that a branch which is stacked on it brings only its own commits. */
  async markTaken(branch: Branch): Promise<void> {
    for (const id of await this.#listCommits(branch)) this.#taken.add(id);
  }

  /** The tree that merging the branch would give. */
  async merge(branch: Branch): Promise<Outcome> {
    const shared = (await this.#listCommits(branch)).filter((id) => this.#taken.has(id));
    // `git am` made new commits, so these parents tell git what the two sides have in common.
    const parents = [...new Set([this.#pin, branch.start, ...shared])].flatMap((id) => ['-p', id]);
    const ours = await this.#gitWithBranches(['commit-tree', `${this.#head}^{tree}`, ...parents, '-m', 'Patched']);
    await this.#gitWithBranches(['update-ref', '--no-deref', 'HEAD', ours]);
    return this.#preview(['merge', '--no-commit', '--no-ff', branch.tip]);
  }

  /** The tree that rebasing the branch would give. Undefined if that conflicts, or if the branch has merges. */
  async rebase(branch: Branch): Promise<string | undefined> {
    if ((await this.#listCommits(branch, '--merges')).length > 0) return undefined;
    const commits = (await this.#listCommits(branch)).filter((id) => !this.#taken.has(id));
    const before = await this.tree();
    const pick = async (ids: readonly string[]): Promise<string | undefined> =>
      ids.length === 0 ? before : (await this.#preview(['cherry-pick', '--no-commit', ...ids])).tree;
    const whole = await pick(commits);
    if (whole !== undefined) return whole;
    // Its first commits may be in under other ids: squashed by upstream, or as a patch file.
    for (const [index, tip] of [...commits.entries()].reverse()) {
      if ((await this.merge({ ...branch, tip })).tree === before) return pick(commits.slice(index + 1));
    }
    return undefined;
  }

  /** Applies the step to this tree as one commit, and gives its patch. */
  async applyAsOneCommit(branch: Branch, tree: string): Promise<Buffer> {
    if (tree === (await this.tree())) return Buffer.alloc(0);
    const env = {
      ...this.#withBranches,
      ...(await authorOf(this.#folder, branch.tip, this.#context, this.#withBranches)),
    };
    // Behind a bullet, no subject can pass for a diff or a mail header.
    const subjects = await this.#gitWithBranches([
      'log',
      '--reverse',
      '--no-merges',
      '--format=* %s',
      ...this.#range(branch),
    ]);
    const input = `Apply the branch at ${branch.tip.slice(0, 12)}\n\n${subjects}\n`;
    const commit = (
      await git(this.#folder, ['commit-tree', tree, '-p', this.#head], this.#context, { env, input })
    ).trim();
    const patch = await formatCommits(
      this.#folder,
      ['--ignore-submodules=none', `${this.#head}..${commit}`],
      this.#context,
      env,
    );
    if (await this.applyIfGives(patch, tree)) return patch;
    throw failure('patch-failed', '"git am" cannot reproduce its files from a patch', {
      hint: 'Merge it in a fork, and pin the fork.',
    });
  }

  async #am(input: Buffer): Promise<Outcome> {
    if (input.length > 0) {
      const options = { env: NEUTRAL, input };
      const { exitCode, stdout, stderr } = await tryGit(
        this.#folder,
        ['am', '--3way', '--keep-cr'],
        this.#context,
        options,
      );
      if (exitCode !== 0) {
        await tryGit(this.#folder, ['am', '--abort'], this.#context, { env: NEUTRAL });
        return { complaint: extractGitError(`${stdout}\n${stderr}`) };
      }
    }
    return { tree: await this.#git(['rev-parse', 'HEAD^{tree}']) };
  }

  /** Runs a command that changes the index, reads the result, and undoes it. */
  async #preview(args: readonly string[]): Promise<Outcome> {
    const options = { env: this.#withBranches };
    const { exitCode, stdout, stderr } = await tryGit(this.#folder, [...MERGING, ...args], this.#context, options);
    const outcome =
      exitCode === 0
        ? { tree: await this.#gitWithBranches(['write-tree']) }
        : { complaint: extractGitError(`${stdout}\n${stderr}`) };
    if (exitCode !== 0) await this.#gitWithBranches(['cherry-pick', '--quit']);
    await this.#gitWithBranches(['reset', '--quiet', '--hard', this.#head]);
    await this.#gitWithBranches(['update-ref', '-d', 'ORIG_HEAD']);
    return outcome;
  }

  /** Oldest first. */
  async #listCommits(branch: Branch, ...filters: string[]): Promise<string[]> {
    const ids = await this.#gitWithBranches([
      'rev-list',
      '--reverse',
      '--topo-order',
      ...filters,
      ...this.#range(branch),
    ]);
    return ids.split('\n').filter(Boolean);
  }

  #range({ start, tip }: Branch): string[] {
    return [tip, `^${start}`, `^${this.#pin}`, '--'];
  }

  #gitWithBranches(args: readonly string[]): Promise<string> {
    return this.#git(args, this.#withBranches);
  }

  async #git(args: readonly string[], env: Environment = NEUTRAL): Promise<string> {
    return (await git(this.#folder, args, this.#context, { env })).trim();
  }
}
