import { ImgbuildError, usageError } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { MOST_SHOWN, type Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';
import { templatePattern } from './matrix-templates.js';
import { VariantGroup, type Variant } from './variant-group.js';
import { VariantFile, type FileOutline, type Usage } from './variants.js';

/** Judges a file that is not expanded. `template` is its key `name`. */
export function mayNameVariant(name: string, group: string, template: string | undefined): boolean {
  return template === undefined ? name.startsWith(`${group}-`) : templatePattern(template).test(name);
}

/** Expands the files into variants, each file after its parents, and knows what each name stands for. */
export class VariantNames {
  readonly #known = new Map<string, VariantGroup>();
  /** A file with mistakes has no outline. */
  readonly #outlines: ReadonlyMap<string, FileOutline | undefined>;
  readonly #problems: Problems;

  constructor(outlines: ReadonlyMap<string, FileOutline | undefined>, env: Environment, problems: Problems) {
    this.#outlines = outlines;
    this.#problems = problems;
    const usage: Usage = { flavors: 0, combinations: 0 };
    const queue = [...outlines.values()].flatMap(
      (outline) => (outline && this.#attempt(() => new VariantFile(outline, env, usage))) ?? [],
    );
    const waiting = new Map<string, VariantFile[]>();
    for (const file of queue) {
      const missing = file.parents.find((parent) => !this.#known.has(parent));
      if (missing !== undefined) {
        waiting.set(missing, [...(waiting.get(missing) ?? []), file]);
        continue;
      }
      for (const name of this.#attempt(() => this.#add(file)) ?? []) {
        queue.push(...(waiting.get(name) ?? []));
        waiting.delete(name);
      }
    }
    this.#reportWaiting(new Map([...waiting].flatMap(([name, files]) => files.map((file) => [file.outline, name]))));
  }

  get(name: string): VariantGroup | undefined {
    return this.#known.get(name);
  }

  /** Whether a file that could not be expanded may define the name, so that it is too early to call it unknown. */
  mayExist(name: string): boolean {
    return this.#findOwner(name) !== undefined;
  }

  unknown(name: string, { group }: { readonly group: string }): { message: string; hint?: string } {
    const others = new Set([...this.#outlines.keys(), ...this.#known.keys()]);
    others.delete(group);
    return { message: `unknown flavor "${name}"`, hint: suggest(name, others) };
  }

  /** Going on past a limit would only repeat the error for each further file. */
  #attempt<T>(operation: () => T): T | undefined {
    try {
      return operation();
    } catch (error) {
      if (!(error instanceof ImgbuildError) || error.code === 'too-many-flavors') throw error;
      for (const problem of error.problems) this.#problems.add(problem);
      return undefined;
    }
  }

  /** Gives the names that are now known. */
  #add(file: VariantFile): string[] {
    const { group, keys, locate } = file.outline;
    const variants = file.listVariants(this.#known);
    const own = new Map<string, Variant>();
    for (const variant of variants) {
      const clash = this.#describeClash(variant, own.get(variant.name), variants.length);
      const location = locate(keys.name === undefined ? 'matrix' : 'name');
      if (clash) throw usageError('invalid-file', clash.message, { hint: clash.hint, location });
      own.set(variant.name, variant);
    }
    for (const [name, variant] of own) this.#known.set(name, new VariantGroup([{ ...variant, axes: [] }]));
    this.#known.set(group, new VariantGroup(variants));
    return [group, ...own.keys()];
  }

  #describeClash(
    { name, group, axes, values }: Variant,
    twin: Variant | undefined,
    count: number,
  ): { message: string; hint: string } | undefined {
    if (twin) {
      const axis = axes.find((each) => values.get(each)?.text !== twin.values.get(each)?.text) ?? '';
      const both = [twin.values, values].map((each) => `"${each.get(axis)?.text ?? ''}"`).join(' and ');
      const message = `the variants whose ${axis} is ${both} would both be called ${name}`;
      return { message, hint: `Set "name" so that it tells them apart, for example with {{matrix.${axis}}}.` };
    }
    if (name === group) {
      const message = `a variant would be called ${name}, but the file's name stands for all its variants`;
      return count > 1 ? { message, hint: 'Rename the file, or change "name".' } : undefined;
    }
    const other = this.#outlines.has(name) ? name : this.#known.get(name)?.variants[0]?.group;
    if (other === undefined) return undefined;
    const file = this.#outlines.get(other)?.locate().file ?? 'another file';
    return { message: `the name ${name} is taken by ${file}`, hint: 'Give one of them another "name".' };
  }

  #findOwner(name: string, asking?: string): string | undefined {
    if (this.#outlines.has(name)) return name;
    for (const [group, outline] of this.#outlines) {
      if (this.#known.has(group) || group === asking) continue;
      if (mayNameVariant(name, group, outline?.keys.name)) return group;
    }
    return undefined;
  }

  /** A file that waits for a file with mistakes has none of its own. */
  #reportWaiting(waiting: ReadonlyMap<FileOutline, string>): void {
    const seen = new Set<FileOutline>();
    let reported = 0;
    const reportUnknown = (file: FileOutline): void => {
      const name = waiting.get(file) ?? '';
      // A hint can list every flavor, so none is made for a mistake that is only counted.
      const problem = reported++ < MOST_SHOWN ? this.unknown(name, file) : { message: name };
      this.#problems.add({ ...problem, location: file.locate('parent') });
    };
    for (const start of this.#outlines.values()) {
      const chain: FileOutline[] = [];
      let file = start;
      while (file && waiting.has(file) && !seen.has(file)) {
        seen.add(file);
        chain.push(file);
        const owner = this.#findOwner(waiting.get(file) ?? '', file.group);
        if (owner === undefined) reportUnknown(file);
        file = this.#outlines.get(owner ?? '');
      }
      if (!file || !chain.includes(file)) continue;
      const cycle = chain.slice(chain.indexOf(file));
      const guessed = cycle.find((link) => !this.#outlines.has(waiting.get(link) ?? ''));
      if (guessed) reportUnknown(guessed);
      else {
        const message = `the parents form a cycle: ${[...cycle, file].map(({ group }) => group).join(' → ')}`;
        const hint = 'Give one of them an image instead of a parent.';
        this.#problems.add({ message, hint, location: file.locate('parent') });
      }
    }
  }
}
