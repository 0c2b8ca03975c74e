import path from 'node:path';
import { hashJson } from '../../base/canonical-json.js';
import { describeError, failure, systemCode } from '../../base/errors.js';
import { shortDigest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { ContextTree, extractContentHash } from './context-tree.js';
import type { FileDigests } from './file-digests.js';
import { parseIgnoreRules, readIgnoreText } from './ignore-file.js';

export interface ContextFiles {
  /** From each file's path within the project to its mode and content. */
  readonly files: ReadonlyMap<string, string>;
  /** A hash of the content that each pattern matched, modes aside. */
  readonly byPattern: Readonly<Record<string, string>>;
  readonly includesState: boolean;
}

/** One look at the project's folders. Flavors that share a context share the work of reading it. */
export class Contexts {
  readonly #projectRoot: string;
  readonly #digests: FileDigests;
  readonly #ignoreTexts = new Once<string>();
  readonly #trees = new Map<string, ContextTree>();

  constructor(projectRoot: string, digests: FileDigests) {
    this.#projectRoot = projectRoot;
    this.#digests = digests;
  }

  /** Another look, which reads again only the files that changed. */
  reread(): Contexts {
    return new Contexts(this.#projectRoot, this.#digests);
  }

  async read(folder: string, patterns: Iterable<string>, dockerfile?: string): Promise<ContextFiles> {
    const text = await this.#ignoreTexts.run(`${folder}\0${dockerfile ?? ''}`, () =>
      readIgnoreText(folder, dockerfile),
    );
    const key = `${folder}\0${text}`;
    const tree = this.#trees.get(key) ?? new ContextTree(folder, parseIgnoreRules(text), this.#digests);
    this.#trees.set(key, tree);
    const prefix = path.relative(this.#projectRoot, folder).replaceAll(path.sep, '/');
    const files = new Map<string, string>();
    const byPattern: Record<string, string> = {};
    try {
      for (const pattern of patterns) {
        const listing = await tree.read(pattern);
        const contents = [...listing].map(([file, summary]) => [file, extractContentHash(summary)]);
        byPattern[path.posix.join(prefix, pattern)] = shortDigest(hashJson(contents));
        for (const [file, summary] of listing) {
          // Two patterns can list one folder, the one as a step on its way and the other as a whole.
          const name = path.posix.join(prefix, file);
          if (summary.length > (files.get(name)?.length ?? 0)) files.set(name, summary);
        }
      }
    } catch (cause) {
      if (!systemCode(cause)?.startsWith('E')) throw cause;
      const hint = 'Make it readable, or list it in .dockerignore.';
      throw failure('context-unreadable', `cannot read the build context: ${describeError(cause)}`, { hint, cause });
    }
    return { files, byPattern, includesState: tree.sawState };
  }
}
