import { existsSync } from 'node:fs';
import path from 'node:path';

/** The folder that imgbuild is installed in. This file sits at different depths in the source and in the bundle. */
export function packageRoot(): string {
  let folder = import.meta.dirname;
  while (!existsSync(path.join(folder, 'package.json')) && folder !== path.dirname(folder))
    folder = path.dirname(folder);
  return folder;
}
