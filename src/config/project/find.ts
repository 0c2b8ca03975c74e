import path from 'node:path';
import { usageError } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';

export const PROJECT_FILES = ['imgbuild.yaml', 'imgbuild.yml'];

/** The project file in this folder or the nearest one above it. */
export async function findProjectFile(start: string): Promise<string | undefined> {
  if (!(await statIfExists(start))?.isDirectory()) {
    throw usageError('missing-folder', `the folder ${start} does not exist`, {
      hint: 'Check the folder that you gave to -C.',
    });
  }
  for (let folder = start; ; folder = path.dirname(folder)) {
    const found = [];
    for (const name of PROJECT_FILES)
      if (await statIfExists(path.join(folder, name))) found.push(path.join(folder, name));
    if (found.length > 1) {
      throw usageError('invalid-file', `${folder} has both ${PROJECT_FILES.join(' and ')}`, { hint: 'Remove one.' });
    }
    if (found.length > 0 || folder === path.dirname(folder)) return found[0];
  }
}
