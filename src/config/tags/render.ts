import { usageError } from '../../base/errors.js';
import { utcOffsetMinutes, type RunTime } from '../../base/time.js';
import { findDate } from './order.js';
import { branchName, gitTagName, isDefaultBranch, shortSha, type GitContext } from './git-context.js';
import type { Expression, Template } from './template.js';
import { takeVersionPart, UnusableValue, VALUE_NAME, type Values } from './values.js';

/** All that expressions can see. */
export interface TagFacts extends RunTime {
  readonly checkout: GitContext;
  /** 2 or more for a further release on one day. */
  readonly revision?: number;
  /** HH:mm:ss, to go with a date that has no `time`. Default: midnight. */
  readonly clock?: string;
  readonly flavor?: string;
  readonly stage?: string;
  /** The name of a named release. */
  readonly release?: string;
  /** Absent with no project. A value that is not here is not known yet. */
  readonly values?: Values;
  /** The text to write in place of a value, if any. A condition still goes by a value that is known. */
  readonly standIn?: (expression: Expression) => string | undefined;
}

export async function render(
  template: Template,
  facts: TagFacts,
  local: Readonly<Record<string, string>> = {},
): Promise<string> {
  let text = '';
  for (const part of template) {
    if (typeof part === 'string') {
      text += part;
    } else if ('test' in part) {
      const standIn = facts.values?.[part.test.name] === undefined ? facts.standIn : undefined;
      const holds = !['', 'false'].includes(await render([part.test], { ...facts, standIn }, local));
      text += await render(holds ? part.then : part.otherwise, facts, local);
    } else {
      text += local[part.name] ?? (await evaluateExpression(part, facts));
    }
  }
  return text;
}

export function renderValue({ name, part }: Expression, values: Values): string {
  const value = Object.hasOwn(values, name) ? values[name] : undefined;
  if (value === undefined) throw new UnusableValue(`${name} is not known until the image is built`, 'unknown');
  return part ? takeVersionPart(name, value, part) : value;
}

/** Each run of characters that a tag cannot hold becomes one `-`. */
export function replaceIllegal(text: string): string {
  return text.replace(/[^\w.-]+/g, '-');
}

async function evaluateExpression(expression: Expression, facts: TagFacts): Promise<string> {
  const { checkout } = facts;
  if (VALUE_NAME.test(expression.name))
    return (
      facts.standIn?.(expression) ?? renderValue(expression, known(facts.values, expression.name, "a project's flavor"))
    );
  switch (expression.name) {
    case 'date': {
      const text = await formatRunDate(expression, facts);
      return (facts.revision ?? 1) > 1 && findDate(text) ? `${text}.${facts.revision ?? 1}` : text;
    }
    case 'commit_date':
      return formatInstant(known(checkout.commitDate, 'commit_date', 'a git checkout of the commit'), expression);
    case 'flavor':
    case 'stage':
      return known(facts[expression.name], expression.name, "a project's flavor");
    case 'release':
      return known(facts.release, 'release', 'a named release');
    case 'sha':
      return known(shortSha(checkout), 'sha', 'a git commit');
    case 'branch':
      return branchName(checkout) ?? '';
    case 'tag':
      return gitTagName(checkout) ?? '';
    case 'base_ref':
      return checkout.baseRef ?? '';
    default:
      return String(isDefaultBranch(checkout) === (expression.name === 'is_default_branch'));
  }
}

function formatRunDate(
  { format, timezone }: Expression,
  { date, time, clock = '00:00:00' }: TagFacts,
): Promise<string> | string {
  if (format === undefined) return date;
  // A date given by hand is that date in every zone.
  return time === undefined
    ? formatInstant(`${date}T${clock}Z`, { format })
    : formatInstant(time, { format, timezone });
}

async function formatInstant(
  instant: string,
  { format = 'YYYY-MM-DD', timezone = 'UTC' }: Omit<Expression, 'name'>,
): Promise<string> {
  const { default: moment } = await import('moment');
  return moment
    .utc(instant)
    .utcOffset(utcOffsetMinutes(new Date(instant), timezone))
    .format(format);
}

function known<T>(value: T | undefined, name: string, needs: string): T {
  if (value === undefined) throw usageError('invalid-tag-rule', `{{${name}}} needs ${needs}, and there is none here`);
  return value;
}
