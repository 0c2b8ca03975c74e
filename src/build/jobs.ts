import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { imageName, STAGES, type ImageId, type Stage } from '../base/names/image.js';
import { parseArch, type Arch } from '../base/names/platform.js';
import { Problems } from '../base/problems.js';
import { suggest } from '../base/suggest.js';
import type { Product } from '../catalog/staged-images.js';
import { finalStage, findStage, type DockerfileStage } from '../config/dockerfile/dockerfile.js';
import { firstStage, selectFlavors } from '../config/project/graph.js';
import type { Flavor, Recipe } from '../config/project/project.js';
import type { Run } from '../run/run.js';
import { expandArgs } from './build-args.js';
import { findDependencies } from './dockerfile/dependencies.js';
import type { PlanOptions } from './options.js';

/** One call of the builder: an image, or an artifact. */
export interface Job {
  readonly name: string;
  readonly product: Product;
  readonly flavor: Flavor;
  readonly arch: Arch;
  readonly recipe: Recipe;
  readonly target: DockerfileStage;
  /** Absent for an artifact. */
  readonly stage?: Stage;
  readonly artifact?: string;
  /** Its parent's image, unless the flavor starts from an outside image. */
  readonly parent?: Job;
  /** Its own flavor's mealkit, if it is built on that. */
  readonly mealkit?: Job;
  /** The user asked for it, as opposed to needing it. */
  readonly named: boolean;
}

export function namedFlavors({ project }: Run, { flavors = [], all }: PlanOptions): Flavor[] {
  if (flavors.length > 0 && all) throw usageError('invalid-option', 'name flavors or give --all, not both');
  if (flavors.length > 0 || all) return selectFlavors(project, flavors);
  const hint = `Name one or more (${[...project.flavors.keys()].slice(0, 16).join(', ')}), or give --all.`;
  throw usageError('invalid-option', 'no flavor is named', { hint });
}

function parseStage(text: string): Stage {
  const stage = STAGES.find((candidate) => candidate === text.trim().toLowerCase());
  if (stage) return stage;
  throw usageError('invalid-option', `unknown stage "${text}"`, { hint: suggest(text, STAGES) });
}

/** The named images and the stages of ancestors that they need, each after what it is built on. */
export function selectJobs(run: Run, options: PlanOptions, rebased: ReadonlySet<string>): Job[] {
  const { env, emit } = run.context;
  const named = new Set(namedFlavors(run, options));
  const archs = options.arch?.length ? unique(options.arch.map(parseArch)) : undefined;
  const only = options.stage === undefined ? undefined : parseStage(options.stage);
  const jobs = new Map<string, Job>();

  const add = (flavor: Flavor, arch: Arch, part: { stage: Stage } | { artifact: string }): Job => {
    const product = { flavor: flavor.name, stage: 'stage' in part ? part.stage : `artifact-${part.artifact}`, arch };
    const name = `${flavor.name} ${product.stage} ${arch}`;
    const known = jobs.get(name);
    const recipe = flavor.recipes.get(arch);
    if (known) return known;
    if (!recipe) throw usageError('unknown-architecture', `${flavor.name} is not built for ${arch}`);
    const { dockerfile } = recipe;
    const wanted = 'stage' in part ? part.stage : (flavor.artifacts[part.artifact] ?? '');
    const target = findStage(dockerfile, wanted) ?? finalStage(dockerfile);
    const needsMealkit = (): boolean => {
      if ('stage' in part) return part.stage === 'final';
      // The plan reports a mistake in the args, and decides how much it stops.
      const read = new Problems().attempt(() =>
        findDependencies({ dockerfile, target, arch, args: expandArgs(recipe, env), contexts: ['mealkit'] }),
      );
      return read?.paths.has('mealkit') ?? false;
    };
    const above = rebased.has(flavor.name) ? undefined : flavor.parent;
    const parent = above && add(above, arch, { stage: firstStage(above) });
    const mealkit =
      flavor.stages.includes('mealkit') && needsMealkit() ? add(flavor, arch, { stage: 'mealkit' }) : undefined;
    const isNamed = named.has(flavor) && (only === undefined || only === product.stage);
    const job = { name, product, flavor, arch, recipe, target, parent, mealkit, named: isNamed, ...part };
    jobs.set(name, job);
    return job;
  };

  for (const flavor of named) {
    const skip = (what: string): void => emit({ type: 'notice', message: `skipping ${flavor.name} ${what}` });
    const stages = flavor.stages.filter((stage) => only === undefined || stage === only);
    if (stages.length === 0) skip('mealkit: its Dockerfile has no such stage');
    for (const arch of archs ?? flavor.arch) {
      if (!flavor.arch.includes(arch)) {
        skip(`on ${arch}: it is built for ${flavor.arch.join(', ')} only`);
        continue;
      }
      for (const stage of stages) add(flavor, arch, { stage });
      if (only === undefined) for (const artifact of Object.keys(flavor.artifacts)) add(flavor, arch, { artifact });
    }
  }
  return [...jobs.values()];
}

/** What has to be there before the job can start. A mealkit implies the parent. */
export function findPrerequisite({ mealkit, parent }: Job): Job | undefined {
  return mealkit ?? parent;
}

export function toImageId({ flavor, stage, arch }: Job): ImageId | undefined {
  return stage && { flavor: flavor.name, stage, arch };
}

/** The given images and every configured image that is built on one of them. */
export function withDescendants({ project }: Run, images: readonly ImageId[]): ImageId[] {
  const stale = new Map(images.map((image) => [imageName(image), image]));
  for (const flavor of project.flavors.values()) {
    for (const arch of flavor.arch) {
      let below = flavor.parent && { flavor: flavor.parent.name, stage: firstStage(flavor.parent), arch };
      for (const stage of flavor.stages) {
        const image = { flavor: flavor.name, stage, arch };
        if (below && stale.has(imageName(below))) stale.set(imageName(image), image);
        below = image;
      }
    }
  }
  return [...stale.values()];
}
