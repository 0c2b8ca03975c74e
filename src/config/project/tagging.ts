import type { RunContext } from '../../base/events.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { Problems } from '../../base/problems.js';
import { readGitContext, type GitContext } from '../tags/git-context.js';
import { resolveTagConflicts, findWinner, type Claim, type TagConflict } from '../tags/conflicts.js';
import { evaluateRules, type Evaluation, type RuleNote, type Tag } from '../tags/evaluate.js';
import type { TagFacts } from '../tags/render.js';
import { needsCheckout, templateNeedsCheckout } from '../tags/rule.js';
import type { Values } from '../tags/values.js';
import type { Writer } from './channel-tags.js';
import { findChannelRules, findChannelTargets, listPromotionRules, VERIFIED } from './channels.js';
import { withFlavorValues } from './flavor-values.js';
import type { Flavor, Project, Target } from './project.js';

export interface Candidate {
  readonly tag: Tag;
  /** `reserved`: only `promote` writes it. */
  readonly outcome: 'won' | 'lost' | 'tie' | 'reserved';
  readonly conflict?: TagConflict;
}

/** The tags of one flavor and stage in one repository. */
export interface TargetTags {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly target: Target;
  /** The ones that it won, highest priority first. */
  readonly tags: readonly Tag[];
  readonly candidates: readonly Candidate[];
  readonly notes: readonly RuleNote[];
}

export interface FamilyFacts extends TagFacts {
  /** What is known of an image besides its matrix values. A rule that needs more gives no tag. */
  readonly valuesOf?: (flavor: Flavor, stage: Stage) => Values | undefined;
}

export interface FamilyTags {
  readonly released: readonly TargetTags[];
  readonly verified: readonly TargetTags[];
}

/** Asks git only if some rule needs it. */
export async function readGitContextForTags(project: Project, context: RunContext): Promise<GitContext> {
  const isNeeded = [...project.flavors.values()].some(
    (flavor) =>
      [...flavor.tags.mealkit, ...flavor.tags.final, ...listPromotionRules(flavor)].some(needsCheckout) ||
      [flavor.tags.tagFlavor.prefix, flavor.tags.tagFlavor.suffix].some(({ template }) =>
        templateNeedsCheckout(template),
      ),
  );
  return isNeeded ? readGitContext(project.home, context) : {};
}

/** Every configured flavor takes part in the contests, built or not. Experimental ones do so in mock runs only. */
export async function rankTags(project: Project, facts: FamilyFacts, mock: boolean): Promise<FamilyTags> {
  const problems = new Problems();
  const released = await evaluateFamily(project, facts, mock, 'released', problems);
  const verified = await evaluateFamily(project, facts, mock, 'verified', problems);
  const promoted = [verified];
  for (const channel of project.channels.keys())
    promoted.push(await evaluateFamily(project, facts, mock, channel, problems));
  problems.throwIfAny();
  const reserved = new Set(
    promoted.flat().flatMap(({ target, tags }) => tags.map((tag) => formatTagReference(target, tag))),
  );
  return { released: settle(released, reserved), verified: settle(verified, new Set()) };
}

/** The verified half of `rankTags`, or a channel's tags. It works in a checkout where the other rules could not give a tag. */
export async function rankVerifiedTags(
  project: Project,
  facts: FamilyFacts,
  mock: boolean,
  channel = VERIFIED,
): Promise<TargetTags[]> {
  const problems = new Problems();
  const verified = await evaluateFamily(project, facts, mock, channel, problems);
  problems.throwIfAny();
  return settle(verified, new Set());
}

async function evaluateFamily(
  project: Project,
  facts: FamilyFacts,
  mock: boolean,
  writer: Writer,
  problems: Problems,
): Promise<EvaluatedTarget[]> {
  const entries: EvaluatedTarget[] = [];
  for (const flavor of project.flavors.values()) {
    if (flavor.experimental && !mock) continue;
    for (const stage of flavor.stages) {
      const values = withFlavorValues(flavor, facts.valuesOf?.(flavor, stage));
      const own = { ...facts, flavor: flavor.name, stage, values };
      const { tagFlavor } = flavor.tags;
      const evaluation =
        writer === 'released'
          ? evaluateRules(flavor.tags[stage], tagFlavor, own, flavor.matrix)
          : evaluateRules(findChannelRules(flavor, writer), { ...tagFlavor, latest: 'false' }, own, flavor.matrix);
      const { tags = [], notes = [] } = (await problems.settle(evaluation)) ?? {};
      for (const target of findChannelTargets(flavor, stage, writer))
        entries.push({ flavor, stage, target, tags, notes });
    }
  }
  return entries;
}

type EvaluatedTarget = Pick<TargetTags, 'flavor' | 'stage' | 'target'> & Evaluation;

function formatTagReference({ repository }: Target, tag: Tag): string {
  return `${formatRepository(repository)}:${tag.name}`;
}

function settle(entries: readonly EvaluatedTarget[], reserved: ReadonlySet<string>): TargetTags[] {
  const claims = entries.map(({ flavor, stage, target, tags }) =>
    tags.map((tag): Claim & { tag: Tag } => {
      const repository = formatRepository(target.repository);
      return {
        flavor: flavor.name,
        stage,
        repository,
        tag,
        priority: tag.priority ?? flavor.priority,
        matrix: flavor.matrix,
      };
    }),
  );
  const conflicts = resolveTagConflicts(claims.flat());
  return entries.map((entry, index) => {
    const candidates = (claims[index] ?? []).map((claim): Candidate => {
      const { tag } = claim;
      const conflict = conflicts.get(claim);
      if (!conflict || reserved.has(formatTagReference(entry.target, tag))) return { tag, outcome: 'reserved' };
      const outcome = findWinner(conflict) === claim ? 'won' : conflict.leaders.includes(claim) ? 'tie' : 'lost';
      return { tag, outcome, conflict };
    });
    return { ...entry, candidates, tags: candidates.filter(({ outcome }) => outcome === 'won').map(({ tag }) => tag) };
  });
}
