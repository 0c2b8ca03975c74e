import { usageError } from '../../base/errors.js';
import { isTag, MAX_TAG_LENGTH } from '../../base/names/reference.js';
import { looksFixed, withoutFixedName } from './order.js';
import { applyRule, type RuleHit, type RuleMiss } from './apply-rule.js';
import { shortSha } from './git-context.js';
import { aboutEntry, parseSwitch } from './fields.js';
import { render, replaceIllegal, type TagFacts } from './render.js';
import { isForVariant, listTagValues, needsText, readsValue, type TagRule } from './rule.js';
import type { Affix, TagFlavor } from './tag-flavor.js';
import { listValues, VERSION_NAMES, type Expression } from './template.js';
import { listOrderingVersions, readVersion, UnusableValue } from './values.js';

export interface Tag {
  readonly name: string;
  /** A fixed tag names one release for good. Every other tag moves. */
  readonly fixed: boolean;
  /** The text of the rule that gave it. */
  readonly rule: string;
  /** The rule's, if it was written out. */
  readonly priority?: number;
  /** The values whose versions must not go back under this moving tag, the most significant first. */
  readonly versions?: readonly string[];
}

/** Something to know about a rule, mostly why it gave no tag. */
export interface RuleNote {
  readonly rule: string;
  readonly message: string;
  readonly severity?: RuleMiss['severity'];
  readonly isIntended?: boolean;
  /** The tag that it will give once the image is built, such as `<facts.python>-slim`. */
  readonly pending?: string;
}

export interface Evaluation {
  /** Highest priority first. */
  readonly tags: readonly Tag[];
  readonly notes: readonly RuleNote[];
}

export async function evaluateRules(
  rules: readonly TagRule[],
  flavor: TagFlavor,
  facts: TagFacts,
  matrix?: Readonly<Record<string, string>>,
): Promise<Evaluation> {
  const tags = new Map<string, Tag>();
  const notes: RuleNote[] = [];
  const used = new Map<string, string[]>();
  let first: { rule: TagRule; hit: RuleHit } | undefined;
  for (const rule of rules.toSorted((left, right) => right.priority - left.priority)) {
    const result = await evaluateRule(rule, flavor, facts, matrix).catch((error: unknown) => {
      if (error instanceof UnusableValue) return explainMiss(error, rule, flavor, facts);
      throw aboutEntry('tag rule', rule.text, error);
    });
    if ('miss' in result) {
      const { miss, ...rest } = result;
      notes.push({ rule: rule.text, message: `no tag: ${miss}`, severity: undefined, ...rest });
      continue;
    }
    if (!tags.has(result.tag.name)) tags.set(result.tag.name, result.tag);
    used.set(result.tag.name, [...(used.get(result.tag.name) ?? []), ...listTagValues(rule, flavor)]);
    first ??= { rule, hit: result };
    if (flavor.latest === 'auto' && result.latest && !first.hit.latest) {
      notes.push({
        rule: rule.text,
        message: `no automatic "latest": only the first rule to give a tag decides, which is "${first.rule.text}"`,
      });
    }
  }
  if (first && (flavor.latest === 'auto' ? first.hit.latest : flavor.latest === 'true')) {
    const affix = (part: Affix): Promise<string> => render(part.onLatest ? part.template : [], facts);
    const rule = `latest=${flavor.latest}`;
    try {
      const name = sanitise(`${await affix(flavor.prefix)}latest${await affix(flavor.suffix)}`);
      if (!tags.has(name)) tags.set(name, { name, fixed: false, rule });
    } catch (error) {
      if (!(error instanceof UnusableValue)) throw error;
      notes.push({
        rule,
        message: `no tag: ${error.message}`,
        severity: error.reason === 'malformed' ? 'error' : undefined,
      });
    }
    if (first.hit.warning && flavor.latest === 'auto')
      notes.push({ rule: first.rule.text, message: first.hit.warning, severity: 'warning' });
  }
  return { tags: withVersions([...tags.values()], used, facts), notes };
}

/** A tag with no version of its own, such as `latest`, goes by the release's fixed tags, or else by all its versions. */
function withVersions(tags: readonly Tag[], used: ReadonlyMap<string, string[]>, { values = {} }: TagFacts): Tag[] {
  const all = [...new Set([...used.values()].flat())].filter((name) => readVersion(values[name]));
  const fallback = tags.some(({ fixed }) => fixed) ? [] : all;
  return tags.map((tag) => {
    const own = listOrderingVersions(used.get(tag.name) ?? [], all, values);
    const versions = own.length > 0 ? own : fallback;
    return tag.fixed || versions.length === 0 ? tag : { ...tag, versions };
  });
}

async function explainMiss(
  { message: miss, reason }: UnusableValue,
  rule: TagRule,
  flavor: TagFlavor,
  facts: TagFacts,
): Promise<RuleMiss & Pick<RuleNote, 'pending'>> {
  if (reason === 'malformed') return { miss, severity: 'error' };
  if (reason === 'prerelease') return { miss, isIntended: true };
  const standIn = ({ name, part }: Expression): string | undefined =>
    facts.values?.[name] === undefined ? `<${part ? `${part}:` : ''}${name}>` : undefined;
  const [input = 'version'] = listTagValues(rule, flavor);
  try {
    const pending = await sketchTag(rule, flavor, { ...facts, standIn }, (part) => `<${part}:${input}>`);
    return { miss, isIntended: true, pending };
  } catch (error) {
    // Another of its values is known, and rules the tag out.
    if (error instanceof UnusableValue) return explainMiss(error, rule, flavor, facts);
    throw error;
  }
}

/** The tag's text with stand-ins for its values, and for the parts of a version that is read from one. */
async function sketchTag(
  rule: TagRule,
  flavor: TagFlavor,
  facts: TagFacts,
  standInForPart: (part: string) => string,
): Promise<string> {
  const renderBody = async (): Promise<string> => {
    if (!readsValue(rule)) return applyRule(rule, facts).then((hit) => ('miss' in hit ? '' : hit.value));
    if (rule.type !== 'semver' && rule.type !== 'pep440') return standInForPart('match');
    return render(rule.pattern, facts, Object.fromEntries(VERSION_NAMES.map((part) => [part, standInForPart(part)])));
  };
  const prefix = await render(rule.prefix ?? flavor.prefix.template, facts);
  return prefix + (await renderBody()) + (await render(rule.suffix ?? flavor.suffix.template, facts));
}

async function evaluateRule(
  rule: TagRule,
  flavor: TagFlavor,
  facts: TagFacts,
  matrix: Readonly<Record<string, string>> | undefined,
): Promise<(RuleHit & { tag: Tag }) | RuleMiss> {
  if (rule.variants.length > 0 && !matrix)
    throw usageError('invalid-tag-rule', "a matrix field needs a project's flavor");
  if (!isForVariant(rule, matrix)) return { miss: 'it is for other variants', isIntended: true };
  if (rule.enable) {
    const text = await render(rule.enable, facts);
    const isByValue = listValues(rule.enable).length > 0;
    if (isByValue && ['', 'false'].includes(text)) return { miss: 'enable is false', isIntended: true };
    if (!parseSwitch('enable', text)) return { miss: 'enable is false' };
  }
  const hasValues = listTagValues(rule, flavor).length > 0;
  const hit = await applyRule(rule, facts);
  if ('miss' in hit) return hit;
  if (hit.value === '' && needsText(rule)) return { miss: 'its value is empty', isIntended: true };
  const prefix = await render(rule.prefix ?? flavor.prefix.template, facts);
  const suffix = await render(rule.suffix ?? flavor.suffix.template, facts);
  if (prefix + hit.value + suffix === '') return { miss: 'its value is empty', ...(hasValues && { isIntended: true }) };
  const name = sanitise(prefix + hit.value + suffix);
  // Images are rebuilt under the same version, so only the rest of the tag can make it fixed.
  const rest = hasValues ? await sketchTag(rule, flavor, { ...facts, standIn: () => '_' }, () => '_') : name;
  const fixed = rule.fixed ?? hit.fixed ?? isFixed(rest, facts);
  return { ...hit, tag: { name, fixed, rule: rule.text, priority: rule.explicitPriority ? rule.priority : undefined } };
}

function isFixed(tag: string, { flavor, checkout }: TagFacts): boolean {
  const rest = withoutFixedName(tag, flavor);
  const commit = shortSha(checkout);
  return looksFixed(rest) || (commit !== undefined && rest.includes(commit));
}

function sanitise(text: string): string {
  const name = replaceIllegal(text);
  if (isTag(name)) return name;
  if (name.length > MAX_TAG_LENGTH)
    throw usageError('invalid-tag-rule', `the tag has ${name.length} characters, and the limit is ${MAX_TAG_LENGTH}`);
  throw usageError('invalid-tag-rule', `it gives "${name}", and a tag cannot start with "${name.charAt(0)}"`, {
    hint: 'An expression such as {{branch}} may be empty here; add enable=… or a fixed prefix.',
  });
}

export function describeNote({ rule, message }: RuleNote): string {
  return `tag rule "${rule}": ${message}`;
}
