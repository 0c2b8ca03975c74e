import { unique } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import { mockRepository, parseRepository, type Repository } from '../../base/names/reference.js';
import { runTime } from '../../base/time.js';
import { ReleaseTags } from '../../catalog/releases/release-tags.js';
import { evaluateRules, type Evaluation } from '../../config/tags/evaluate.js';
import { aboutEntry, parseChoice, parseFields, parseSwitch, splitEntries } from '../../config/tags/fields.js';
import { readGitContext } from '../../config/tags/git-context.js';
import { renderLabels, sortLabels, standardLabels } from '../../config/tags/labels.js';
import { compilePatterns } from '../../config/tags/pattern.js';
import type { TagFacts } from '../../config/tags/render.js';
import { actionDefaultRules, needsCheckout, parseRules } from '../../config/tags/rule.js';
import { parseTagFlavor } from '../../config/tags/tag-flavor.js';
import type { Access } from '../../run/access.js';
import { checkedRevision } from './options.js';
import { reportNotes } from './tag-notes.js';

/** docker/metadata-action's inputs. Each takes lines. */
export interface RuleOptions {
  readonly tags?: readonly string[];
  /** The action's `images`. */
  readonly targets?: readonly string[];
  /** The action's `flavor`. */
  readonly tagFlavor?: readonly string[];
  readonly labels?: readonly string[];
  readonly annotations?: readonly string[];
  readonly date?: string;
  readonly revision?: number;
}

/** docker/metadata-action's outputs. */
export interface Metadata {
  readonly version: string;
  readonly tags: readonly string[];
  readonly 'tag-names': readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: readonly string[];
}

export interface NamedTarget {
  /** As it was given, in lowercase. */
  readonly name: string;
  readonly repository: Repository;
}

export interface RuleEvaluation extends Evaluation {
  readonly facts: TagFacts;
  /** The tags that the same rules give to other releases. */
  readonly releaseTags: ReleaseTags;
  /** The enabled ones. Undefined when none was given. */
  readonly targets?: readonly NamedTarget[];
}

export async function evaluateOptions(
  access: Access,
  options: RuleOptions,
  alwaysCheckout = false,
): Promise<RuleEvaluation> {
  const given = parseRules(options.tags ?? []);
  const rules = given.length > 0 ? given : actionDefaultRules();
  const flavor = parseTagFlavor(options.tagFlavor ?? []);
  const entries = splitEntries(options.targets ?? []);
  const targets = entries.length > 0 ? entries.flatMap((entry) => parseTargets(entry, access)) : undefined;
  const hasExpressions = [...(options.tagFlavor ?? []), ...(options.annotations ?? [])].some((line) =>
    line.includes('{{'),
  );
  const checkout =
    alwaysCheckout || hasExpressions || rules.some(needsCheckout)
      ? await readGitContext(access.cwd, access.context)
      : {};
  const facts = { ...runTime('UTC', options.date), checkout, revision: checkedRevision(options.revision) };
  const releaseTags = new ReleaseTags(compilePatterns(rules, flavor, {}));
  return { ...(await evaluateRules(rules, flavor, facts)), facts, targets, releaseTags };
}

export async function computeMetadata(access: Access, options: RuleOptions): Promise<Metadata> {
  const { tags, notes, facts, targets } = await evaluateOptions(access, options, true);
  reportNotes(notes, access.context, false);
  const names = tags.map(({ name }) => name);
  const version = names[0] ?? '';
  const standard = standardLabels(facts.checkout, facts.time ?? `${facts.date}T00:00:00.000Z`, version);
  const withOwn = async (lines: readonly string[] = []): Promise<Record<string, string>> =>
    sortLabels({ ...standard, ...(await renderLabels(lines, facts)) });
  const annotations = Object.entries(await withOwn(options.annotations));
  const levels = (access.context.env.DOCKER_METADATA_ANNOTATIONS_LEVELS ?? '').split(/[\s,]+/).filter(Boolean);
  return {
    version,
    tags: targets ? unique(targets.flatMap((target) => names.map((name) => `${target.name}:${name}`))) : names,
    'tag-names': names,
    labels: await withOwn(options.labels),
    annotations: (levels.length > 0 ? levels : ['manifest']).flatMap((level) =>
      annotations.map(([key, value]) => `${level}:${key}=${value}`),
    ),
  };
}

/** `repo`, a list of them, or the action's `name=repo,enable=false`. */
function parseTargets(entry: string, { cwd, mock, mockPattern }: Access): NamedTarget[] {
  const names: string[] = [];
  let isEnabled = true;
  try {
    for (const [key = 'name', value] of parseFields(entry)) {
      if (parseChoice('key', key, ['name', 'enable']) === 'enable') isEnabled = parseSwitch(key, value);
      else names.push(...(value.startsWith('oci:') ? [value] : value.toLowerCase().split(/\s+/)));
    }
    if (names.length === 0) throw usageError('invalid-option', 'it has no name');
  } catch (error) {
    throw aboutEntry('target', entry, error);
  }
  return (isEnabled ? names : []).map((name) => {
    const repository = parseRepository(name, cwd);
    if (!mock) return { name, repository };
    // The name keeps the form that it was given in.
    const mockName = name.replace(/[^/:]+$/, (path) => mockRepository({ ...repository, path }, mockPattern).path);
    return { name: mockName, repository: mockRepository(repository, mockPattern) };
  });
}
