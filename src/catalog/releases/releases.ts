import type { Registries } from '../../adapters/registries.js';
import { groupBy } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { Stage } from '../../base/names/image.js';
import { mockRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import type { RunTime } from '../../base/time.js';
import { releasesAsMock } from '../../config/project/graph.js';
import type { Flavor, Project } from '../../config/project/project.js';
import { rankTags, rankVerifiedTags, readGitContextForTags, type TargetTags } from '../../config/project/tagging.js';
import type { GitContext } from '../../config/tags/git-context.js';
import type { TimeOrder } from '../../config/tags/order.js';
import { FamilyPatterns, type Writer } from './family-patterns.js';
import { FlavorReleases } from './flavor-releases.js';

export interface ReleasesScope extends RunTime {
  readonly project: Project;
  readonly context: RunContext;
  readonly cwd: string;
  readonly registries: Registries;
  readonly mock: boolean;
}

/** The releases of a family. They are found by the rules' templates, so today's event, branch and date do not matter. */
export class Releases {
  readonly #scope: ReleasesScope;
  readonly #patterns = new Map<boolean, FamilyPatterns>();
  readonly #rankings = new Once<ReadonlyMap<string, readonly TargetTags[]>>();
  #checkout?: Promise<GitContext>;

  constructor(scope: ReleasesScope) {
    this.#scope = scope;
  }

  /** The result remembers what it has read, so open another after a publish. */
  open(flavor: Flavor, stage: Stage = 'final'): FlavorReleases {
    const { project, registries, cwd } = this.#scope;
    const mock = releasesAsMock(flavor, this.#scope.mock);
    const patterns = this.#patterns.get(mock) ?? new FamilyPatterns(project, mock);
    this.#patterns.set(mock, patterns);
    const [released, verified] = [patterns.find(flavor, stage, 'released'), patterns.find(flavor, stage, 'verified')];
    const [main, ...mirrors] = released.flatMap((tags, index) => {
      const target = flavor.targets[stage][index];
      if (!target) return [];
      const repository = mock ? mockRepository(target.repository, project.mockPattern) : target.repository;
      return [{ target: { ...target, repository }, tags, verifiedTags: verified[index]?.moving ?? [] }];
    });
    if (!main || !flavor.stages.includes(stage))
      throw usageError('invalid-option', `${flavor.name} has no ${stage} image`);
    return new FlavorReleases({
      flavor,
      stage,
      cwd,
      registries,
      repositories: [main, ...mirrors],
      evaluate: async (writer, time) => (await this.#rank(writer, mock, time)).get(`${flavor.name} ${stage}`) ?? [],
    });
  }

  #rank(writer: Writer, mock: boolean, release?: TimeOrder): Promise<ReadonlyMap<string, readonly TargetTags[]>> {
    const { project, context, date, time } = this.#scope;
    const when = release?.date
      ? { date: release.date, clock: release.clock, revision: release.revision }
      : { date, time };
    return this.#rankings.run(JSON.stringify([writer, mock, when]), async () => {
      const facts = { ...when, checkout: await (this.#checkout ??= readGitContextForTags(project, context)) };
      const entries =
        writer === 'verified'
          ? await rankVerifiedTags(project, facts, mock)
          : (await rankTags(project, facts, mock)).released;
      return groupBy(entries, ({ flavor, stage }) => `${flavor.name} ${stage}`);
    });
  }
}
