import { ImgbuildError, usageError } from '../base/errors.js';
import { isDigest } from '../base/names/digest.js';
import { formatReference, isTag, parseReference, tagOrDigest, type Reference } from '../base/names/reference.js';
import { runTime } from '../base/time.js';
import type { Releases } from '../catalog/releases/releases.js';
import { Staging } from '../catalog/staging.js';
import { findFlavor, releasesAsMock } from '../config/project/graph.js';
import { findProjectFile } from '../config/project/find.js';
import type { Flavor, Project } from '../config/project/project.js';
import { routeRepository, type Access } from './access.js';

/** Inside a project, a bare tag or digest is one of its own. With only a flavor, that flavor's moving tag is meant. */
export async function imageNamed(access: Access, given: string | undefined, flavorName?: string): Promise<Reference> {
  const text = given?.trim();
  const project = text === undefined || isBare(text) ? await findProject(access) : undefined;
  const flavor =
    project && (flavorName === undefined ? text && rankFlavors(project, text)[0] : findFlavor(project, flavorName));
  if (project && flavor) {
    const releases = (await openReleases(access, project)).open(flavor);
    return releases.reference(text ?? (await releases.current()) ?? 'latest');
  }
  if (text !== undefined) return parseReference(text, access.cwd);
  throw usageError('invalid-option', 'no image is named', {
    hint: 'Give a full image reference. Inside a project, you can also give a tag or --flavor.',
  });
}

/** For an image that may be anyone's: a bare name is the project's only if a final repository holds it. */
export async function sourceNamed(access: Access, given: string): Promise<Reference> {
  const text = given.trim();
  const project = isBare(text) ? await findProject(access) : undefined;
  return (project && (await findHeld(access, project, text))) ?? parseReference(text, access.cwd);
}

/** A mock run looks in the real repositories too, so that it rehearses with the image that a real run would take. */
async function findHeld(access: Access, project: Project, text: string): Promise<Reference | undefined> {
  const asked = new Set<string>();
  for (const mock of access.mock ? [true, false] : [false]) {
    const family = await openReleases({ ...access, mock }, project);
    for (const flavor of rankFlavors(project, text)) {
      const releases = family.open(flavor);
      const reference = await releases.reference(text);
      const name = formatReference(reference);
      if (asked.has(name)) continue;
      asked.add(name);
      const found = await releases.store.resolve(tagOrDigest(reference)).catch((error: unknown) => {
        if (!(error instanceof ImgbuildError) || error.code === 'interrupted') throw error;
        // Some registries say this of a repository that was never made, as a mock one often is.
        if (releasesAsMock(flavor, mock) && error.code === 'unauthorized') return undefined;
        throw new ImgbuildError(error.kind, error.code, `cannot tell if "${text}" is the project's: ${error.message}`, {
          hint: `${error.hint ?? ''} For another image, give its full reference.`.trim(),
          cause: error,
        });
      });
      if (found) return reference;
    }
  }
  return undefined;
}

function isBare(text: string): boolean {
  return isTag(text) || isDigest(text);
}

export async function findProject({ cwd, context }: Access): Promise<Project | undefined> {
  const file = await findProjectFile(cwd);
  return file === undefined ? undefined : (await import('../config/project/load.js')).loadProject(file, context.env);
}

/** Reads only the project's own file, so a mistake in a flavor does not stop a command that needs no flavors. */
export async function findProjectStaging(access: Access): Promise<Pick<Access, 'staging' | 'stagingError'>> {
  const file = await findProjectFile(access.cwd);
  if (file === undefined) return {};
  const { readProjectFile, resolveStaging } = await import('../config/project/load.js');
  const project = await readProjectFile(file);
  try {
    const staging = resolveStaging(project, { env: access.context.env, home: project.root });
    return { staging: openStaging(access, { staging }) };
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.code !== 'unset-variable') throw error;
    return { stagingError: error };
  }
}

export function openStaging(access: Access, { staging }: Pick<Project, 'staging'>): Staging {
  return new Staging(access.registries, staging, routeRepository(access, staging));
}

async function openReleases(access: Access, project: Project): Promise<Releases> {
  const { Releases } = await import('../catalog/releases/releases.js');
  return new Releases({ ...access, ...runTime(project.timezone), project, staging: openStaging(access, project) });
}

/** First the one that the tag starts with, then the one that gets `latest`. */
function rankFlavors({ flavors }: Project, tag: string): Flavor[] {
  const fit = ({ name }: Flavor): number => (`${tag}-`.startsWith(`${name}-`) ? name.length : 0);
  return [...flavors.values()].sort((left, right) => fit(right) - fit(left) || right.priority - left.priority);
}
