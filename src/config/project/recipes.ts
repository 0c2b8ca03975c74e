import { homedir } from 'node:os';
import path from 'node:path';
import { usageError, type Location } from '../../base/errors.js';
import { listFolder } from '../../base/files/read.js';
import type { Stage } from '../../base/names/image.js';
import type { Arch } from '../../base/names/platform.js';
import type { Once } from '../../base/once.js';
import { closest, suggest } from '../../base/suggest.js';
import { findStage, readDockerfile, type Dockerfile } from '../dockerfile/dockerfile.js';
import type { FlavorFile } from './flavor-files.js';
import type { Recipe } from './project.js';
import type { Setting } from './variables.js';

export const DEFAULT_BASE_ARG = 'BASE_IMAGE';

/** A path that may also start with `~/`. */
export function userPath(root: string, written: string): string {
  return written.startsWith('~/') ? path.join(homedir(), written.slice(2)) : projectPath(root, written);
}

/** A path as it is written in the project's files, which may come from Windows. */
export function projectPath(root: string, written: string): string {
  return path.resolve(root, written.replaceAll('\\', '/'));
}

export async function readRecipe(
  file: FlavorFile,
  arch: Arch,
  root: string,
  dockerfiles: Once<Dockerfile | undefined>,
): Promise<Recipe> {
  const { dockerfile: written = `dockerfiles/${file.group}.Dockerfile` } = file.keys;
  const location = file.locate('dockerfile', arch);
  const chosen = typeof written === 'string' ? written : written[arch];
  if (chosen === undefined) {
    const hint = `Add a Dockerfile for it, or remove ${arch} from the flavor's "arch".`;
    throw usageError('missing-dockerfile', `no Dockerfile is given for ${arch}`, { hint, location });
  }
  const dockerfilePath = projectPath(root, chosen);
  const name = path.relative(root, dockerfilePath);
  const dockerfile = await dockerfiles.run(name, () => readDockerfile(dockerfilePath, name));
  if (!dockerfile) {
    const near = closest(path.basename(name), await listFolder(path.dirname(dockerfilePath)));
    const hint = `Create it, or name another with "dockerfile"${near ? `, such as ${path.join(path.dirname(name), near)}` : ''}.`;
    throw usageError('missing-dockerfile', `the Dockerfile ${name} does not exist`, { hint, location });
  }
  const { target, artifacts = {} } = file.keys;
  if (target !== undefined) checkStage(dockerfile, target, file.locate('target'));
  for (const [artifact, stage] of Object.entries(artifacts))
    checkStage(dockerfile, stage, file.locate('artifacts', artifact));
  return {
    dockerfilePath,
    dockerfile,
    baseArg: file.keys.baseArg ?? DEFAULT_BASE_ARG,
    namesOwnBase: namesOwnBase(file.keys),
    target: target?.toLowerCase(),
    args: selectArgs(file, 'args', arch),
    volatileArgs: selectArgs(file, 'volatileArgs', arch),
  };
}

function namesOwnBase({ parent, image }: FlavorFile['keys']): boolean {
  return parent === undefined && image === undefined;
}

function checkStage(dockerfile: Dockerfile, stage: string, location: Location): void {
  if (findStage(dockerfile, stage)) return;
  const names = dockerfile.stages.flatMap(({ name }) => name ?? []);
  const hint = suggest(stage, names) ?? 'None of its stages has a name.';
  throw usageError('invalid-file', `${dockerfile.name} has no stage "${stage}"`, { hint, location });
}

function selectArgs({ keys, locate }: FlavorFile, kind: 'args' | 'volatileArgs', arch: Arch): Record<string, Setting> {
  const settings = Object.entries(keys[kind] ?? {}).flatMap(([name, value]) => {
    const location = locate(kind, name);
    if ((name === (keys.baseArg ?? DEFAULT_BASE_ARG) && !namesOwnBase(keys)) || name === 'BUILD_DATE') {
      const hint = name === 'BUILD_DATE' ? 'Use --date.' : 'Use "image" or "parent".';
      throw usageError('invalid-file', `imgbuild sets ${name} itself`, { hint, location });
    }
    if (kind === 'volatileArgs' && Object.hasOwn(keys.args ?? {}, name)) {
      throw usageError('invalid-file', `${name} is in both args and volatileArgs`, { hint: 'Keep one.', location });
    }
    const text = typeof value === 'string' ? value : value[arch];
    return text === undefined ? [] : [[name, { text, location }] as const];
  });
  return Object.fromEntries(settings);
}

export function findStages(file: FlavorFile, recipes: readonly Recipe[]): Stage[] {
  // A mealkit that is itself the final image is built only once.
  if (recipes.some(({ target }) => target === 'mealkit')) return ['final'];
  const having = recipes.find(({ dockerfile }) => findStage(dockerfile, 'mealkit'))?.dockerfile;
  const lacking = recipes.find(({ dockerfile }) => !findStage(dockerfile, 'mealkit'))?.dockerfile;
  if (!having || !lacking) return having ? ['mealkit', 'final'] : ['final'];
  throw usageError('invalid-file', `${having.name} has a mealkit stage, but ${lacking.name} has none`, {
    hint: 'Give every architecture the same stages.',
    location: file.locate('dockerfile'),
  });
}
