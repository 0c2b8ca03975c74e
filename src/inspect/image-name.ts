import { usageError } from '../base/errors.js';
import { isDigest } from '../base/names/digest.js';
import { isTag, parseReference, type Reference } from '../base/names/reference.js';
import { runTime } from '../base/time.js';
import { Releases } from '../catalog/releases/releases.js';
import { findFlavor } from '../config/project/graph.js';
import { findProjectFile, loadProject } from '../config/project/load.js';
import type { Flavor, Project } from '../config/project/project.js';
import type { Access } from '../run/access.js';

/** Inside a project, a bare tag or digest is one of its own. With only a flavor, that flavor's moving tag is meant. */
export async function imageNamed(access: Access, given: string | undefined, flavorName?: string): Promise<Reference> {
  const text = given?.trim();
  const isBare = text === undefined || isTag(text) || isDigest(text);
  const file = isBare ? await findProjectFile(access.cwd) : undefined;
  const project = file === undefined ? undefined : await loadProject(file, access.context.env);
  const flavor =
    project && (flavorName === undefined ? text && likeliestFlavor(project, text) : findFlavor(project, flavorName));
  if (project && flavor) {
    const releases = new Releases({ ...access, ...runTime(project.timezone), project }).open(flavor);
    return releases.reference(text ?? (await releases.current()) ?? 'latest');
  }
  if (text !== undefined) return parseReference(text, access.cwd);
  throw usageError('invalid-option', 'no image is named', {
    hint: 'Give a full image reference. Inside a project, you can also give a tag or --flavor.',
  });
}

/** The one that the tag starts with, else the one that gets `latest`. */
function likeliestFlavor({ flavors }: Project, tag: string): Flavor | undefined {
  const fit = ({ name }: Flavor): number => (`${tag}-`.startsWith(`${name}-`) ? name.length : 0);
  return [...flavors.values()].sort((left, right) => fit(right) - fit(left) || right.priority - left.priority)[0];
}
