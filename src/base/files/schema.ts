import * as z from 'zod';
import { ImgbuildError, InvalidFilesError, usageError, type Problem } from '../errors.js';
import { suggest } from '../suggest.js';
import { MOST_SHOWN } from '../problems.js';
import type { KeyPath, YamlFile } from './yaml.js';

// These schemas read the values of a `YamlFile`, where every scalar is text. `meta` tells editors the intended type.

const SWITCH = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);
const MOST_COUNTED = 100;
const LONG_LIST = 1000;
const KINDS: Readonly<Record<string, string>> = { string: 'a single value', array: 'a list' };

export const scalar = z.string().meta({ type: ['string', 'number', 'boolean'] });

/** Text that a function of ours turns into a value, or refuses with an `ImgbuildError`. */
export function parsed<T>(parse: (text: string) => T): z.ZodType<T> {
  return z.string().transform((input, context) => {
    try {
      return parse(input.trim());
    } catch (error) {
      if (!(error instanceof ImgbuildError)) throw error;
      context.issues.push({ code: 'custom', input, message: error.message, params: { hint: error.hint } });
      return z.NEVER;
    }
  });
}

export function matching(pattern: RegExp, noun: string, hint?: string): z.ZodType<string> {
  return parsed((text) => {
    if (pattern.test(text)) return text;
    throw usageError('invalid-file', `"${text.slice(0, 100)}" is not ${noun}`, { hint });
  });
}

export const word = matching(/./s, 'a name').meta({ type: ['string', 'number'] });

export const flag = parsed((text) => {
  const value = SWITCH.get(text.toLowerCase());
  if (value === undefined) throw usageError('invalid-file', `"${text}" is neither true nor false`);
  return value;
}).meta({ type: 'boolean' });

export function wholeNumber(minimum: number, maximum: number): z.ZodType<number> {
  return parsed((text) => {
    const value = /^[+-]?\d+(\.0*)?$/.test(text) ? Number(text) : NaN;
    if (value >= minimum && value <= maximum) return value;
    throw usageError('invalid-file', `"${text}" is not a whole number from ${minimum} to ${maximum}`);
  }).meta({ type: 'integer', minimum, maximum });
}

export function choice<const T extends string>(noun: string, choices: readonly T[]): z.ZodType<T> {
  return parsed((text) => {
    const chosen = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
    if (chosen !== undefined) return chosen;
    throw usageError('invalid-file', `unknown ${noun} "${text}"`, { hint: suggest(text, choices) });
  }).meta({ enum: [...choices] });
}

/** A list, or one item without the brackets. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(
    (value) => (Array.isArray(value) ? upToManyMistakes(value, (entry) => fits(item, entry)) : value),
    z.union([z.array(item), item.transform((only) => [only])]),
  );
}

/** Cuts a long list short once it has more mistakes than are counted, since each costs time and memory. */
function upToManyMistakes<T>(items: T[], isRight: (item: T) => boolean): T[] {
  if (items.length < LONG_LIST) return items;
  let mistakes = 0;
  const last = items.findIndex((item) => !isRight(item) && ++mistakes > MOST_COUNTED);
  return last < 0 ? items : items.slice(0, last + 1);
}

function fits(schema: z.ZodType, value: unknown): boolean {
  return schema.safeParse(value).success;
}

export function isMapOfKeys(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A list of names, which may also be written as on the command line: `amd64, arm64`. */
export function namesOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  const split = (value: unknown): unknown => (typeof value === 'string' ? value.trim().split(/[\s,]+/) : value);
  return z.preprocess(split, listOf(item)).transform((items) => [...new Set(items)]);
}

export function mapOf<T>(key: z.ZodType<string>, value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  const shorten = (map: unknown): unknown => {
    if (!isMapOfKeys(map)) return map;
    const names = Object.keys(map);
    const kept = upToManyMistakes(names, (name) => fits(key, name) && fits(value, map[name]));
    return kept === names ? map : Object.fromEntries(kept.map((name) => [name, map[name]]));
  };
  return z.preprocess(shorten, z.record(key as z.ZodString, value));
}

/** A map with these keys, in any letter case, and no others. */
export function keys<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const spellings = new Map(known.map((key) => [key.toLowerCase(), key]));
  const respell = (value: unknown): unknown => {
    if (!isMapOfKeys(value)) return value;
    const result = new Map<string, unknown>();
    let unknown = 0;
    for (const key of Object.keys(value)) {
      const spelled = spellings.get(key.toLowerCase());
      // Further unknown keys would not be counted.
      if (spelled === undefined && unknown++ > MOST_COUNTED) continue;
      result.set(spelled === undefined || result.has(spelled) || spelled in value ? key : spelled, value[key]);
    }
    return Object.fromEntries(result);
  };
  return z.preprocess(respell, z.strictObject(shape));
}

/** The keys that a map allows, by the list of unknown keys that was found in it. */
type KnownKeys = Map<readonly string[], readonly string[]>;

/** The file's content as the schema reads it, or an error that lists the mistakes with their lines. */
export function readAs<T>(schema: z.ZodType<T>, file: Pick<YamlFile, 'value' | 'locate'>): T {
  const knownKeys: KnownKeys = new Map();
  // Only this hook is told which schema an issue came from.
  const error = (issue: z.core.$ZodRawIssue): undefined => {
    if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject)
      knownKeys.set(issue.keys, Object.keys(issue.inst.shape));
  };
  // Compiling a schema pays only after far more values than a project has.
  const result = schema.safeParse(file.value ?? {}, { reportInput: true, error, jitless: true });
  if (result.success) return result.data;
  const problems = firstFew(result.error.issues).flatMap((issue) => toProblems(issue, [], file.locate, knownKeys));
  problems.sort((left, right) => (left.location?.line ?? 0) - (right.location?.line ?? 0));
  // With the last line they are no more than `Problems` shows.
  const tooMany = { message: 'the file has more mistakes than are shown', location: { file: file.locate([]).file } };
  throw new InvalidFilesError(
    problems.length > MOST_COUNTED ? [...problems.slice(0, MOST_SHOWN - 1), tooMany] : problems,
  );
}

/** Finding the line of every mistake in a huge file would take minutes. */
function firstFew<T>(items: readonly T[]): T[] {
  return items.slice(0, MOST_COUNTED + 1);
}

function toProblems(
  issue: z.core.$ZodIssue,
  above: KeyPath,
  locate: YamlFile['locate'],
  knownKeys: KnownKeys,
): Problem[] {
  const path = [...above, ...issue.path];
  const name = path.filter((step) => typeof step === 'string').join('.');
  const problem = (message: string, hint?: string): Problem[] => [{ message, hint, location: locate(path) }];
  const wrongKind = (expected: readonly string[]): Problem[] => {
    if (issue.input === undefined) return problem(`${name} is missing`, 'Give it a value.');
    const kinds = new Set(expected.map((kind) => KINDS[kind] ?? 'a map of keys'));
    return problem(`${name || 'the file'} must be ${[...kinds].join(' or ')}`);
  };
  switch (issue.code) {
    case 'unrecognized_keys':
      return firstFew(issue.keys).map((key) => {
        const known = knownKeys.get(issue.keys) ?? [];
        const isRepeat = known.some((candidate) => candidate.toLowerCase() === key.toLowerCase());
        return {
          message: isRepeat ? `the key "${key}" is given twice` : `unknown key "${key}"${name && ` in ${name}`}`,
          hint: isRepeat ? 'Keep one of them.' : suggest(key, known),
          location: locate([...path, key]),
        };
      });
    case 'invalid_union': {
      const meant = issue.errors.find((branch) => expectedKinds(branch).length === 0);
      return (
        (meant && firstFew(meant).flatMap((inner) => toProblems(inner, path, locate, knownKeys))) ??
        wrongKind(issue.errors.flatMap(expectedKinds))
      );
    }
    case 'invalid_key':
      return issue.issues.flatMap((inner) => toProblems(inner, path, locate, knownKeys));
    case 'invalid_type':
      return wrongKind([issue.expected]);
    default:
      return problem(
        `${name && `${name}: `}${issue.message}`,
        issue.code === 'custom' ? (issue.params?.hint as string | undefined) : undefined,
      );
  }
}

/** What a branch of a union wanted instead. Empty if the value had the right kind, and the mistake is inside it. */
function expectedKinds([issue]: readonly z.core.$ZodIssue[]): string[] {
  if (issue?.code === 'invalid_type' && issue.path.length === 0) return [issue.expected];
  if (issue?.code !== 'invalid_union' || issue.path.length > 0) return [];
  const kinds = issue.errors.map(expectedKinds);
  return kinds.some((branch) => branch.length === 0) ? [] : kinds.flat();
}
