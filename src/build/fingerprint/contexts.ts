import path from 'node:path';
import { hashJson } from '../../base/canonical-json.js';
import { describeError, failure, systemCode } from '../../base/errors.js';
import { relativeName } from '../../base/files/tree.js';
import { shortDigest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { isFolderContext } from '../../config/project/contexts.js';
import { projectPath } from '../../config/project/recipes.js';
import type { Dependencies } from '../dockerfile/dependencies.js';
import type { Job } from '../jobs.js';
import { ContextTree, type FileSelection } from './context-tree.js';
import type { FileDigests } from './file-digests.js';
import { parseIgnoreRules, readIgnoreFile, type IgnoreFile } from './ignore-file.js';
import { extractContent } from './summary.js';

/** The name of the context that has none. */
export const MAIN_CONTEXT = '';

export interface ContextFiles {
  /** From each file's path within the project to its mode and content. */
  readonly files: ReadonlyMap<string, string>;
  /** A hash of the content that each pattern matched, modes aside. */
  readonly byPattern: Readonly<Record<string, string>>;
  readonly includesState: boolean;
}

/** All that one image reads of one folder. */
export interface ContextSelection extends FileSelection {
  readonly folder: string;
  readonly ignoreFile: IgnoreFile;
}

/** One look at the project's folders. Flavors that share a context share the work of reading it. */
export class Contexts {
  readonly #projectRoot: string;
  readonly #digests: FileDigests;
  readonly #ignoreFiles = new Once<IgnoreFile>();
  readonly #trees = new Map<string, ContextTree>();
  readonly #selections = new Once<ContextSelection>();

  constructor(projectRoot: string, digests: FileDigests) {
    this.#projectRoot = projectRoot;
    this.#digests = digests;
  }

  /** `job` is given for its main context, whose ignore file may lie beside the Dockerfile. */
  async read(folder: string, patterns: Iterable<string>, job?: Job): Promise<ContextFiles> {
    const tree = this.#openTree(folder, await this.#readIgnoreFile(folder, job));
    const prefix = relativeName(this.#projectRoot, folder);
    const files = new Map<string, string>();
    const byPattern: Record<string, string> = {};
    for (const pattern of patterns) {
      const listing = await tree.read(pattern).catch(explainUnreadable);
      const contents = [...listing].map(([file, summary]) => [file, extractContent(summary)]);
      byPattern[path.posix.join(prefix, pattern)] = shortDigest(hashJson(contents));
      for (const [file, summary] of listing) {
        // Two patterns can list one folder, the one as a step on its way and the other as a whole.
        const name = path.posix.join(prefix, file);
        if (summary.length > (files.get(name)?.length ?? 0)) files.set(name, summary);
      }
    }
    return { files, byPattern, includesState: tree.sawState };
  }

  /** By the name of each of the job's folder contexts, read or not. Jobs that read the same get the same object. */
  async select(job: Job, { paths }: Dependencies): Promise<Map<string, ContextSelection>> {
    const selections = new Map<string, ContextSelection>();
    for (const [name, value] of Object.entries({ ...job.flavor.contexts, [MAIN_CONTEXT]: job.flavor.context })) {
      if (!isFolderContext(value)) continue;
      const folder = projectPath(this.#projectRoot, value);
      const patterns = [...(paths.get(name) ?? [])].sort();
      const ignoreFile =
        patterns.length > 0
          ? await this.#readIgnoreFile(folder, name === MAIN_CONTEXT ? job : undefined)
          : { text: '' };
      const selection = await this.#selections.run(JSON.stringify([folder, ignoreFile, patterns]), async () => ({
        ...(await this.#openTree(folder, ignoreFile).select(patterns).catch(explainUnreadable)),
        folder,
        ignoreFile,
      }));
      selections.set(name, selection);
    }
    return selections;
  }

  #readIgnoreFile(folder: string, job: Job | undefined): Promise<IgnoreFile> {
    const { recipe } = job ?? {};
    const dockerfile = recipe && {
      path: recipe.dockerfilePath,
      namesFrontend: Boolean(recipe.dockerfile.directives.syntax ?? recipe.args.BUILDKIT_SYNTAX),
    };
    return this.#ignoreFiles.run(JSON.stringify([folder, dockerfile]), () => readIgnoreFile(folder, dockerfile));
  }

  #openTree(folder: string, { text }: IgnoreFile): ContextTree {
    const key = `${folder}\0${text}`;
    const tree = this.#trees.get(key) ?? new ContextTree(folder, parseIgnoreRules(text), this.#digests);
    this.#trees.set(key, tree);
    return tree;
  }
}

function explainUnreadable(cause: unknown): never {
  if (!systemCode(cause)?.startsWith('E')) throw cause;
  const hint = 'Make it readable, or list it in .dockerignore.';
  throw failure('context-unreadable', `cannot read the build context: ${describeError(cause)}`, { hint, cause });
}
