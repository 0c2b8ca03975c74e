import type { Tag } from './evaluate.js';

/** One flavor and stage asking for a tag in a repository. */
export interface Claim {
  readonly flavor: string;
  readonly stage: 'mealkit' | 'final';
  readonly repository: string;
  readonly tag: Pick<Tag, 'name'>;
  /** The rule's if it is written out, else the flavor's. */
  readonly priority: number;
  /** The flavor's values, if it is a variant. */
  readonly matrix?: Readonly<Record<string, string>>;
}

export interface TagConflict {
  readonly repository: string;
  readonly tag: string;
  /** Strongest first. */
  readonly claims: readonly Claim[];
  /** One claim, or several in a tie, when nobody gets the tag. */
  readonly leaders: readonly Claim[];
}

/** The contest that each claim is part of. A claim that nobody disputes is a contest of one. */
export function resolveTagConflicts(claims: readonly Claim[]): Map<Claim, TagConflict> {
  const rivals = new Map<string, Claim[]>();
  for (const claim of claims.toSorted(strongerFirst)) {
    const key = `${claim.repository} ${claim.tag.name}`;
    if (rivals.has(key)) rivals.get(key)?.push(claim);
    else rivals.set(key, [claim]);
  }
  const conflicts = new Map<Claim, TagConflict>();
  for (const group of rivals.values()) {
    const [best] = group;
    if (!best) continue;
    const leaders = group.filter((claim) => strongerFirst(best, claim) === 0);
    const conflict = { repository: best.repository, tag: best.tag.name, claims: group, leaders };
    for (const claim of group) conflicts.set(claim, conflict);
  }
  return conflicts;
}

export function findWinner({ leaders }: TagConflict): Claim | undefined {
  return leaders.length === 1 ? leaders[0] : undefined;
}

export function describeTie({ repository, tag, leaders }: TagConflict): string {
  const names = leaders.slice(0, 5).map((claim) => claim.flavor);
  const more = leaders.length > names.length ? ` and ${leaders.length - names.length} more` : '';
  const tie = `nobody gets ${repository}:${tag}: ${names.join(', ')}${more} tie at priority ${leaders[0]?.priority ?? 0}`;
  const fields = Object.entries(leaders.at(-1)?.matrix ?? {})
    .filter(([axis, value]) => !axis.includes('.') && leaders.some(({ matrix }) => (matrix?.[axis] ?? value) !== value))
    .map(([axis, value]) => `,matrix.${axis}=${value}`);
  return fields.length > 0 ? `${tie}. To give it to one variant, end its tag rule with "${fields.join('')}"` : tie;
}

function strongerFirst(left: Claim, right: Claim): number {
  return right.priority - left.priority || Number(right.stage === 'final') - Number(left.stage === 'final');
}
