import { usageError, type ImgbuildError } from '../../base/errors.js';
import { suggest } from '../../base/suggest.js';
import { parseTimeZone } from '../../base/time.js';
import { VALUE_NAME, VERSION_PARTS, type VersionPart } from './values.js';

export const GLOBAL_NAMES = [
  'flavor',
  'stage',
  'date',
  'commit_date',
  'branch',
  'tag',
  'sha',
  'base_ref',
  'is_default_branch',
  'is_not_default_branch',
];
export const VERSION_NAMES = ['raw', 'version', 'major', 'minor', 'patch'];
const MAX_LENGTH = 4096;

export interface Expression {
  readonly name: string;
  /** Of `date` and `commit_date`, in moment.js tokens. */
  readonly format?: string;
  readonly timezone?: string;
  /** Of a value, as in `{{major facts.python}}`. */
  readonly part?: VersionPart;
}

export interface Condition {
  readonly test: Expression;
  readonly then: Template;
  readonly otherwise: Template;
}

/** The part of Handlebars that tag rules use: `{{name}}`, `{{date 'format' tz='zone'}}`, `#if` and `#unless`. */
export type Template = readonly (string | Expression | Condition)[];

export function parseTemplate(text: string, names: readonly string[] = GLOBAL_NAMES): Template {
  if (text.length > MAX_LENGTH) throw invalid(`it is longer than ${MAX_LENGTH} characters`);
  if (text.includes('${{')) {
    throw invalid(
      '"${{ … }}" is only expanded inside a GitHub workflow',
      'Use an expression such as {{is_default_branch}}.',
    );
  }
  // Odd entries are the insides of braces.
  const pieces = text.split(/\{\{\{?~?(.*?)~?\}?\}\}/s);
  let next = 0;

  const parseUntil = (closers: readonly string[]): { parts: Template; closer?: string } => {
    const parts: Template[number][] = [];
    while (next < pieces.length) {
      const isText = next % 2 === 0;
      const piece = pieces[next++] ?? '';
      if (isText) {
        if (piece.includes('{{')) throw invalid('"{{" is never closed');
        if (piece) parts.push(piece);
        continue;
      }
      const inside = piece.trim();
      if (closers.includes(inside)) return { parts, closer: inside };
      const [, keyword, test] = /^#(if|unless)\s+(.*)$/s.exec(inside) ?? [];
      parts.push(keyword && test ? parseCondition(keyword, test) : parseExpression(inside, names));
    }
    if (closers.length > 0) throw invalid(`{{${closers[0] ?? ''}}} is missing`);
    return { parts };
  };

  const parseCondition = (keyword: string, source: string): Condition => {
    const test = parseExpression(source.replace(/^\((.*)\)$/s, '$1').trim(), names);
    const first = parseUntil([`/${keyword}`, 'else']);
    const second = first.closer === 'else' ? parseUntil([`/${keyword}`]).parts : [];
    return keyword === 'if'
      ? { test, then: first.parts, otherwise: second }
      : { test, then: second, otherwise: first.parts };
  };

  return parseUntil([]).parts;
}

/** A template for a tag or a part of one, where a variable would silently turn into dashes and its name. */
export function parseTagTemplate(text: string, names?: readonly string[]): Template {
  const template = parseTemplate(text, names);
  const [variable] = /\$(?:\{[^}]*\}?|\([^)]*\)?|\w+)/.exec(text) ?? [];
  if (variable === undefined) return template;
  throw invalid(
    `"${variable}" is not expanded in a tag`,
    'Write the value itself or an expression such as {{branch}}, or let your shell expand it in "publish --tags".',
  );
}

function parseExpression(source: string, names: readonly string[]): Expression {
  const [, name = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(source) ?? [];
  const part = VERSION_PARTS.find((each) => each === name);
  if (part && VALUE_NAME.test(rest)) return { name: rest, part };
  if (VALUE_NAME.test(name) && rest !== '')
    throw invalid(
      `cannot read {{${source}}}`,
      `For a part of a version, write {{major ${name}}} or {{major_minor ${name}}}.`,
    );
  if (!names.includes(name) && !VALUE_NAME.test(name)) {
    const hint = VALUE_NAME.test(rest) ? suggest(name, VERSION_PARTS) : suggest(name, names);
    throw invalid(`unknown expression {{${name}}}`, hint);
  }
  if (rest === '') return { name };
  if (name !== 'date' && name !== 'commit_date') throw invalid(`{{${name}}} takes no arguments`);
  const parsed = /^(?:(['"])(.*?)\1)?\s*(?:tz\s*=\s*(['"])(.*?)\3)?$/s.exec(rest);
  if (!parsed)
    throw invalid(
      `cannot read {{${source}}}`,
      `Write {{${name} 'YYYYMMDD'}} or {{${name} 'YYYYMMDD' tz='Asia/Tokyo'}}.`,
    );
  const [, , format = 'YYYY-MM-DD', , zone = 'UTC'] = parsed;
  return { name, format, timezone: parseTimeZone(zone) };
}

export function listExpressions(template: Template): Expression[] {
  return template.flatMap((part) => {
    if (typeof part === 'string') return [];
    return 'test' in part ? [part.test, ...listExpressions(part.then), ...listExpressions(part.otherwise)] : [part];
  });
}

/** The names of the matrix values, args and facts that it uses. */
export function listValues(template: Template = []): string[] {
  return listExpressions(template).flatMap(({ name }) => (VALUE_NAME.test(name) ? [name] : []));
}

/** Those of them that an `#if` or `#unless` asks about. */
export function listTestedValues(template: Template = []): string[] {
  return template.flatMap((part) =>
    typeof part === 'object' && 'test' in part
      ? [...listValues([part.test]), ...listTestedValues(part.then), ...listTestedValues(part.otherwise)]
      : [],
  );
}

/** For a label, where all other text stays as it is written, braces included. */
export function parseValuesOnly(text: string): (string | Expression)[] {
  const pieces = text.split(/\{\{\s*((?:\w+\s+)?(?:matrix|args|facts)\.\w[\w.-]*)\s*\}\}/);
  return pieces.map((piece, index) => (index % 2 === 0 ? piece : parseExpression(piece, [])));
}

function invalid(message: string, hint?: string): ImgbuildError {
  return usageError('invalid-tag-rule', message, { hint });
}
