import { STAGES } from '../../base/names/image.js';
import { formatRepository, type Repository } from '../../base/names/reference.js';
import type { Flavor, Project, Target } from '../../model/project/project.js';
import { statePath } from '../../model/project/workspace.js';

/** The project with a layout in place of each repository, and no shared cache: for a run that has no login. */
export function onDisk(project: Project): Project {
  const local = (repository: Repository): Repository =>
    repository.kind === 'layout'
      ? repository
      : { kind: 'layout', path: statePath(project, 'store', formatRepository(repository).replace(/[:/]/g, '_')) };
  const flavors = new Map<string, Flavor>();
  for (const flavor of project.flavors.values()) {
    const [mealkit = [], final = []] = STAGES.map((stage) =>
      flavor.targets[stage].slice(0, 1).map((target): Target => ({ ...target, repository: local(target.repository) })),
    );
    flavors.set(flavor.name, {
      ...flavor,
      parent: flavors.get(flavor.parent?.name ?? ''),
      targets: { mealkit, final },
    });
  }
  return { ...project, flavors, staging: local(project.staging), build: { ...project.build, cache: undefined } };
}
