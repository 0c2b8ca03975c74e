import { groupBy } from '../../base/collections.js';
import type { Combination } from './matrix.js';

/** One of the flavors that a file gives. A file with no matrix gives one. */
export interface Variant {
  readonly name: string;
  /** The name of its file. */
  readonly group: string;
  readonly values: Combination;
  /** The axes that tell it from the other variants of its file. A parent that is named as one variant adds none. */
  readonly axes: readonly string[];
  readonly parent?: string;
}

/** What a name in `parent` or `flavor:NAME` stands for: all variants of a file, or one variant. */
export class VariantGroup {
  readonly variants: readonly Variant[];
  /** Variants differ in their axes when they have their parents in different files. */
  readonly #byAxes: (readonly [Variant, ...Variant[]])[];
  readonly #indexes = new Map<string, Map<string, Variant[]>>();

  constructor(variants: readonly Variant[]) {
    this.variants = variants;
    this.#byAxes = [...groupBy(variants, ({ axes }) => axes.join()).values()];
  }

  /** The variants that have the same value on every axis that both have. */
  matching(values: Combination): Variant[] {
    return this.#byAxes.flatMap((variants, position) => {
      const shared = variants[0].axes.filter((axis) => values.has(axis));
      const keyOf = (each: Combination): string => JSON.stringify(shared.map((axis) => each.get(axis)?.text));
      const name = [position, ...shared].join();
      const index = this.#indexes.get(name) ?? groupBy(variants, (variant) => keyOf(variant.values));
      this.#indexes.set(name, index);
      return index.get(keyOf(values)) ?? [];
    });
  }
}
