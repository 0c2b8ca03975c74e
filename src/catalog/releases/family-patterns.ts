import { groupBy } from '../../base/collections.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { listWrittenPatterns, type Writer } from '../../config/project/channel-tags.js';
import { findChannelTargets } from '../../config/project/channels.js';
import type { Flavor, Project, Target } from '../../config/project/project.js';
import { findWinner, resolveTagConflicts, type Claim } from '../../config/tags/conflicts.js';
import type { TagPattern } from '../../config/tags/pattern.js';
import { ReleaseTags, type OwnerCheck } from './release-tags.js';

interface PatternClaim extends Claim {
  readonly writer: Writer;
  readonly pattern: TagPattern;
}

/** Who owns which pattern in each repository. Flavors compete for a pattern as they do for a tag. */
export class FamilyPatterns {
  readonly #won: ReadonlyMap<string, readonly PatternClaim[]>;
  readonly #byRepository = new Map<string, readonly TagPattern[]>();

  /** Experimental flavors compete in mock repositories only. */
  constructor(project: Project, mock: boolean) {
    const claims = [...project.flavors.values()]
      .filter(({ experimental }) => mock || !experimental)
      .flatMap(listClaims);
    const verified = claims.filter(({ writer }) => writer !== 'released');
    const reserved = new Set(verified.map(({ repository, tag }) => `${repository} ${tag.name}`));
    const released = claims.filter(({ repository, tag }) => !reserved.has(`${repository} ${tag.name}`));
    const won = [released, verified].flatMap((rivals) => {
      const conflicts = resolveTagConflicts(rivals);
      return rivals.filter((claim) => {
        const conflict = conflicts.get(claim);
        return conflict && findWinner(conflict) === claim;
      });
    });
    this.#won = groupBy(won, ({ flavor, stage, writer, repository }) => [flavor, stage, writer, repository].join(' '));
    for (const [repository, own] of groupBy(claims, (claim) => claim.repository))
      this.#byRepository.set(repository, [...new Map(own.map(({ pattern }) => [pattern.source, pattern])).values()]);
  }

  /** For the main repository and then each mirror. */
  find(flavor: Flavor, stage: Stage, writer: Writer, checkOwner?: (target: Target) => OwnerCheck): ReleaseTags[] {
    return findChannelTargets(flavor, stage, writer).map((target) => {
      const repository = formatRepository(target.repository);
      const own = this.#won.get([flavor.name, stage, writer, repository].join(' ')) ?? [];
      return new ReleaseTags(
        own.map(({ pattern }) => pattern),
        this.#byRepository.get(repository),
        flavor.name,
        checkOwner?.(target),
      );
    });
  }
}

function listClaims(flavor: Flavor): PatternClaim[] {
  return listWrittenPatterns(flavor).map(({ pattern, ...written }) => ({
    ...written,
    flavor: flavor.name,
    matrix: flavor.matrix,
    pattern,
    // Variants with different values share such a pattern, and do not compete for it.
    tag: { name: pattern.hasValues ? `${pattern.source} ${flavor.name}` : pattern.source },
    priority: pattern.priority ?? flavor.priority,
  }));
}
