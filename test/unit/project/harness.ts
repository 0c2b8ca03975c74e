import { describeProblem, ImgbuildError } from '../../../src/base/errors.js';
import type { Environment } from '../../../src/base/events.js';
import { loadProject } from '../../../src/config/project/load.js';
import type { Project } from '../../../src/config/project/project.js';
import { Folder, type Files } from '../../support/project.js';

export const ONE_STAGE = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n';
export const TWO_STAGES = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE} AS mealkit\nFROM mealkit AS final\n';

/** A sound project of `base` and its child `jax`, with these files laid over it. */
export function smallProject(files: Files = {}): Folder {
  return new Folder({
    'imgbuild.yaml': '',
    'flavors/base.yaml': 'image: scratch\n',
    'flavors/jax.yaml': 'parent: base\n',
    'dockerfiles/base.Dockerfile': ONE_STAGE,
    'dockerfiles/jax.Dockerfile': TWO_STAGES,
    ...files,
  });
}

export async function load(files: Files, env: Environment = {}): Promise<Project> {
  using folder = smallProject(files);
  return await loadProject(folder.file('imgbuild.yaml'), env);
}

/** Each mistake as users see it: `file:line: cause. Remedy.` */
export async function mistakes(files: Files, env: Environment = {}): Promise<string[]> {
  try {
    await load(files, env);
    return [];
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.kind !== 'usage') throw error;
    return error.problems.map(describeProblem);
  }
}
