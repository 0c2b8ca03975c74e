import { groupBy } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { isDate } from '../../base/time.js';
import { describeWriter, listWrittenPatterns } from '../../config/project/channel-tags.js';
import { withFlavorValues } from '../../config/project/flavor-values.js';
import type { Flavor, Project } from '../../config/project/project.js';
import { findWinner, resolveTagConflicts, type Claim } from '../../config/tags/conflicts.js';
import { describeNote, evaluateRules } from '../../config/tags/evaluate.js';
import type { TagPattern } from '../../config/tags/pattern.js';
import type { Values } from '../../config/tags/values.js';
import { BUILDS, type FlavorRefusal } from './options.js';

const MAX_NAME_LENGTH = 64;
const RULE_HINT = "Choose another name, or set tags.release to a rule such as '{{flavor}}-release-{{release}}'.";

export interface NamedTags {
  readonly tagsOf: (flavor: Flavor, stage: Stage) => string[];
  readonly refusals: readonly FlavorRefusal[];
}

export function parseReleaseName(text: string): string {
  const name = text.trim();
  if (/^[A-Za-z0-9][\w.-]*$/.test(name) && name.length <= MAX_NAME_LENGTH) return name;
  throw usageError('invalid-option', `"${name.slice(0, 80)}" cannot be the name of a release`, {
    hint: `Use up to ${MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores, and start with a letter or digit.`,
  });
}

/** These mean something else wherever a release is asked for, whatever the tag rules are. */
export function checkReservedName({ channels, flavors }: Project, name: string): FlavorRefusal[] {
  const word = name.toLowerCase();
  const meaning = isDate(name)
    ? 'a date'
    : channels.has(word)
      ? 'a channel'
      : flavors.has(word)
        ? 'a flavor'
        : ['latest', 'verified', BUILDS].includes(word) && 'a reserved word';
  const hint = 'Give the name first, and choose one such as 26.01.';
  return meaning
    ? [{ code: 'name-collides', message: `${name} is ${meaning}, so it cannot name a release`, hint }]
    : [];
}

/** `chosen` has the values of each flavor's final image. Every flavor competes for a shared tag, chosen or not. */
export async function rankReleaseTags(
  project: Project,
  { name, date }: { readonly name: string; readonly date: string },
  chosen: ReadonlyMap<Flavor, Values>,
): Promise<NamedTags> {
  const claims: Claim[] = [];
  const refusals: FlavorRefusal[] = [];
  for (const flavor of project.flavors.values()) {
    if (flavor.experimental && !chosen.has(flavor)) continue;
    const { matrix, tags: rules } = flavor;
    const values = withFlavorValues(flavor, chosen.get(flavor));
    for (const stage of flavor.stages) {
      const facts = { date, checkout: {}, flavor: flavor.name, stage, release: name, values };
      const { tags, notes } = await evaluateRules(
        rules.release,
        { ...rules.tagFlavor, latest: 'false' },
        facts,
        matrix,
      );
      const lacking = notes.filter(({ pending, severity }) => pending !== undefined || severity === 'error');
      for (const note of chosen.has(flavor) && stage === 'final' ? lacking : []) {
        const hint = 'Change tags.release, or release an image that was built with that value.';
        refusals.push({ flavor: flavor.name, code: 'value-unread', message: describeNote(note), hint });
      }
      for (const repository of listRepositories(flavor, stage))
        for (const tag of tags)
          claims.push({
            flavor: flavor.name,
            stage,
            repository,
            tag,
            priority: tag.priority ?? flavor.priority,
            matrix,
          });
    }
  }
  const conflicts = resolveTagConflicts(claims);
  const isWon = (claim: Claim): boolean => {
    const conflict = conflicts.get(claim);
    return conflict !== undefined && findWinner(conflict) === claim;
  };
  const tagsOf = (flavor: Flavor, stage: Stage): string[] => {
    const own = claims.filter((claim) => claim.flavor === flavor.name && claim.stage === stage);
    const lost = own.filter((claim) => !isWon(claim)).map(({ tag }) => tag.name);
    const won = [...new Set(own.map(({ tag }) => tag.name))].filter((tag) => !lost.includes(tag));
    if (won.length > 0 || stage === 'final') return won;
    // It shares a repository with its final image, and a registry may remove what has no tag.
    return tagsOf(flavor, 'final')
      .slice(0, 1)
      .map((tag) => `${tag}-mealkit`);
  };

  const patterns = groupBy([...project.flavors.values()].flatMap(listWrittenPatterns), ({ repository }) => repository);
  for (const flavor of chosen.keys()) {
    if (tagsOf(flavor, 'final').length === 0) {
      const hint = 'Under tags.release, add a rule that holds {{flavor}}.';
      refusals.push({
        flavor: flavor.name,
        code: 'no-release-tag',
        message: 'it gets no release tag of its own',
        hint,
      });
    }
    const [message] = flavor.stages.flatMap((stage) =>
      listRepositories(flavor, stage).flatMap((repository) =>
        tagsOf(flavor, stage).flatMap((tag) => {
          const rival = patterns.get(repository)?.find(({ pattern }) => collides(pattern, tag, name));
          return rival ? [`${tag} collides with ${describeWriter(rival)}`] : [];
        }),
      ),
    );
    if (message) refusals.push({ flavor: flavor.name, code: 'name-collides', message, hint: RULE_HINT });
  }
  return { tagsOf, refusals };
}

/** A rule such as `{{branch}}` can give any tag at all. It counts only if it spells out as much as the release's rule does. */
function collides(pattern: TagPattern, tag: string, name: string): boolean {
  if (!pattern.matches(tag)) return false;
  const takesAnyText = pattern.matches(tag.replace(name, 'any_text'));
  return !takesAnyText || pattern.prefix.length + pattern.suffix.length >= tag.length - name.length;
}

function listRepositories(flavor: Flavor, stage: Stage): string[] {
  return flavor.targets[stage].map(({ repository }) => formatRepository(repository));
}
