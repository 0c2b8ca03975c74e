import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { imageName, STAGES, type ImageId, type Stage } from '../base/names/image.js';
import { parseArchFlag, type Arch } from '../base/names/platform.js';
import { suggest } from '../base/suggest.js';
import type { Product } from '../catalog/staged-images.js';
import type { DockerfileStage } from '../config/dockerfile/dockerfile.js';
import { lineage, selectFlavors } from '../config/project/graph.js';
import type { Flavor, Recipe } from '../config/project/project.js';
import type { Run } from '../run/run.js';
import { withArgOverrides, type ArgOverrides } from './arg-overrides.js';
import { findNeeds, findTarget, listNeeds, type FamilyImage, type Part } from './image-graph.js';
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
  /** The final images of other flavors that it reads, by the name of their context. */
  readonly siblings: ReadonlyMap<string, Job>;
  /** The user asked for it, as opposed to needing it. */
  readonly named: boolean;
}

export function namedFlavors({ project }: Run, { flavors = [], all }: PlanOptions): Flavor[] {
  if (flavors.length > 0 && all) throw usageError('invalid-option', 'name flavors or give --all, not both');
  if (flavors.length > 0 || all) return selectFlavors(project, flavors);
  const hint = `Name one or more (${[...project.flavors.keys()].slice(0, 16).join(', ')}), or give --all.`;
  throw usageError('invalid-option', 'no flavor is named', { hint });
}

export function parseStage(text: string): Stage {
  const stage = STAGES.find((candidate) => candidate === text.trim().toLowerCase());
  if (stage) return stage;
  throw usageError('invalid-option', `unknown stage "${text}"`, { hint: suggest(text, STAGES) });
}

/** The named images and the images of other flavors that they need, each after what it is made from. */
export function selectJobs(
  run: Run,
  options: PlanOptions,
  rebased: ReadonlySet<string>,
  buildArgs: ArgOverrides = {},
): Job[] {
  const { env, emit } = run.context;
  const named = new Set(namedFlavors(run, options));
  const archs = options.arch?.length ? unique(options.arch.map(parseArchFlag)) : undefined;
  const only = options.stage === undefined ? undefined : parseStage(options.stage);
  const jobs = new Map<string, Job>();

  const addImage = ({ flavor, arch, stage }: FamilyImage): Job => add(flavor, arch, { stage });
  const add = (flavor: Flavor, arch: Arch, part: Part): Job => {
    const product = { flavor: flavor.name, stage: 'stage' in part ? part.stage : `artifact-${part.artifact}`, arch };
    const name = `${flavor.name} ${product.stage} ${arch}`;
    const known = jobs.get(name);
    const own = flavor.recipes.get(arch);
    const recipe = own && withArgOverrides(own, buildArgs);
    if (known) return known;
    if (!recipe) throw usageError('unknown-architecture', `${flavor.name} is not built for ${arch}`);
    const target = findTarget(flavor, recipe, part);
    const needs = findNeeds(flavor, arch, part, env, recipe);
    const parent = needs.parent && !rebased.has(flavor.name) ? addImage(needs.parent) : undefined;
    const mealkit = needs.mealkit && addImage(needs.mealkit);
    const siblings = new Map([...needs.siblings].map(([context, image]) => [context, addImage(image)]));
    const isNamed = named.has(flavor) && (only === undefined || only === product.stage);
    const job = { name, product, flavor, arch, recipe, target, parent, mealkit, siblings, named: isNamed, ...part };
    jobs.set(name, job);
    return job;
  };

  for (const flavor of named) {
    const skip = (what: string): void =>
      emit({ ...warningAbout(flavor.name, what, `skipping ${flavor.name} ${what}`), type: 'notice' });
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
export function listPrerequisites({ mealkit, parent, siblings }: Job): Job[] {
  return unique([mealkit ?? parent, ...siblings.values()]).filter((job) => job !== undefined);
}

/** The root flavors that another root image must not replace: those that only serve a sibling of the flavors asked for. */
export function listSiblingRoots(jobs: readonly Job[], named: readonly Flavor[], all = false): string[] {
  const rootOf = (flavor: Flavor): Flavor => lineage(flavor)[0] ?? flavor;
  const serving = new Set(
    jobs.flatMap(({ flavor, siblings }) =>
      [...siblings.values()].map((sibling) => rootOf(sibling.flavor)).filter((root) => root !== rootOf(flavor)),
    ),
  );
  const asked = named.map(rootOf);
  // Where the roots all serve each other, none of them is the lesser one.
  const isAskedFor = (root: Flavor): boolean =>
    asked.includes(root) && (!all || asked.every((each) => serving.has(each)));
  return [...serving].filter((root) => !isAskedFor(root)).map(({ name }) => name);
}

export function toImageId({ flavor, stage, arch }: Job): ImageId | undefined {
  return stage && { flavor: flavor.name, stage, arch };
}

/** The given images and every configured image that is made from one of them. */
export function withDescendants({ project, context }: Run, images: readonly ImageId[]): ImageId[] {
  const stale = new Map(images.map((image) => [imageName(image), image]));
  for (const flavor of project.flavors.values()) {
    for (const arch of flavor.arch) {
      for (const stage of flavor.stages) {
        const image = { flavor: flavor.name, stage, arch };
        const needs = listNeeds(findNeeds(flavor, arch, { stage }, context.env));
        if (needs.some((need) => stale.has(imageName({ ...need, flavor: need.flavor.name }))))
          stale.set(imageName(image), image);
      }
    }
  }
  return [...stale.values()];
}
