import { usageError } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';
import { Once } from '../../base/once.js';
import type { Problems } from '../../base/problems.js';
import { listChoices } from '../../base/suggest.js';
import type { LocatedKeys } from './defaults.js';
import type { FlavorKeys } from './flavor-file.js';
import { projectPath } from './recipes.js';
import type { Variant } from './variant-group.js';
import type { VariantNames } from './variant-names.js';

/** A flavor's named contexts, by what they hold. */
export interface NamedContexts {
  /** Folders, URLs and images. */
  readonly plain: Record<string, string>;
  readonly parent: string[];
  /** From a context's name to a flavor's. */
  readonly siblings: Record<string, string>;
}

/** Whether a named context is a folder of the project, as opposed to an image or a URL. */
export function isFolderContext(value: string): boolean {
  return !/^([a-z][a-z0-9+-]*:\/\/|[\w.-]+@[\w.-]+:)/i.test(value);
}

export class ContextReader {
  readonly #root: string;
  readonly #names: VariantNames;
  readonly #folders = new Once<boolean>();

  constructor(root: string, names: VariantNames) {
    this.#root = root;
    this.#names = names;
  }

  async read(variant: Variant, { keys, locate }: LocatedKeys<FlavorKeys>, problems: Problems): Promise<NamedContexts> {
    const contexts: NamedContexts = { plain: {}, parent: [], siblings: {} };
    for (const [name, value] of Object.entries(keys.contexts ?? {})) {
      const refuse = (message: string, hint: string): void => {
        problems.add({ message, hint, location: locate('contexts', name) });
      };
      if (name === 'sources' || name === 'mealkit') {
        refuse(`imgbuild supplies the context "${name}" itself`, 'Choose another name.');
      }
      const sibling = /^flavor:(.*)$/is.exec(value)?.[1];
      // A folder comes first, so that one called "parent" stays a folder.
      if (!isFolderContext(value) || (await this.#isFolder(value))) contexts.plain[name] = value;
      else if (sibling !== undefined) {
        const found = problems.attempt(() => this.#findSibling(sibling, variant), locate('contexts', name));
        if (found !== undefined) contexts.siblings[name] = found;
      } else if (value.toLowerCase() !== 'parent') {
        const { message, hint } = describeMissingFolder(value);
        refuse(message, hint);
      } else if ((variant.parent ?? keys.image) === undefined) {
        refuse(`the context "${name}" is the parent, but there is none`, 'Give the flavor a "parent" or an "image".');
      } else contexts.parent.push(name);
    }
    const folder = keys.context ?? 'dockerfiles';
    if (!(await this.#isFolder(folder)))
      problems.add({ ...describeMissingFolder(folder), location: locate('context') });
    return contexts;
  }

  #isFolder(written: string): Promise<boolean> {
    const folder = projectPath(this.#root, written);
    return this.#folders.run(folder, async () => (await statIfExists(folder))?.isDirectory() ?? false);
  }

  /** Undefined when the sibling's file has mistakes of its own. */
  #findSibling(written: string, variant: Variant): string | undefined {
    const name = written.trim().toLowerCase();
    const group = this.#names.get(name);
    if (!group) {
      if (this.#names.mayExist(name)) return undefined;
      const { message, hint } = this.#names.unknown(name, variant);
      throw usageError('invalid-file', message, { hint });
    }
    const matching = group.matching(variant.values);
    if (matching.length === 1) return matching[0]?.name;
    const choices = listChoices((matching.length > 0 ? matching : group.variants).map((each) => each.name));
    const message = `${name} has ${matching.length > 0 ? 'several variants' : 'no variant'} with this flavor's values`;
    throw usageError('invalid-file', message, { hint: `Name one variant. ${choices}` });
  }
}

function describeMissingFolder(folder: string): { message: string; hint: string } {
  const hint = 'Create the folder, or name another one. Paths are relative to the project.';
  return { message: `the context folder ${folder} does not exist`, hint };
}
