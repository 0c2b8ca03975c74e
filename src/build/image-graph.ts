import type { Environment } from '../base/events.js';
import type { Stage } from '../base/names/image.js';
import { closestArch, type Arch } from '../base/names/platform.js';
import { Problems } from '../base/problems.js';
import { finalStage, findStage, type DockerfileStage } from '../config/dockerfile/dockerfile.js';
import { firstStage } from '../config/project/graph.js';
import type { Flavor, Recipe } from '../config/project/project.js';
import { expandArgs } from './build-args.js';
import { findDependencies } from './dockerfile/dependencies.js';

/** One of a flavor's images, or one of its artifacts. */
export type Part = { readonly stage: Stage } | { readonly artifact: string };

export interface FamilyImage {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly arch: Arch;
}

/** The family's images that one image or artifact is made from. */
export interface Needs {
  readonly parent?: FamilyImage;
  readonly mealkit?: FamilyImage;
  /** By the name of the context. Only those that its stages read. */
  readonly siblings: ReadonlyMap<string, FamilyImage>;
}

export function findTarget(flavor: Flavor, { dockerfile, target }: Recipe, part: Part): DockerfileStage {
  const name = 'artifact' in part ? flavor.artifacts[part.artifact] : part.stage === 'mealkit' ? part.stage : undefined;
  return (name === undefined ? undefined : findStage(dockerfile, name)) ?? finalStage(dockerfile, target);
}

/** Where two names mean the same image, the earlier one counts. */
export function listContextNames({ parentContexts, siblings, contexts }: Flavor): string[] {
  return [...parentContexts, ...Object.keys(siblings), ...Object.keys(contexts)];
}

/** Flags may have changed the args of the `recipe`, and args can choose stages. */
export function findNeeds(
  flavor: Flavor,
  arch: Arch,
  part: Part,
  env: Environment,
  recipe = flavor.recipes.get(arch),
): Needs {
  const hasMealkit = flavor.stages.includes('mealkit') && !('stage' in part && part.stage === 'mealkit');
  const siblings = Object.entries(flavor.siblings);
  // The plan reports a mistake in the args, and decides how much it stops.
  const read =
    recipe && (siblings.length > 0 || (hasMealkit && 'artifact' in part))
      ? new Problems().attempt(
          () =>
            findDependencies({
              dockerfile: recipe.dockerfile,
              target: findTarget(flavor, recipe, part),
              arch,
              args: expandArgs(recipe, env),
              contexts: [...(hasMealkit ? ['mealkit'] : []), ...listContextNames(flavor)],
            }).paths,
        )
      : undefined;
  const imageOf = (other: Flavor, stage: Stage): FamilyImage => ({
    flavor: other,
    stage,
    arch: closestArch(arch, other.arch) ?? arch,
  });
  return {
    parent: flavor.parent && imageOf(flavor.parent, firstStage(flavor.parent)),
    mealkit: hasMealkit && ('stage' in part || read?.has('mealkit')) ? imageOf(flavor, 'mealkit') : undefined,
    siblings: new Map(
      siblings.filter(([name]) => read?.has(name) ?? true).map(([name, other]) => [name, imageOf(other, 'final')]),
    ),
  };
}

export function listNeeds({ parent, mealkit, siblings }: Needs): FamilyImage[] {
  return [parent, mealkit, ...siblings.values()].filter((image) => image !== undefined);
}
