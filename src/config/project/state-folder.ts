import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { statIfExists } from '../../base/files/read.js';
import { removeAbandoned } from '../../base/files/temporary.js';
import { writeAtomically } from '../../base/files/write.js';
import type { Project } from './project.js';

export function statePath({ home }: Pick<Project, 'home'>, ...parts: string[]): string {
  return path.join(home, '.imgbuild', ...parts);
}

/** Creates `.imgbuild`, which ignores itself in git, and the named folder inside it. Clears what killed commands left. */
export async function stateFolder(project: Project, ...parts: string[]): Promise<string> {
  const ignoreFile = statePath(project, '.gitignore');
  if (!(await statIfExists(ignoreFile))) await writeAtomically(ignoreFile, '*\n');
  await removeAbandoned(statePath(project, 'tmp'));
  await mkdir(statePath(project, ...parts), { recursive: true });
  return statePath(project, ...parts);
}
