import * as z from 'zod';
import { usageError, type Location } from '../../base/errors.js';
import { isMapOfKeys, listOf, mapOf, matching, scalar } from '../../base/files/schema.js';
import { suggest } from '../../base/suggest.js';

const MAX_EXCLUDES = 1000;

type Locate = (...keys: PropertyKey[]) => Location;

/** One value of an axis. */
export interface AxisValue {
  /** What `{{matrix.AXIS}}` gives: the value itself, or a map's `name`, or else its first field. */
  readonly text: string;
  /** It also has the fields that only other values of the axis give, as undefined. */
  readonly fields: ReadonlyMap<string, unknown>;
}

/** One value for each axis. */
export type Combination = ReadonlyMap<string, AxisValue>;
export type Axes = ReadonlyMap<string, readonly AxisValue[]>;

const NAME_HINT = 'Start with a letter, and use letters, digits, "_" and "-".';
const fieldMap = mapOf(matching(/^[A-Za-z][\w-]*$/, 'the name of a field', NAME_HINT), z.unknown().default(''));

export const matrixSchema = mapOf(
  matching(/^[A-Za-z][\w-]*$/, 'the name of an axis', NAME_HINT),
  listOf(z.union([scalar, fieldMap])).refine((values) => values.length > 0, 'give the axis at least one value'),
);

export const excludeSchema = listOf(
  mapOf(matching(/./, 'the name of an axis'), listOf(scalar)).refine(
    (entry) => Object.keys(entry).length > 0,
    'name at least one axis',
  ),
).refine((entries) => entries.length <= MAX_EXCLUDES, `the limit is ${MAX_EXCLUDES} entries`);
type Excludes = z.output<typeof excludeSchema>;

export function readAxes(matrix: z.output<typeof matrixSchema>, locate: Locate): Axes {
  return new Map(Object.entries(matrix).map(([axis, values]) => [axis, readAxis(axis, values, locate)]));
}

function readAxis(axis: string, values: z.output<typeof matrixSchema>[string], locate: Locate): AxisValue[] {
  const maps = values.map((value) => (typeof value === 'string' ? {} : value));
  const fieldNames = [...new Set(maps.flatMap((map) => Object.keys(map)))];
  const seen = new Set<string>();
  return values.map((value, index) => {
    const refuse = (message: string, hint: string): Error =>
      usageError('invalid-file', message, { hint, location: locate('matrix', axis, index) });
    const written = typeof value === 'string' ? value : (value.name ?? Object.values(value)[0]);
    if (typeof written !== 'string') {
      throw refuse(`this value of ${axis} has no name`, 'Give it a field "name" that holds a single value.');
    }
    if (/\{\{\s*matrix\./.test(JSON.stringify(value))) {
      throw refuse('a value of the matrix cannot use {{matrix.…}}', 'Combine the two in the key that needs them.');
    }
    const text = written.trim();
    if (seen.has(text)) {
      const hint = typeof value === 'string' ? 'Keep one.' : 'Give each map a different "name", or first field.';
      throw refuse(`the axis ${axis} has the value "${text}" twice`, hint);
    }
    seen.add(text);
    const own = new Map(Object.entries(maps[index] ?? {}));
    return { text, fields: new Map(fieldNames.map((field) => [field, own.get(field)])) };
  });
}

export function countCombinations(axes: Axes): number {
  return [...axes.values()].reduce((count, values) => count * values.length, 1);
}

/** The last axis changes fastest. With no axes there is one combination, which is empty. */
export function listCombinations(axes: Axes): Combination[] {
  let combinations: (readonly [string, AxisValue])[][] = [[]];
  for (const [axis, values] of axes) {
    combinations = combinations.flatMap((start) => values.map((value) => [...start, [axis, value] as const]));
  }
  return combinations.map((entries) => new Map(entries));
}

/** A child that repeats a value of its parent keeps the parent's fields, and may add its own. */
export function inherit(inherited: Combination, own: Combination): Combination {
  const combination = new Map(inherited);
  for (const [axis, { text, fields }] of own) {
    const above = inherited.get(axis);
    const merged = new Map(above?.text === text ? above.fields : []);
    for (const [field, value] of fields) merged.set(field, value ?? merged.get(field));
    combination.set(axis, { text, fields: merged });
  }
  return combination;
}

/** What `python` or `python.full` stands for. */
export function lookUp(combination: Combination, name: string): unknown {
  const [axis = '', field, ...deeper] = name.split('.');
  const value = combination.get(axis);
  if (field === undefined) return value?.text;
  const step = (map: unknown, key: string): unknown =>
    isMapOfKeys(map) && Object.hasOwn(map, key) ? map[key] : undefined;
  return deeper.reduce(step, value?.fields.get(field));
}

/** The axes and their fields, whether this combination gives them a value or not. */
export function listNames(combination: Combination): string[] {
  return [...combination].flatMap(([axis, { fields }]) => [axis, ...[...fields.keys()].map((key) => `${axis}.${key}`)]);
}

/** As `Flavor.matrix` holds it. */
export function flatten(combination: Combination): Record<string, string> {
  const entries = (name: string, value: unknown): [string, string][] => {
    if (isMapOfKeys(value)) return Object.entries(value).flatMap(([key, inner]) => entries(`${name}.${key}`, inner));
    const texts = [value].flat().filter((item) => typeof item === 'string');
    return [[name, texts.join(',')]];
  };
  return Object.fromEntries(listNames(combination).flatMap((name) => entries(name, lookUp(combination, name))));
}

/** The entries of `exclude`. It remembers the values that it was asked about, to find those that were mistyped. */
export class Exclusions {
  readonly #entries: (readonly [string, readonly string[]])[][];
  readonly #seen: Map<string, Set<string>>;
  #sample: Combination = new Map();

  constructor(entries: Excludes) {
    this.#entries = entries.map((entry) => Object.entries(entry));
    this.#seen = new Map(this.#entries.flat().map(([name]) => [name, new Set()]));
  }

  has(combination: Combination): boolean {
    if (combination.size > this.#sample.size) this.#sample = combination;
    const values = new Map<string, string>();
    for (const [name, seen] of this.#seen) {
      const value = lookUp(combination, name);
      if (typeof value !== 'string') continue;
      values.set(name, value);
      seen.add(value);
    }
    return this.#entries.some((entry) =>
      entry.every(([name, texts]) => texts.some((text) => text === values.get(name))),
    );
  }

  /** Call it after every combination has been through `has`. */
  refuseUnknownValues(locate: Locate): void {
    for (const [index, entry] of this.#entries.entries()) {
      for (const [name, texts] of entry) {
        const seen = this.#seen.get(name) ?? new Set();
        const unknown = texts.find((text) => !seen.has(text));
        if (unknown === undefined) continue;
        const [message, hint] =
          seen.size === 0
            ? [`the matrix has no axis "${name}"`, suggest(name, listNames(this.#sample)) ?? 'Add it under "matrix".']
            : [`${name} has no value "${unknown}"`, suggest(unknown, seen)];
        throw usageError('invalid-file', `exclude: ${message}`, { hint, location: locate('exclude', index, name) });
      }
    }
  }
}
