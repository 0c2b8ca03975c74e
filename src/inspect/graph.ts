import type { Stage } from '../base/names/image.js';
import type { Run } from '../run/run.js';

export interface FlavorNode {
  readonly name: string;
  readonly parent?: string;
  /** Of a root flavor, as written. */
  readonly image?: string;
  readonly arch: readonly string[];
  readonly stages: readonly Stage[];
  readonly priority: number;
  readonly sources: readonly string[];
  readonly experimental: boolean;
}

/** Parents come before their children. */
export function describeGraph({ project }: Run): Promise<{ flavors: FlavorNode[] }> {
  const flavors = [...project.flavors.values()].map(
    ({ name, parent, image, arch, stages, priority, sources, experimental }) => ({
      name,
      parent: parent?.name,
      image: image?.text,
      arch,
      stages,
      priority,
      experimental,
      sources: sources.map((source) => source.name),
    }),
  );
  return Promise.resolve({ flavors });
}
