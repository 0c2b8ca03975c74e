import { parse } from 'csv-parse/sync';
import { ImgbuildError, usageError } from '../../base/errors.js';
import { suggest } from '../../base/suggest.js';

export type Field = readonly [key: string | undefined, value: string];

/** One entry a line. Blank lines and whole-line comments are dropped. */
export function splitEntries(inputs: readonly string[]): string[] {
  return inputs
    .flatMap((input) => input.split(/\r?\n/))
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'));
}

/** A CSV record of `key=value` fields. Keys come in lowercase; a bare word has none. */
export function parseFields(entry: string): Field[] {
  let record: string[];
  try {
    record = parse(entry, { relaxQuotes: true, trim: true })[0] ?? [];
  } catch {
    throw usageError('invalid-tag-rule', 'a double quote is not closed');
  }
  return record
    .filter((field) => field !== '')
    .map((field) => {
      const [, key, value] = /^([^={]+)=(.*)$/s.exec(field) ?? [];
      return [key?.trim().toLowerCase(), (value ?? field).trim()];
    });
}

/** The error again, with the entry that it is about in front. */
export function aboutEntry(kind: string, entry: string, error: unknown): unknown {
  if (!(error instanceof ImgbuildError)) return error;
  const shown = entry.length > 100 ? `${entry.slice(0, 100)}…` : entry;
  return usageError('invalid-tag-rule', `${kind} "${shown}": ${error.message}`, { hint: error.hint });
}

export function parseSwitch(key: string, value: string): boolean {
  if (value === 'true' || value === 'false') return value === 'true';
  throw usageError('invalid-tag-rule', `${key} must be true or false, not "${value}"`);
}

export function parseChoice<T extends string>(key: string, value: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate === value);
  if (choice !== undefined) return choice;
  throw usageError('invalid-tag-rule', `unknown ${key} "${value}"`, { hint: suggest(value, choices) });
}
