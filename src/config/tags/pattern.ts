import { COMMIT, findOrder, looksFixed, TIME_FIELDS, toTimeOrder, type ReleaseOrder, type TimeField } from './order.js';
import { expandRule, expandTemplate, openLiterals, type Part, type RuleOwner, type Slot } from './pattern-parts.js';
import { replaceIllegal } from './render.js';
import { isForVariant, listRuleValues, type TagRule } from './rule.js';
import type { TagFlavor } from './tag-flavor.js';
import { listValues } from './template.js';
import { readVersion, valueKind } from './values.js';
import { parseVersionOrder, type VersionOrder } from './version-order.js';

/** How much text of other rules a slot can match by chance. */
const LOOSENESS: Partial<Record<Slot['role'], number>> = {
  commit: 1,
  version: 1,
  semver: 2,
  name: 3,
  series: 4,
  value: 4,
};

const ALWAYS_FIXED: readonly Slot['role'][] = ['commit', 'semver', 'version'];

/** A fixed tag, and what its rule says that its parts mean. */
export interface Release extends ReleaseOrder {
  readonly tag: string;
  /** Equal for tags that differ only in their date, version or commit. */
  readonly series: string;
}

/** The tags that one rule can give, whatever the event, branch and date are. */
export class TagPattern {
  /** Equal for patterns that match the same tags. */
  readonly source: string;
  /** Every tag starts and ends with these. */
  readonly prefix: string;
  readonly suffix: string;
  /** Of two patterns that match a tag, the more specific one wrote it. */
  readonly specificity: number;
  /** Whether it can match the tags of a different rule. */
  readonly isLoose: boolean;
  /** The one tag of a moving rule that always gives the same. */
  readonly movingTag?: string;
  /** Whether its rule asks for a date. A git tag that happens to hold one does not count. */
  readonly isDated: boolean;
  /** The rule's, if it was written out. */
  readonly priority?: number;
  /** Whether its tags depend on an image's values. Other variants may have the same pattern, so names do not show the owner. */
  readonly hasValues: boolean;
  readonly #parts: readonly Part[];
  readonly #fixed?: boolean;
  readonly #flavor?: string;
  #expression?: RegExp;

  constructor(
    given: readonly Part[],
    options: { fixed?: boolean; priority?: number; flavor?: string; hasValues?: boolean },
  ) {
    const { fixed, priority, flavor, hasValues = false } = options;
    const parts = joinLiterals(fixed === false ? given : openLiterals(given, fixed === true));
    const slots = parts.filter((part) => 'role' in part);
    const texts = parts.map((part) => ('text' in part ? part.text : ''));
    const looseness = Math.max(0, ...slots.map(({ role }) => LOOSENESS[role] ?? 0));
    this.source = parts
      .map((part) => ('text' in part ? part.text.replaceAll('.', '\\.') : `(${part.source})`))
      .join('');
    this.prefix = texts[0] ?? '';
    this.suffix = texts.at(-1) ?? '';
    this.specificity = texts.join('').length * 5 - looseness;
    this.isLoose = looseness > 0;
    this.hasValues = hasValues || slots.some(({ role }) => role === 'value');
    this.movingTag = slots.length === 0 && !fixed && !this.hasValues && this.prefix !== '' ? this.prefix : undefined;
    this.isDated = given.some((part) => 'role' in part && part.role === 'day');
    this.priority = priority;
    this.#parts = parts;
    this.#fixed = fixed;
    this.#flavor = flavor;
  }

  /** False for a rule whose tags all move. */
  get canBeFixed(): boolean {
    return this.#fixed ?? this.#parts.some((part) => 'role' in part && part.role !== 'series' && part.role !== 'value');
  }

  /** Whether its values are only the start of a version, such as 3.13. */
  get isSeries(): boolean {
    return this.#parts.every((part) => 'text' in part || /^(\\d\+|\\\.)+$/.test(part.source));
  }

  /** Whether it gives moving tags whose names depend on the run, such as a branch's. */
  get hasVaryingNames(): boolean {
    const roles = this.#parts.flatMap((part) => ('role' in part ? [part.role] : []));
    const isFixed = this.#fixed ?? (this.isDated || roles.some((role) => ALWAYS_FIXED.includes(role)));
    return (roles.length > 0 || this.hasValues) && !isFixed;
  }

  matches(tag: string): boolean {
    return this.#split(tag) !== undefined;
  }

  /** The text that the image's values gave the tag, with a dot between them. Undefined for a tag that does not fit. */
  readValues(tag: string): string | undefined {
    const slots = this.#parts.filter((part) => 'role' in part);
    return this.#split(tag)
      ?.filter((_, index) => slots[index]?.role === 'value')
      .join('.');
  }

  /** Undefined for a tag that does not fit, or that moves. */
  read(tag: string): Release | undefined {
    const values = this.canBeFixed ? this.#split(tag) : undefined;
    if (!values) return undefined;
    const fields: Partial<Record<TimeField, string>> = {};
    const numbers: string[] = [];
    let named: ReleaseOrder | undefined;
    let version: VersionOrder | undefined;
    let isFixed = this.#fixed === true;
    let series = '';
    let rest = '';
    for (const part of this.#parts) {
      if ('text' in part) {
        series += part.text;
        rest += part.text;
        continue;
      }
      const { role } = part;
      const value = values.shift() ?? '';
      const held = role === 'value' ? readVersion(value) : undefined;
      rest += role === 'value' ? '_' : value;
      version ??= held;
      const found = role === 'name' ? findOrder(value, this.#fixed) : undefined;
      if (found) series += `${found.before}*${found.after}`.replace(COMMIT, '*');
      else if (role === 'name' || role === 'series' || (role === 'value' && !held)) series += value;
      else if (role !== 'revision') series += '*';

      named ??= found;
      isFixed ||= ALWAYS_FIXED.includes(role);
      if (role === 'semver' || role === 'version') version ??= parseVersionOrder(value, role === 'semver');
      else if (role === 'number') numbers.push(value);
      else if (isTimeField(role) && value !== '') fields[role] ??= value.replace('.', '');
    }
    const hasTime = Object.keys(fields).length > 0;
    const time = hasTime ? toTimeOrder(fields) : named?.time;
    version ??= numbers.length > 0 ? parseVersionOrder(numbers.join('.')) : named?.version;
    if (hasTime && !time) return undefined;
    const isRelease = isFixed || ((time ?? version) !== undefined && looksFixed(rest, this.#flavor));
    return isRelease ? { tag, series, version, time } : undefined;
  }

  #split(tag: string): string[] | undefined {
    if (!tag.endsWith(this.suffix)) return undefined;
    return (this.#expression ??= new RegExp(`^${this.source}$`)).exec(tag)?.slice(1);
  }
}

/** Highest priority first, as the tags come out. */
export function compilePatterns(rules: readonly TagRule[], tagFlavor: TagFlavor, owner: RuleOwner): TagPattern[] {
  const enabled = rules.filter((rule) => isForVariant(rule, owner.matrix) && !isNeverEnabled(rule, owner));
  const patterns = enabled
    .toSorted((left, right) => right.priority - left.priority)
    .flatMap((rule) => {
      const priority = rule.explicitPriority ? rule.priority : undefined;
      const hasValues = listRuleValues(rule, tagFlavor).some((name) => valueKind(name) !== 'matrix');
      const options = { fixed: rule.fixed, priority, flavor: owner.flavor, hasValues };
      return expandRule(rule, tagFlavor, owner).map((parts) => new TagPattern(parts, options));
    });
  if (tagFlavor.latest === 'auto' ? enabled.some(canAddLatest) : tagFlavor.latest === 'true') {
    const { prefix, suffix } = tagFlavor;
    const template = [
      ...(prefix.onLatest ? prefix.template : []),
      'latest',
      ...(suffix.onLatest ? suffix.template : []),
    ];
    patterns.push(...expandTemplate(template, owner).map((parts) => new TagPattern(parts, { fixed: false })));
  }
  const sources = patterns.map(({ source }) => source);
  return patterns.filter(({ source }, index) => sources.indexOf(source) === index);
}

/** For a fixed tag that no rule explains, such as that of a branch called `1.2.3`. */
export function guessPattern(tag: string, flavor?: string): TagPattern {
  const place = flavor ? tag.indexOf(flavor) : -1;
  const parts =
    flavor && place >= 0
      ? [{ text: tag.slice(0, place) }, { text: flavor, isName: true }, { text: tag.slice(place + flavor.length) }]
      : [{ text: tag }];
  return new TagPattern(parts, { fixed: true, flavor });
}

function isNeverEnabled({ enable }: TagRule, owner: RuleOwner): boolean {
  if (!enable) return false;
  const off = listValues(enable).length > 0 ? ['', 'false'] : ['false'];
  const toText = (parts: readonly Part[]): string => parts.map((part) => ('text' in part ? part.text : '*')).join('');
  return expandTemplate(enable, owner).every((parts) => off.includes(toText(parts)));
}

function canAddLatest(rule: TagRule): boolean {
  return rule.type === 'ref' ? rule.event === 'tag' : ['semver', 'pep440', 'match'].includes(rule.type);
}

function isTimeField(role: string): role is TimeField {
  return (TIME_FIELDS as readonly string[]).includes(role);
}

function joinLiterals(parts: readonly Part[]): Part[] {
  const joined: Part[] = [];
  for (const part of parts) {
    const last = joined.at(-1);
    if ('text' in part && last && 'text' in last) joined.splice(-1, 1, { text: last.text + part.text });
    else joined.push(part);
  }
  return joined.map((part) => ('text' in part ? { text: replaceIllegal(part.text) } : part));
}
