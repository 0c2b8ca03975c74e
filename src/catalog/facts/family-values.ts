import pLimit from 'p-limit';
import type { Environment } from '../../base/events.js';
import { isDigest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { Problems } from '../../base/problems.js';
import { listUsedValues, readConfiguredArgs } from '../../config/project/flavor-values.js';
import type { Flavor, Project } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import type { FamilyFacts } from '../../config/project/tagging.js';
import { valueKind, type Values } from '../../config/tags/values.js';
import { findImage } from '../../oci/image.js';
import { Label } from '../labels.js';
import { StagingTag } from '../staged-images.js';
import type { Staging } from '../staging.js';
import { readImageValues } from './image-values.js';

const LOOKUPS_AT_ONCE = 16;

export interface StageValues {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly values: Values;
}

/**
 * Every configured flavor takes part in the contest for a tag. One that a command has no image of does so with the args
 * in its file and the facts of its last build.
 */
export class FamilyValues {
  readonly #project: Project;
  readonly #staging: Staging;
  readonly #env: Environment;
  readonly #expected = new Once<Values>();
  #secrets?: Promise<ProjectSecrets>;

  constructor(project: Project, staging: Staging, env: Environment) {
    this.#project = project;
    this.#staging = staging;
    this.#env = env;
  }

  /** The given values, and those of the other flavors that share a repository with one of `flavors`. */
  async read(flavors: readonly Flavor[], given: readonly StageValues[] = []): Promise<FamilyFacts['valuesOf']> {
    const known = new Map(given.map(({ flavor, stage, values }) => [`${flavor.name} ${stage}`, values]));
    const listRepositories = ({ stages, targets }: Flavor): string[] =>
      stages.flatMap((stage) => targets[stage].map(({ repository }) => formatRepository(repository)));
    const wanted = new Set(flavors.flatMap(listRepositories));
    const rivals = [...this.#project.flavors.values()]
      .filter((flavor) => listRepositories(flavor).some((repository) => wanted.has(repository)))
      .flatMap((flavor) => flavor.stages.map((stage) => ({ flavor, stage, key: `${flavor.name} ${stage}` })))
      .filter(({ key }) => !known.has(key));
    await pLimit(LOOKUPS_AT_ONCE).map(rivals, async ({ flavor, stage, key }) => {
      known.set(key, await this.#expected.run(key, () => this.#readExpected(flavor, stage)));
    });
    return (flavor, stage) => known.get(`${flavor.name} ${stage}`);
  }

  async #readExpected(flavor: Flavor, stage: Stage): Promise<Values> {
    const names = listUsedValues(flavor, stage).filter((name) => valueKind(name) !== 'matrix');
    const [arch] = flavor.arch;
    if (names.length === 0 || arch === undefined) return {};
    const secrets = await (this.#secrets ??= ProjectSecrets.read(this.#project, this.#env));
    // This machine may lack a variable that only the flavor's own runner needs.
    const args = new Problems().attempt(() => readConfiguredArgs(flavor, names, this.#env, secrets));
    if (names.every((name) => args?.[name] !== undefined)) return args ?? {};
    const images = await this.#staging.askEach(async (store) => {
      const product = { flavor: flavor.name, stage, arch };
      const inputs = await store.getManifest(StagingTag.lastInputs(product));
      const fingerprint = inputs?.body.annotations?.[Label.fingerprint];
      const root = isDigest(fingerprint) ? await store.getManifest(StagingTag.built(product, fingerprint)) : undefined;
      return root && findImage(store, root, arch);
    });
    const { values, unread } = await readImageValues(this.#staging, flavor, names, images.slice(-1));
    return { ...Object.fromEntries(Object.entries(values).filter(([name]) => !unread.includes(name))), ...args };
  }
}
