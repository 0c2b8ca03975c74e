import { mapValues } from '../base/collections.js';
import type { RunContext } from '../base/events.js';
import { STAGES } from '../base/names/image.js';
import { formatRepository, type Repository } from '../base/names/reference.js';
import type { Flavor, Project, Target } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';

/** The project with a layout in place of each repository, and no shared cache: for a run that has no login. */
export function onDisk(project: Project, context: RunContext): Project {
  const local = (repository: Repository): Repository =>
    repository.kind === 'layout'
      ? repository
      : { kind: 'layout', path: statePath(project, 'store', formatRepository(repository).replace(/[:/]/g, '_')) };
  const localTargets = (targets: readonly Target[]): Target[] =>
    targets.slice(0, 1).map((target) => ({ ...target, repository: local(target.repository) }));
  const flavors = new Map<string, Flavor>();
  for (const flavor of project.flavors.values()) {
    const [mealkit = [], final = []] = STAGES.map((stage) => localTargets(flavor.targets[stage]));
    // A fork's images never leave its one runner, which lacks what these suites need.
    const leftOut = flavor.tests.filter(({ runner }) => runner !== undefined && context.ci.isPullRequest);
    for (const { name } of leftOut)
      context.emit({ type: 'notice', message: `skipping ${flavor.name} ${name}: it needs a runner of its own` });
    flavors.set(flavor.name, {
      ...flavor,
      parent: flavors.get(flavor.parent?.name ?? ''),
      siblings: mapValues(flavor.siblings, (sibling) => flavors.get(sibling.name) ?? sibling),
      targets: { mealkit, final },
      channels: new Map(
        [...flavor.channels].map(([name, channel]) => [name, { ...channel, targets: localTargets(channel.targets) }]),
      ),
      tests: flavor.tests.filter((suite) => !leftOut.includes(suite)),
    });
  }
  const build = { ...project.build, cache: undefined };
  return { ...project, flavors, staging: local(project.staging), build };
}
