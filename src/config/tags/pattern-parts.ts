import { COMMIT, findOrder, type TimeField } from './order.js';
import { renderValue } from './render.js';
import { needsText, readsValue, type TagRule } from './rule.js';
import type { TagFlavor } from './tag-flavor.js';
import { listExpressions, type Expression, type Template } from './template.js';
import { isMatrixVersion, UnusableValue, VALUE_NAME, valueKey, valueKind } from './values.js';
import { SEMVER_SOURCE, versionSource } from './version-order.js';

/** With more choices than this in one template, a further `{{#if}}` matches any text. */
const MOST_CHOICES = 16;

export interface Literal {
  readonly text: string;
  /** A flavor's name, which is never read as a date or a version. */
  readonly isName?: boolean;
}

/** The part of a tag that differs from release to release. */
export interface Slot {
  /**
   * `series` is free text that tells lines of releases apart, such as a branch. `name` is free text that may hold
   * a date or version, such as a git tag. `detail` says nothing about a release. `value` is an arg, a fact or a matrix's
   * version, which can differ from image to image but never makes a tag fixed.
   */
  readonly role: TimeField | 'semver' | 'version' | 'number' | 'commit' | 'name' | 'series' | 'detail' | 'value';
  /** A regular expression without groups. */
  readonly source: string;
}

export type Part = Literal | Slot;

/** Whose rules they are. Both are absent with no project. */
export interface RuleOwner {
  readonly flavor?: string;
  readonly stage?: string;
  readonly matrix?: Readonly<Record<string, string>>;
}

const ANY_TEXT = '[\\w.-]*?';
const SERIES: Slot = { role: 'series', source: ANY_TEXT };
const NAME: Slot = { role: 'name', source: ANY_TEXT };
const VALUE: Slot = { role: 'value', source: ANY_TEXT };
const VALUE_PARTS = {
  major: { role: 'value', source: '\\d+' },
  major_minor: { role: 'value', source: '\\d+\\.\\d+' },
  version: { role: 'value', source: `\\d${ANY_TEXT}` },
} satisfies Record<string, Slot>;
const SHA: Slot = { role: 'commit', source: '[0-9a-f]{5,64}' };
const REVISION: Slot = { role: 'revision', source: '(?:\\.\\d{1,3})?' };
const LITERAL_DATE = '[12]\\d{3}-?\\d\\d-?\\d\\d(?:[-T._]?\\d{4}(?:\\d\\d)?)?(?:\\.\\d+)?';

/** The moment.js tokens that give a number which grows with time. */
const DATE_TOKENS: Readonly<Record<string, readonly [TimeField, string]>> = {
  YYYY: ['year', '4'],
  GGGG: ['year', '4'],
  gggg: ['year', '4'],
  YY: ['year', '2'],
  MM: ['month', '2'],
  M: ['month', '1,2'],
  WW: ['week', '2'],
  ww: ['week', '2'],
  DDDD: ['day', '3'],
  DD: ['day', '2'],
  D: ['day', '1,2'],
  HH: ['hour', '2'],
  H: ['hour', '1,2'],
  mm: ['minute', '2'],
  ss: ['second', '2'],
  SSS: ['fraction', '3'],
  X: ['fraction', '9,11'],
  x: ['fraction', '12,14'],
};

/** Every form that the rule's tag can take, on any event, branch and date. */
export function expandRule(rule: TagRule, tagFlavor: TagFlavor, owner: RuleOwner): Part[][] {
  const affixes = [rule.prefix ?? tagFlavor.prefix.template, rule.suffix ?? tagFlavor.suffix.template];
  const [prefixes = [], suffixes = []] = affixes.map((template) => expandTemplate(template, owner));
  const asValue = (part: Part): Part =>
    'role' in part && ['semver', 'version', 'number', 'name'].includes(part.role) ? { ...part, role: 'value' } : part;
  const hasText = (parts: readonly Part[]): boolean => parts.some((part) => 'role' in part || part.text !== '');
  const bodies = expandBody(rule, owner)
    .filter((parts) => hasText(parts) || !needsText(rule))
    .map((parts) => (readsValue(rule) ? parts.map(asValue) : parts));
  return combine(combine(prefixes, bodies), suffixes);
}

export function expandTemplate(template: Template, owner: RuleOwner, version?: Slot): Part[][] {
  let forms: Part[][] = [[]];
  for (const part of template) {
    if (typeof part === 'string') forms = combine(forms, [[{ text: part }]]);
    else if (!('test' in part))
      forms = combine(
        forms,
        VALUE_NAME.test(part.name) ? expandValue(part, owner) : [expandExpression(part, owner, version)],
      );
    else if (valueKind(part.test.name) === 'matrix') {
      const holds = !['', 'false'].includes(owner.matrix?.[valueKey(part.test.name)] ?? '');
      forms = combine(forms, expandTemplate(holds ? part.then : part.otherwise, owner, version));
    } else if (forms.length >= MOST_CHOICES) forms = combine(forms, [[SERIES]]);
    else {
      const choices = [part.then, part.otherwise].flatMap((choice) => expandTemplate(choice, owner, version));
      forms = combine(forms, choices);
    }
  }
  return forms;
}

/** A workflow may write the date, version or commit into a rule as plain text. Other releases then have other text there. */
export function openLiterals(parts: readonly Part[], isFixed: boolean): Part[] {
  let hasOrder = parts.some((part) => 'role' in part && !['commit', 'series', 'detail', 'value'].includes(part.role));
  const hasCommit = parts.some((part) =>
    'role' in part ? part.role === 'commit' : !part.isName && part.text.search(COMMIT) >= 0,
  );
  return parts.flatMap((part): Part[] => {
    if ('role' in part || part.isName) return [part];
    const found = hasOrder ? undefined : findOrder(part.text, isFixed && !hasCommit);
    if (!found) return openCommits(part.text);
    hasOrder = true;
    const slot: Slot = found.version
      ? { role: 'version', source: versionSource(Math.min(3, found.version.numbers.length)) }
      : { role: 'name', source: LITERAL_DATE };
    // Beside a date or version, seven digits are a short commit too.
    const [before = [], after = []] = [found.before, found.after].map((text) => openCommits(text, true));
    return [...before, slot, ...after];
  });
}

function openCommits(text: string, takesDigits = false): Part[] {
  const commits = takesDigits ? new RegExp(`${COMMIT.source}|(?<![a-z0-9])[0-9a-f]{7}(?![a-z0-9])`) : COMMIT;
  const commit: Slot = { role: 'commit', source: 'g?[0-9a-f]{7,64}' };
  return text
    .split(commits)
    .flatMap((between, index) => (index === 0 ? [{ text: between }] : [commit, { text: between }]));
}

function expandBody(rule: TagRule, owner: RuleOwner): Part[][] {
  switch (rule.type) {
    case 'raw':
      return expandTemplate(rule.value, owner);
    case 'schedule':
      return expandTemplate(rule.pattern, owner);
    case 'sha':
      return [[SHA]];
    case 'edge':
      return [[{ text: 'edge' }]];
    case 'ref':
      return [[rule.event === 'tag' ? NAME : SERIES]];
    case 'match':
      return [[NAME]];
    default: {
      const version: Slot =
        rule.type === 'semver'
          ? { role: 'semver', source: SEMVER_SOURCE }
          : { role: 'version', source: versionSource(1) };
      const forms = expandTemplate(rule.pattern, owner, version);
      if (rule.pattern.length === 1 && listExpressions(rule.pattern)[0]?.name === 'raw') return forms;
      // A prerelease ignores the pattern.
      const prerelease = rule.type === 'semver' ? '(?=[\\d.]+-)' : '(?=[\\d.]+[a-z])';
      return [...forms, [{ ...version, source: prerelease + version.source }]];
    }
  }
}

/** No form at all if this variant's value can never give a tag. */
function expandValue(expression: Expression, { flavor, matrix }: RuleOwner): Part[][] {
  const { name, part } = expression;
  const value = valueKind(name) === 'matrix' ? matrix?.[valueKey(name)] : undefined;
  if (value === undefined || isMatrixVersion(value, flavor)) return [[part ? VALUE_PARTS[part] : VALUE]];
  try {
    return [[{ text: renderValue(expression, { [name]: value }), isName: true }]];
  } catch (error) {
    if (error instanceof UnusableValue) return [];
    throw error;
  }
}

function expandExpression(expression: Expression, owner: RuleOwner, version: Slot = NAME): Part[] {
  switch (expression.name) {
    case 'flavor':
    case 'stage':
      return [{ text: owner[expression.name] ?? '', isName: true }];
    case 'date':
      return [...expandDate(expression), REVISION];
    case 'commit_date':
      return expandDate(expression);
    case 'sha':
      return [SHA];
    case 'tag':
      return [NAME];
    case 'version':
      return [version];
    case 'raw':
      return [{ ...version, source: `[vV]?${version.source}` }];
    case 'major':
    case 'minor':
    case 'patch':
      return [{ role: 'number', source: '\\d+' }];
    default:
      return [SERIES];
  }
}

function expandDate({ format = 'YYYY-MM-DD' }: Expression): Part[] {
  return [...format.matchAll(/\[(.*?)\]|([MDdYGgWwEeQAaHhkmsSXxZz])\2*o?|./gs)].map(([token, quoted, letter]): Part => {
    const [role, digits] = DATE_TOKENS[token] ?? [];
    if (role) return { role, source: `\\d{${digits ?? ''}}` };
    return letter ? { role: 'detail', source: ANY_TEXT } : { text: quoted ?? token };
  });
}

function combine(starts: readonly Part[][], ends: readonly Part[][]): Part[][] {
  return starts.flatMap((start) => ends.map((end) => [...start, ...end]));
}
