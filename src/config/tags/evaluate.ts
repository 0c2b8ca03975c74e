import { usageError } from '../../base/errors.js';
import { isTag, MAX_TAG_LENGTH } from '../../base/names/reference.js';
import { looksFixed, withoutFixedName } from './order.js';
import { applyRule, type RuleHit, type RuleMiss } from './apply-rule.js';
import { shortSha } from './git-context.js';
import { aboutEntry, parseSwitch } from './fields.js';
import { render, replaceIllegal, type TagFacts } from './render.js';
import type { TagRule } from './rule.js';
import type { Affix, TagFlavor } from './tag-flavor.js';

export interface Tag {
  readonly name: string;
  /** A fixed tag names one release for good. Every other tag moves. */
  readonly fixed: boolean;
  /** The text of the rule that gave it. */
  readonly rule: string;
  /** The rule's, if it was written out. */
  readonly priority?: number;
}

/** Something to know about a rule, mostly why it gave no tag. */
export interface RuleNote {
  readonly rule: string;
  readonly message: string;
  readonly severity?: RuleMiss['severity'];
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
): Promise<Evaluation> {
  const tags = new Map<string, Tag>();
  const notes: RuleNote[] = [];
  let first: { rule: TagRule; hit: RuleHit } | undefined;
  for (const rule of rules.toSorted((left, right) => right.priority - left.priority)) {
    const result = await evaluateRule(rule, flavor, facts).catch((error: unknown) => {
      throw aboutEntry('tag rule', rule.text, error);
    });
    if ('miss' in result) {
      notes.push({ rule: rule.text, message: `no tag: ${result.miss}`, severity: result.severity });
      continue;
    }
    if (!tags.has(result.tag.name)) tags.set(result.tag.name, result.tag);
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
    const name = sanitise(`${await affix(flavor.prefix)}latest${await affix(flavor.suffix)}`);
    if (!tags.has(name)) tags.set(name, { name, fixed: false, rule: `latest=${flavor.latest}` });
    if (first.hit.warning && flavor.latest === 'auto')
      notes.push({ rule: first.rule.text, message: first.hit.warning, severity: 'warning' });
  }
  return { tags: [...tags.values()], notes };
}

async function evaluateRule(
  rule: TagRule,
  flavor: TagFlavor,
  facts: TagFacts,
): Promise<(RuleHit & { tag: Tag }) | RuleMiss> {
  if (rule.enable && !parseSwitch('enable', await render(rule.enable, facts))) return { miss: 'enable is false' };
  const hit = await applyRule(rule, facts);
  if ('miss' in hit) return hit;
  const prefix = await render(rule.prefix ?? flavor.prefix.template, facts);
  const suffix = await render(rule.suffix ?? flavor.suffix.template, facts);
  if (prefix + hit.value + suffix === '') return { miss: 'its value is empty' };
  const name = sanitise(prefix + hit.value + suffix);
  const fixed = rule.fixed ?? hit.fixed ?? isFixed(name, facts);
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
