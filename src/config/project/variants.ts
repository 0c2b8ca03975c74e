import { unique } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { suggest } from '../../base/suggest.js';
import type { LocatedKeys } from './defaults.js';
import { fillTemplates } from './matrix-templates.js';
import { countCombinations, Exclusions, inherit, listCombinations, readAxes, type Combination } from './matrix.js';
import { expand } from './variables.js';
import type { Variant, VariantGroup } from './variant-group.js';
import type { Outline } from './written-keys.js';

export const MAX_FLAVORS = 5000;
/** Each must be compared with `exclude`, so that a larger matrix could not be refused quickly. */
const MAX_COMBINATIONS = 100_000;
const MAX_AXES = 32;
// A name must fit into a repository's path, and into a tag beside a fingerprint.
const MAX_NAME_LENGTH = 48;

export function isFlavorName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^[a-z0-9]+(?:[._-][a-z0-9]+)*$/.test(name);
}
export const NAME_RULE = `at most ${MAX_NAME_LENGTH} letters and digits, joined by ".", "_" or "-"`;

/** What the project's files have used of the limits so far. */
export interface Usage {
  flavors: number;
  combinations: number;
}

export interface FileOutline extends LocatedKeys<Outline> {
  readonly group: string;
}

/** A file whose own axes are expanded. It gives its variants once its parents are known. */
export class VariantFile {
  readonly outline: FileOutline;
  /** The names in `parent`. A template can give several. */
  readonly parents: readonly string[];
  readonly #rows: { readonly values: Combination; readonly parent?: string }[];
  readonly #exclusions: Exclusions;
  readonly #usage: Usage;

  constructor(outline: FileOutline, env: Environment, usage: Usage) {
    this.outline = outline;
    this.#usage = usage;
    this.#exclusions = new Exclusions(outline.keys.exclude ?? []);
    const axes = readAxes(outline.keys.matrix ?? {}, outline.locate);
    if (axes.size > MAX_AXES) throw this.#refuse(`the matrix has more than ${MAX_AXES} axes`, 'Remove some.', 'matrix');
    const count = countCombinations(axes);
    if (count > MAX_FLAVORS && !outline.keys.exclude && outline.keys.parent === undefined) throw this.#tooMany(count);
    this.#countCombinations(count);
    this.#rows = listCombinations(axes)
      .filter((values) => !this.#exclusions.has(values))
      .map((values) => ({ values, parent: this.#parentName(values, env) }));
    this.parents = unique(this.#rows.flatMap(({ parent }) => parent ?? []));
  }

  listVariants(known: ReadonlyMap<string, VariantGroup>): Variant[] {
    const found: Omit<Variant, 'name'>[] = [];
    const { group, locate } = this.outline;
    for (const row of this.#rows) {
      const parents = row.parent === undefined ? [undefined] : (known.get(row.parent)?.matching(row.values) ?? []);
      this.#countCombinations(Math.max(0, parents.length - 1));
      for (const parent of parents) {
        const values = inherit(parent?.values ?? new Map(), row.values);
        if (this.#exclusions.has(values)) continue;
        found.push({
          group,
          values,
          axes: unique([...(parent?.axes ?? []), ...row.values.keys()]),
          parent: parent?.name,
        });
        if (this.#usage.flavors + found.length > MAX_FLAVORS) throw this.#tooMany();
      }
    }
    this.#refuseValuesWithoutParent(known);
    this.#exclusions.refuseUnknownValues(locate);
    if (found.length === 0) {
      throw this.#refuse(`no variant of ${group} is left`, 'Exclude less, or remove the file.', 'exclude');
    }
    this.#usage.flavors += found.length;
    return found.map((variant) => ({ ...variant, name: this.#name(variant) }));
  }

  /** A combination that the parent excludes is left out, but a value that it never has is a mistake. */
  #refuseValuesWithoutParent(known: ReadonlyMap<string, VariantGroup>): void {
    for (const { values, parent = '' } of this.#rows) {
      const parents = known.get(parent);
      for (const [axis, value] of values) {
        if (!parents || parents.matching(new Map([[axis, value]])).length > 0) continue;
        const texts = unique(parents.variants.flatMap((variant) => variant.values.get(axis)?.text ?? []));
        const message = `the parent ${parent} has no variant whose ${axis} is "${value.text}"`;
        throw this.#refuse(message, suggest(value.text, texts), 'matrix', axis);
      }
    }
  }

  #parentName(values: Combination, env: Environment): string | undefined {
    const text = this.#fill('parent', values);
    if (text === undefined) return undefined;
    const name = expand({ text, location: this.outline.locate('parent') }, env).trim();
    if (name === '') throw this.#refuse('the parent is empty', 'Name a flavor.', 'parent');
    return name.toLowerCase();
  }

  #name({ group, values, axes }: Omit<Variant, 'name'>): string {
    const parts = axes.flatMap((axis) => values.get(axis)?.text.match(/[a-z0-9]+(?:[._][a-z0-9]+)*/gi) ?? []);
    const name = (this.#fill('name', values) ?? [group, ...parts].join('-')).toLowerCase();
    if (isFlavorName(name)) return name;
    const fault = name.length > MAX_NAME_LENGTH ? `is too long for a flavor's name` : `cannot be a flavor's name`;
    const key = this.outline.keys.name === undefined ? 'matrix' : 'name';
    throw this.#refuse(`"${name.slice(0, 200)}" ${fault}`, `Set "name" so that it gives ${NAME_RULE}.`, key);
  }

  #fill(key: 'name' | 'parent', values: Combination): string | undefined {
    const { keys, locate } = this.outline;
    const text = fillTemplates({ value: keys[key], locate: () => locate(key) }, values);
    if (text === undefined || typeof text === 'string') return text;
    throw this.#refuse(`${key} must be a single value`, 'Use a field that holds no list or map.', key);
  }

  #countCombinations(count: number): void {
    this.#usage.combinations += count;
    if (this.#usage.combinations <= MAX_COMBINATIONS) return;
    const message = `the project has more than ${MAX_COMBINATIONS} combinations before "exclude", and the limit is ${MAX_FLAVORS} flavors`;
    const hint = 'Use fewer values, or put values that belong together into maps on one axis.';
    throw usageError('too-many-flavors', message, { hint, location: this.outline.locate('matrix') });
  }

  #tooMany(count?: number): Error {
    const { group, keys, locate } = this.outline;
    const message =
      count === undefined
        ? `with the variants of ${group}, the project has more than the limit of ${MAX_FLAVORS} flavors`
        : `the matrix gives ${count} flavors, and the limit is ${MAX_FLAVORS}`;
    const hint = 'Use fewer values, or leave some combinations out with "exclude".';
    return usageError('too-many-flavors', message, { hint, location: locate(keys.matrix ? 'matrix' : 'parent') });
  }

  #refuse(message: string, hint: string | undefined, ...path: string[]): Error {
    return usageError('invalid-file', message, { hint, location: this.outline.locate(...path) });
  }
}
