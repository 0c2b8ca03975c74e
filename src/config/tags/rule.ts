import { describeError, usageError, type ImgbuildError } from '../../base/errors.js';
import { aboutEntry, splitEntries, parseFields, parseChoice, parseSwitch } from './fields.js';
import type { TagFlavor } from './tag-flavor.js';
import {
  listExpressions,
  listTestedValues,
  listValues,
  GLOBAL_NAMES,
  parseTagTemplate,
  VERSION_NAMES,
  type Template,
} from './template.js';
import { VALUE_NAME } from './values.js';

const TYPES = {
  schedule: { priority: 1000, attributes: ['pattern'] },
  semver: { priority: 900, attributes: ['pattern', 'value', 'match'] },
  pep440: { priority: 900, attributes: ['pattern', 'value', 'match'] },
  match: { priority: 800, attributes: ['pattern', 'group', 'value'] },
  edge: { priority: 700, attributes: ['branch'] },
  ref: { priority: 600, attributes: ['event'] },
  raw: { priority: 200, attributes: ['value'] },
  sha: { priority: 100, attributes: ['format'] },
};
const COMMON_ATTRIBUTES = ['type', 'enable', 'priority', 'prefix', 'suffix', 'fixed'];
type RuleType = keyof typeof TYPES;

export type RuleBody =
  | { readonly type: 'schedule'; readonly pattern: Template }
  | {
      readonly type: 'semver' | 'pep440';
      readonly pattern: Template;
      readonly value?: Template;
      readonly match?: RegExp;
    }
  | { readonly type: 'match'; readonly pattern: RegExp; readonly group: number; readonly value?: Template }
  | { readonly type: 'edge'; readonly branch?: string }
  | { readonly type: 'ref'; readonly event: 'branch' | 'tag' | 'pr' }
  | { readonly type: 'raw'; readonly value: Template }
  | { readonly type: 'sha'; readonly format: 'short' | 'long' };

/** One line of docker/metadata-action's `tags` input. */
export type TagRule = RuleBody & {
  readonly text: string;
  readonly priority: number;
  /** Whether the priority was written out, in which case it also settles contests. */
  readonly explicitPriority: boolean;
  readonly enable?: Template;
  readonly prefix?: Template;
  readonly suffix?: Template;
  readonly fixed?: boolean;
  /** From fields such as `matrix.os=trixie|alpine`. The axis is in lowercase. */
  readonly variants: readonly { readonly axis: string; readonly values: readonly string[] }[];
};

export function parseRules(inputs: readonly string[], parse = parseRule): TagRule[] {
  return splitEntries(inputs).map((text) => {
    try {
      return parse(text);
    } catch (error) {
      throw aboutEntry('tag rule', text, error);
    }
  });
}

/** The rules of `tags.release`. A release is made from any checkout, and each of its tags holds its name. */
export function parseReleaseRules(inputs: readonly string[]): TagRule[] {
  return parseRules(inputs, (text) => {
    const rule = parseRule(text, [...GLOBAL_NAMES, 'release']);
    if (
      rule.type !== 'raw' ||
      !rule.value.some((part) => typeof part === 'object' && 'name' in part && part.name === 'release')
    )
      throw invalid("a release's tag must hold {{release}}", "Write a rule such as '{{flavor}}-{{release}}'.");
    if (needsCheckout(rule))
      throw invalid("a release's tag cannot depend on the git checkout", 'Leave that expression out.');
    if (rule.fixed === false) throw invalid("a release's tag never moves", 'Remove fixed=false.');
    return { ...rule, fixed: true };
  });
}

/** What the action uses when it is given no rules. */
export function actionDefaultRules(): TagRule[] {
  return parseRules(['type=schedule', 'type=ref,event=branch', 'type=ref,event=tag', 'type=ref,event=pr']);
}

/** Whether the rule's result depends on the event, the ref or the commit. */
export function needsCheckout(rule: TagRule): boolean {
  if (rule.type !== 'raw' && !readsValue(rule)) return true;
  const templates = [...listBody(rule), rule.enable, rule.prefix, rule.suffix];
  return templates.some((template) => templateNeedsCheckout(template ?? []));
}

/** Whether it is a version or match rule whose input is a matrix value, an arg or a fact. */
export function readsValue(rule: RuleBody): boolean {
  return rule.type !== 'raw' && 'value' in rule && listValues(rule.value).length > 0;
}

/** Whether a value can leave it with no text. It then gives no tag, and not its bare prefix or suffix. */
export function needsText(rule: RuleBody): boolean {
  return listBody(rule).some((template) => listValues(template).length > 0);
}

/** The names of the values that the text of its tag is made of. */
export function listTagValues(rule: TagRule, tagFlavor: TagFlavor): string[] {
  return listTagParts(rule, tagFlavor).flatMap(listValues);
}

/** The values that it asks about before it uses them. A flavor may lack those. */
export function listOptionalValues(rule: TagRule, tagFlavor: TagFlavor): string[] {
  return [...listTagParts(rule, tagFlavor).flatMap(listTestedValues), ...listValues(rule.enable)];
}

/** Those, and the ones that decide whether it gives a tag. */
export function listRuleValues(rule: TagRule, tagFlavor: TagFlavor): string[] {
  return [...listTagValues(rule, tagFlavor), ...listValues(rule.enable)];
}

/** The names of fields are read in any letter case. */
export function findAxisValue(matrix: Readonly<Record<string, string>>, axis: string): string | undefined {
  return Object.entries(matrix).find(([name]) => name.toLowerCase() === axis)?.[1];
}

export function isForVariant({ variants }: TagRule, matrix: Readonly<Record<string, string>> = {}): boolean {
  return variants.every(({ axis, values }) => values.some((value) => value === findAxisValue(matrix, axis)));
}

function listTagParts(rule: TagRule, { prefix, suffix }: TagFlavor): Template[] {
  return [rule.prefix ?? prefix.template, ...listBody(rule), rule.suffix ?? suffix.template];
}

function listBody(rule: RuleBody): Template[] {
  const pattern = 'pattern' in rule && !(rule.pattern instanceof RegExp) ? rule.pattern : [];
  return [('value' in rule ? rule.value : undefined) ?? [], pattern];
}

export function templateNeedsCheckout(template: Template): boolean {
  return listExpressions(template).some(
    ({ name }) => !['flavor', 'stage', 'date', 'release', ...VERSION_NAMES].includes(name) && !VALUE_NAME.test(name),
  );
}

function parseRule(text: string, names?: readonly string[]): TagRule {
  const attributes = new Map<string, string>();
  for (const [key = 'value', value] of parseFields(text)) {
    if (attributes.has(key)) {
      throw invalid(
        `${key} is given twice`,
        'Put each rule on a line of its own, and double quotes around a field that holds a comma.',
      );
    }
    attributes.set(key, value);
  }
  const type = parseChoice('type', attributes.get('type') ?? 'raw', Object.keys(TYPES) as RuleType[]);
  const axes = [...attributes].filter(([key]) => key.startsWith('matrix.'));
  for (const [key] of axes) attributes.delete(key);
  for (const key of attributes.keys())
    parseChoice(`${type} attribute`, key, [...TYPES[type].attributes, ...COMMON_ATTRIBUTES]);

  const body = parseBody(type, attributes, names);
  const defaultPrefix = type === 'sha' ? 'sha-' : body.type === 'ref' && body.event === 'pr' ? 'pr-' : undefined;
  const priority = attributes.get('priority');
  if (priority !== undefined && !/^[+-]?\d+(\.\d+)?$/.test(priority))
    throw invalid(`priority must be a number, not "${priority}"`);
  const enable = attributes.get('enable');
  if (enable !== undefined && !enable.includes('{{')) parseSwitch('enable', enable);
  const fixed = attributes.get('fixed');
  return {
    ...body,
    text,
    priority: Number(priority ?? TYPES[type].priority),
    explicitPriority: priority !== undefined,
    enable: optionalTemplate(enable),
    prefix: optionalTemplate(attributes.get('prefix') ?? defaultPrefix),
    suffix: optionalTemplate(attributes.get('suffix')),
    fixed: fixed === undefined ? undefined : parseSwitch('fixed', fixed),
    variants: axes.map(([key, values]) => ({
      axis: key.slice('matrix.'.length),
      values: values.split('|').map((value) => value.trim()),
    })),
  };
}

function parseBody(type: RuleType, attributes: ReadonlyMap<string, string>, names?: readonly string[]): RuleBody {
  const required = (key: string): string => {
    const value = attributes.get(key);
    if (value === undefined) throw invalid(`type=${type} needs ${key}=…`);
    return value;
  };
  // Workflows pass `value=${{ inputs.version }}`, and an empty one means "use the git tag".
  const filled = (key: string): string | undefined => (attributes.get(key) === '' ? undefined : attributes.get(key));
  switch (type) {
    case 'schedule':
      return { type, pattern: parseTagTemplate(attributes.get('pattern') ?? 'nightly') };
    case 'semver':
    case 'pep440': {
      const match = filled('match');
      const pattern = parseTagTemplate(required('pattern'), [...VERSION_NAMES, ...GLOBAL_NAMES]);
      return {
        type,
        pattern,
        value: optionalTemplate(filled('value')),
        match: match ? parseRegExp(match, 1) : undefined,
      };
    }
    case 'match': {
      const group = attributes.get('group') ?? '0';
      if (!/^\d+$/.test(group)) throw invalid(`group must be a number, not "${group}"`);
      const [, source = required('pattern'), flags] = /^\/(.+)\/(.*)$/.exec(required('pattern')) ?? [];
      return {
        type,
        pattern: parseRegExp(source, Number(group), flags),
        group: Number(group),
        value: optionalTemplate(filled('value')),
      };
    }
    case 'edge':
      return { type, branch: filled('branch') };
    case 'ref':
      return { type, event: parseChoice('event', required('event'), ['branch', 'tag', 'pr']) };
    case 'raw':
      return { type, value: parseTagTemplate(required('value'), names) };
    case 'sha':
      return { type, format: parseChoice('format', attributes.get('format') ?? 'short', ['short', 'long']) };
  }
}

function parseRegExp(source: string, group: number, flags = ''): RegExp {
  let pattern: RegExp;
  try {
    pattern = new RegExp(source, flags);
  } catch (error) {
    throw invalid(describeError(error).replace(/^I/, 'i'));
  }
  // With an empty alternative anything matches, and the result shows how many groups there are.
  const groups = (new RegExp(`${source}|`, flags).exec('')?.length ?? 1) - 1;
  if (group > groups && !pattern.global) throw invalid(`the pattern ${source} has no group ${group}`);
  return pattern;
}

function optionalTemplate(text: string | undefined): Template | undefined {
  return text === undefined ? undefined : parseTagTemplate(text);
}

function invalid(message: string, hint?: string): ImgbuildError {
  return usageError('invalid-tag-rule', message, { hint });
}
