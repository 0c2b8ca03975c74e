import { ImgbuildError, usageError } from '../../base/errors.js';

const MAX_WORD_LENGTH = 1_000_000;

/** A variable's value. Null: it is not set. Undefined: that cannot be known from the Dockerfile. */
export type Lookup = (name: string) => string | null | undefined;

/** Splits at blanks outside quotes and `${…}`. The words keep their quotes. */
export function splitWords(text: string, escape: string): string[] {
  const words: string[] = [];
  let [word, quote, depth] = ['', '', 0];
  for (let at = 0; at < text.length; at++) {
    let char = text.charAt(at);
    if (/\s/.test(char) && !quote && depth === 0) {
      if (word) words.push(word);
      word = '';
      continue;
    }
    if (char === escape && quote !== "'") char += text.charAt(++at);
    else if (char === quote) quote = '';
    else if (!quote && (char === '"' || char === "'")) quote = char;
    else if (char === '{' && text[at - 1] === '$') depth++;
    else if (char === '}' && depth > 0) depth--;
    word += char;
  }
  return word ? [...words, word] : words;
}

/** A word as BuildKit expands it. Undefined when it hangs on an unknown value, or on syntax that is not followed here. */
export function expandWord(word: string, lookup: Lookup, escape: string): string | undefined {
  let at = 0;

  const readUntil = (closer: string, depth: number): string | undefined => {
    let result: string | undefined = depth > 32 ? undefined : '';
    const append = (part: string | undefined): void => {
      result = result === undefined || part === undefined ? undefined : result + part;
      if (result === undefined || result.length <= MAX_WORD_LENGTH) return;
      throw usageError('invalid-file', 'a value here expands to more than a million characters', {
        hint: 'Look for an ARG or ENV that repeats its own value.',
      });
    };
    while (at < word.length && depth <= 32) {
      const char = word.charAt(at++);
      if (char === closer) return result;
      if (char === '$') append(readVariable(depth));
      else if (char === escape)
        append(closer === '"' && !`"$${escape}`.includes(word.charAt(at)) ? char : word.charAt(at++));
      else if (closer === '"') append(char);
      else if (char === '"') append(readUntil('"', depth + 1));
      else append(char === "'" ? readLiteral() : char);
    }
    return closer === '' ? result : undefined;
  };

  const readLiteral = (): string | undefined => {
    const [start, end] = [at, word.indexOf("'", at)];
    at = end < 0 ? word.length : end + 1;
    return end < 0 ? undefined : word.slice(start, end);
  };

  const readVariable = (depth: number): string | undefined => {
    const [whole = '', bare, braced, operator] = /^(?:(\w+)|\{(\w+)(\}|:?[-+?]|))/.exec(word.slice(at, at + 300)) ?? [];
    at += whole.length;
    const name = bare ?? braced;
    if (name === undefined) return /[{@*#?$!-]/.test(word.charAt(at)) ? undefined : '$';
    const value = lookup(name);
    if (bare !== undefined || operator === '}') return value === null ? '' : value;
    const alternative = readUntil('}', depth + 1);
    if (value === undefined || !operator) return undefined;
    const isSet = value !== null && (value !== '' || !operator.startsWith(':'));
    if (operator.endsWith('+')) return isSet ? alternative : '';
    return isSet ? value : operator.endsWith('-') ? alternative : undefined;
  };

  return readUntil('', 0);
}

/** Gives a mistake that the work finds the instruction's place. */
export function atLine<T>({ name }: { readonly name: string }, { line }: { readonly line: number }, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.location) throw error;
    throw usageError(error.code, error.message, { hint: error.hint, location: { file: name, line } });
  }
}

/** Every name that follows a dollar sign, whether or not it would be expanded. */
export function namesIn(text: string): string[] {
  return [...text.matchAll(/\$\{?(\w+)/g)].map(([, name = '']) => name);
}
