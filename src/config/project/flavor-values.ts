import { mapValues, unique } from '../../base/collections.js';
import { usageError, type Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import type { Stage } from '../../base/names/image.js';
import type { Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';
import { renderValue } from '../tags/render.js';
import { findAxisValue, isForVariant, listOptionalValues, listRuleValues, type TagRule } from '../tags/rule.js';
import { listValues, parseValuesOnly } from '../tags/template.js';
import { isMatrixVersion, UnusableValue, valueKey, valueKind, type Values } from '../tags/values.js';
import { listPromotionRules } from './channels.js';
import type { Flavor, Recipe } from './project.js';
import type { ProjectSecrets } from './secrets.js';
import { expand } from './variables.js';

/** The args of one build, and what decides whether they may be published. */
export interface BuildArgs {
  readonly recipe: Recipe;
  readonly args: Readonly<Record<string, string>>;
  readonly secrets: ProjectSecrets;
}

export function listMatrixValues({ matrix }: Flavor): Values {
  return Object.fromEntries(Object.entries(matrix).map(([axis, value]) => [`matrix.${axis}`, value]));
}

/**
 * Adds the matrix values to an image's own, and an empty text for each value that a rule asks about and that the flavor
 * does not have. Of the matrix, only a version stays as the image was built with it, so an alias can move to another variant.
 */
export function withFlavorValues(flavor: Flavor, ofImage: Values = {}): Values {
  const { final, mealkit } = flavor.tags;
  const names = listValuesInRules(flavor, [
    ...final,
    ...mealkit,
    ...flavor.tags.release,
    ...listPromotionRules(flavor),
  ]);
  const absent = names.filter((name) => !hasValue(flavor, name)).map((name) => [name, ''] as const);
  const matrix = Object.entries(listMatrixValues(flavor)).filter(
    ([name, value]) => ofImage[name] === undefined || !isMatrixVersion(value, flavor.name),
  );
  return { ...ofImage, ...Object.fromEntries([...absent, ...matrix]) };
}

/** The names of the values that these of the flavor's rules use. */
export function listValuesInRules({ matrix, tags }: Flavor, rules: readonly TagRule[]): string[] {
  const own = rules.filter((rule) => isForVariant(rule, matrix));
  return unique(own.flatMap((rule) => listRuleValues(rule, tags.tagFlavor)));
}

/** The names of the values that the tags and annotations of this stage use. */
export function listUsedValues(flavor: Flavor, stage: Stage): string[] {
  const inRules = listValuesInRules(flavor, [
    ...flavor.tags[stage],
    ...(stage === 'final' ? flavor.tags.release : []),
    ...listPromotionRules(flavor),
  ]);
  const names = unique([...inRules, ...Object.values(flavor.annotations).flatMap(listValues)]);
  return names.filter((name) => hasValue(flavor, name));
}

/** Those of `names` that are args, as a build of the first architecture would have them now. */
export function readConfiguredArgs(
  flavor: Flavor,
  names: readonly string[],
  env: Environment,
  secrets: ProjectSecrets,
): Values {
  const [recipe] = flavor.recipes.values();
  if (!recipe) return {};
  const used = Object.entries(recipe.args).filter(([arg]) => names.includes(`args.${arg}`));
  const args = Object.fromEntries(used.map(([arg, setting]) => [arg, expand(setting, env)]));
  return readArgValues(flavor, names, { recipe, args, secrets });
}

/** Those of `names` that are args. A secret is refused in every run, because mock images are published too. */
export function readArgValues(flavor: Flavor, names: readonly string[], { recipe, args, secrets }: BuildArgs): Values {
  const values: Record<string, string> = {};
  for (const name of names.filter((each) => valueKind(each) === 'args')) {
    const arg = valueKey(name);
    const [setting, value = ''] = [recipe.args[arg], args[arg]];
    const isSecret = (setting !== undefined && secrets.feed(arg, setting, value)) || secrets.occurIn(value);
    if (isSecret && !secrets.isHarmless(flavor.name, arg)) {
      throw usageError(
        'holds-secret',
        `{{${name}}} would put a secret in a tag, label or annotation of ${flavor.name}`,
        {
          hint: `Use another value. If it is no secret, add "harmless: [${arg}]" to the flavor's file.`,
          location: setting?.location,
        },
      );
    }
    values[name] = value;
  }
  return values;
}

/** The names of the values that the flavor's labels use. */
export function listLabelValues({ labels }: Flavor): string[] {
  return Object.values(labels).flatMap((text) => listValues(parseValuesOnly(text)));
}

/** The flavor's labels, with their args and matrix values filled in. */
export function renderFlavorLabels(flavor: Flavor, build: BuildArgs): Record<string, string> {
  const templates = mapValues(flavor.labels, (text) => parseValuesOnly(text));
  const names = listLabelValues(flavor);
  if (names.length === 0) return flavor.labels;
  const values = { ...listMatrixValues(flavor), ...readArgValues(flavor, names, build) };
  const labels: Record<string, string> = {};
  for (const [label, parts] of Object.entries(templates)) {
    try {
      labels[label] = parts.map((part) => (typeof part === 'string' ? part : renderValue(part, values))).join('');
    } catch (error) {
      if (!(error instanceof UnusableValue)) throw error;
      throw usageError('invalid-file', `the label ${label} has no value: ${error.message}`, {
        hint: 'Use the whole value, without major or major_minor.',
        location: flavor.locate('labels', label),
      });
    }
  }
  return labels;
}

/** Checks that the flavor has every value that its tags, labels and annotations name. */
export function checkValueNames(
  flavor: Flavor,
  locateRules: (key: Stage | 'verified' | 'release') => Location,
  locateChannel: (name: string) => Location,
  problems: Problems,
): void {
  const check = (names: readonly string[], locate: () => Location): void => {
    for (const name of names) {
      if (hasValue(flavor, name)) continue;
      const known = listKnown(flavor, valueKind(name));
      const hint = known.length > 0 ? suggest(valueKey(name), known) : `Add it under "${valueKind(name)}".`;
      problems.add({ message: `${flavor.group} has no {{${name}}}`, hint, location: locate() });
    }
  };
  const checkRules = (rules: readonly TagRule[], locate: () => Location): void => {
    const axes = rules.flatMap(({ variants }) => variants.map(({ axis }) => axis));
    const unknown = axes.filter((axis) => findAxisValue(flavor.matrix, axis) === undefined);
    const required = rules.flatMap((rule) => {
      const optional = listOptionalValues(rule, flavor.tags.tagFlavor);
      // Every variant of an axis has all of its fields, so a field that is missing is misspelt.
      const isMisspelt = (name: string): boolean =>
        valueKind(name) === 'matrix' && hasValue(flavor, name.split('.', 2).join('.'));
      return listValuesInRules(flavor, [rule]).filter((name) => !optional.includes(name) || isMisspelt(name));
    });
    check([...unique(unknown).map((axis) => `matrix.${axis}`), ...required], locate);
  };
  for (const key of ['final', ...flavor.stages.filter((stage) => stage !== 'final'), 'verified', 'release'] as const)
    if (key !== 'mealkit' || flavor.tags[key] !== flavor.tags.final)
      checkRules(flavor.tags[key], () => locateRules(key));
  for (const { name, tags } of flavor.channels.values()) checkRules(tags, () => locateChannel(name));
  for (const [name, template] of Object.entries(flavor.annotations))
    check(listValues(template), () => flavor.locate('annotations', name));
  for (const [label, text] of Object.entries(flavor.labels)) {
    if (!text.includes('{{')) continue;
    const location = flavor.locate('labels', label);
    const names = listValues(problems.attempt(() => parseValuesOnly(text), location));
    const fact = names.find((name) => valueKind(name) === 'facts');
    const message = `a label cannot hold {{${fact ?? ''}}}, because facts are read after the build`;
    if (fact) problems.add({ message, hint: 'Put it under "annotations".', location });
    else check(names, () => location);
  }
}

/** A rule for a value that no flavor has would never give its tag. */
export function checkVariantFields(flavors: readonly Flavor[], problems: Problems): void {
  const fields = new Map<string, { flavor: Flavor; axis: string; value: string; known: Set<string> }>();
  for (const flavor of flavors) {
    for (const { text, variants } of [...flavor.tags.final, ...flavor.tags.mealkit, ...listPromotionRules(flavor)]) {
      for (const { axis, values } of variants) {
        const [key, own] = [`${text} ${axis}`, findAxisValue(flavor.matrix, axis)];
        if (own === undefined) continue;
        const field = fields.get(key) ?? { flavor, axis, value: values.join('|'), known: new Set() };
        fields.set(key, { ...field, known: field.known.add(own) });
      }
    }
  }
  for (const { flavor, axis, value, known } of fields.values()) {
    if (value.split('|').some((each) => known.has(each))) continue;
    const message = `a tag rule is for matrix.${axis}=${value}, but no variant has "${value}"`;
    problems.add({ message, hint: suggest(value, [...known]), location: flavor.locate('tags') });
  }
}

function hasValue(flavor: Flavor, name: string): boolean {
  return listKnown(flavor, valueKind(name)).includes(valueKey(name));
}

function listKnown({ matrix, facts, recipes }: Flavor, kind: string): string[] {
  if (kind === 'args') return unique([...recipes.values()].flatMap(({ args }) => Object.keys(args)));
  return Object.keys(kind === 'facts' ? facts : matrix);
}
