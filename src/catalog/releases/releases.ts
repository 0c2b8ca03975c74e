import type { Registries } from '../../adapters/registries.js';
import { groupBy } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository, mockRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import type { RunTime } from '../../base/time.js';
import type { Writer } from '../../config/project/channel-tags.js';
import { findChannelTargets } from '../../config/project/channels.js';
import { releasesAsMock } from '../../config/project/graph.js';
import type { Flavor, Project, Target } from '../../config/project/project.js';
import { rankTags, rankVerifiedTags, readGitContextForTags, type TargetTags } from '../../config/project/tagging.js';
import type { GitContext } from '../../config/tags/git-context.js';
import type { TimeOrder } from '../../config/tags/order.js';
import { imageLabels, readImageTree } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import { FamilyValues, type StageValues } from '../facts/family-values.js';
import { Label, type Labels } from '../labels.js';
import type { Staging } from '../staging.js';
import { FamilyPatterns } from './family-patterns.js';
import { FlavorReleases } from './flavor-releases.js';
import type { OwnerCheck } from './release-tags.js';

export interface ReleasesScope extends RunTime {
  readonly project: Project;
  readonly context: RunContext;
  readonly cwd: string;
  readonly registries: Registries;
  readonly mock: boolean;
  readonly staging: Staging;
}

/** The releases of a family. They are found by the rules' templates, so today's event, branch and date do not matter. */
export class Releases {
  readonly values: FamilyValues;
  readonly #scope: ReleasesScope;
  readonly #patterns = new Map<boolean, FamilyPatterns>();
  readonly #rankings = new Once<ReadonlyMap<string, readonly TargetTags[]>>();
  readonly #labels = new Once<Labels[]>();
  #checkout?: Promise<GitContext>;

  constructor(scope: ReleasesScope) {
    this.#scope = scope;
    this.values = new FamilyValues(scope.project, scope.staging, scope.context.env);
  }

  /** The result remembers what it has read, so open another after a publish. */
  open(flavor: Flavor, stage: Stage = 'final'): FlavorReleases {
    const { project, registries, cwd, staging } = this.#scope;
    const mock = releasesAsMock(flavor, this.#scope.mock);
    const patterns = this.#patterns.get(mock) ?? new FamilyPatterns(project, mock);
    this.#patterns.set(mock, patterns);
    const route = ({ repository }: Target): Target['repository'] =>
      mock ? mockRepository(repository, project.mockPattern) : repository;
    const checkOwner =
      (target: Target): OwnerCheck =>
      async (tag) => {
        const labels = await this.#readLabels(registries.open(route(target)), tag);
        return labels.some((each) => each[Label.flavor] === flavor.name && each[Label.stage] === stage);
      };
    const released = patterns.find(flavor, stage, 'released', checkOwner);
    const [main, ...mirrors] = released.flatMap((tags, index) => {
      const target = flavor.targets[stage][index];
      if (!target) return [];
      const repository = route(target);
      return [{ target: { ...target, repository }, tags }];
    });
    if (!main || !flavor.stages.includes(stage))
      throw usageError('invalid-option', `${flavor.name} has no ${stage} image`);
    return new FlavorReleases({
      flavor,
      stage,
      cwd,
      registries,
      staging,
      repositories: [main, ...mirrors],
      channelRepositories: (channel) => {
        const tags = patterns.find(flavor, stage, channel);
        return findChannelTargets(flavor, stage, channel).map((target, index) => ({
          target: { ...target, repository: route(target) },
          movingTags: tags[index]?.moving ?? [],
        }));
      },
      evaluate: async (writer, time, values) =>
        (await this.#rank(writer, mock, time, values && { flavor, stage, values })).get(`${flavor.name} ${stage}`) ??
        [],
    });
  }

  /** All variants ask about the same images, so each is read once. */
  async #readLabels(store: Store, tag: string): Promise<Labels[]> {
    const digest = (await store.resolve(tag))?.digest;
    if (!digest) return [];
    return this.#labels.run(`${formatRepository(store.repository)} ${digest}`, async () =>
      (await readImageTree(store, digest, this.#scope.staging.readable)).images.map(imageLabels),
    );
  }

  #rank(
    writer: Writer,
    mock: boolean,
    release?: TimeOrder,
    own?: StageValues,
  ): Promise<ReadonlyMap<string, readonly TargetTags[]>> {
    const { project, context, date, time } = this.#scope;
    const when = release?.date
      ? { date: release.date, clock: release.clock, revision: release.revision }
      : { date, time };
    return this.#rankings.run(
      JSON.stringify([writer, mock, when, own?.flavor.name, own?.stage, own?.values]),
      async () => {
        const valuesOf = own && (await this.values.read([own.flavor], [own]));
        const facts = {
          ...when,
          valuesOf,
          checkout: await (this.#checkout ??= readGitContextForTags(project, context)),
        };
        const entries =
          writer === 'released'
            ? (await rankTags(project, facts, mock)).released
            : await rankVerifiedTags(project, facts, mock, writer);
        return groupBy(entries, ({ flavor, stage }) => `${flavor.name} ${stage}`);
      },
    );
  }
}
