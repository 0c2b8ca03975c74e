import { unique } from '../base/collections.js';
import type { Stage } from '../base/names/image.js';
import { selectFlavors, withNeededFlavors } from '../config/project/graph.js';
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
  /** Of a root flavor, as written. */
  readonly image?: string;
  readonly arch: readonly string[];
  readonly stages: readonly Stage[];
  readonly priority: number;
  readonly sources: readonly string[];
  readonly experimental: boolean;
}

/** Each flavor comes after those that it needs. */
export function describeGraph({ project }: Run, options: GraphOptions): Promise<{ flavors: FlavorNode[] }> {
  const wanted = options.flavors?.length
    ? new Set(selectFlavors(project, options.flavors).flatMap((flavor) => withNeededFlavors(flavor)))
    : undefined;
  const flavors = [...project.flavors.values()]
    .filter((flavor) => wanted?.has(flavor) ?? true)
    .map(({ name, group, matrix, parent, siblings, image, arch, stages, priority, sources, experimental }) => ({
      name,
      group,
      matrix,
      parent: parent?.name,
      siblings: unique(Object.values(siblings).map((sibling) => sibling.name)),
      image: image?.text,
      arch,
      stages,
      priority,
      experimental,
      sources: sources.map((source) => source.name),
    }));
  return Promise.resolve({ flavors });
}
