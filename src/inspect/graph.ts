import { unique } from '../base/collections.js';
import type { Environment } from '../base/events.js';
import type { Stage } from '../base/names/image.js';
import { Problems } from '../base/problems.js';
import { findOwnBase, type OwnBase } from '../build/base-image.js';
import { expandArgs } from '../build/build-args.js';
import { listContextNames } from '../build/image-graph.js';
import { selectFlavors, withNeededFlavors } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import type { Run } from '../run/run.js';

export interface GraphOptions {
  /** Only these flavors, and those that they need. Default: all. */
  readonly flavors?: readonly string[];
}

export interface FlavorNode {
  readonly name: string;
  /** The name of its file. */
  readonly group: string;
  /** Its value on each axis. The fields of a map are under names such as `python.full`. */
  readonly matrix: Readonly<Record<string, string>>;
  readonly parent?: string;
  /** The flavors in its named contexts. */
  readonly siblings: readonly string[];
  /** Of a root flavor: its `image` as written, or else the image that its Dockerfile starts from. */
  readonly image?: string;
  readonly arch: readonly string[];
  readonly stages: readonly Stage[];
  readonly priority: number;
  readonly sources: readonly string[];
  readonly experimental: boolean;
}

/** Each flavor comes after those that it needs. */
export function describeGraph({ project, context }: Run, options: GraphOptions): Promise<{ flavors: FlavorNode[] }> {
  const wanted = options.flavors?.length
    ? new Set(selectFlavors(project, options.flavors).flatMap((flavor) => withNeededFlavors(flavor)))
    : undefined;
  const flavors = [...project.flavors.values()].filter((flavor) => wanted?.has(flavor) ?? true);
  return Promise.resolve({ flavors: flavors.map((flavor) => describeFlavor(flavor, context.env)) });
}

function describeFlavor(flavor: Flavor, env: Environment): FlavorNode {
  const { name, group, matrix, parent, siblings, image, arch, stages, priority, sources, experimental } = flavor;
  return {
    name,
    group,
    matrix,
    parent: parent?.name,
    siblings: unique(Object.values(siblings).map((sibling) => sibling.name)),
    image: image?.text ?? describeOwnBase(flavor, env),
    arch,
    stages,
    priority,
    experimental,
    sources: sources.map((source) => source.name),
  };
}

/** The graph works without the variables that a build needs, and leaves mistakes in a Dockerfile to the plan. */
function describeOwnBase(flavor: Flavor, env: Environment): string | undefined {
  const names = [...flavor.recipes].flatMap(([arch, recipe]) => {
    if (!recipe.namesOwnBase) return [];
    const query = { dockerfile: recipe.dockerfile, arch, contexts: listContextNames(flavor) };
    const find = (): OwnBase | undefined =>
      findOwnBase({ flavor, recipe }, { ...query, args: expandArgs(recipe, env) }, env);
    return new Problems().attempt(find)?.name ?? [];
  });
  return names.length > 0 ? unique(names).join(', ') : undefined;
}
