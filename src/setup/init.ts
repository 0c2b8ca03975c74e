import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { usageError } from '../base/errors.js';
import { unlessMissing } from '../base/files/read.js';
import { filesAt } from '../base/files/tree.js';
import { writeAtomically } from '../base/files/write.js';
import { packageRoot } from '../base/package.js';
import { suggest } from '../base/suggest.js';

/** Each template's folder within the package. */
const TEMPLATES = new Map([
  ['hello', 'examples/hello'],
  ['variants', 'examples/variants'],
  ['jax', '.'],
]);
const PARTS = ['imgbuild.yaml', 'manifest.yaml', 'flavors', 'dockerfiles', 'patches', 'tests'];

export interface InitOptions {
  /** The folder to fill. It is created if need be. */
  readonly cwd?: string;
  readonly template?: string;
}

/** Copies a template. It replaces nothing, and finishes a copy that was cut short. */
export async function initProject({ cwd = '.', template = 'hello' }: InitOptions = {}): Promise<{
  folder: string;
  files: string[];
}> {
  const relative = TEMPLATES.get(template.toLowerCase());
  if (relative === undefined) {
    throw usageError('invalid-option', `unknown template "${template}"`, { hint: suggest(template, TEMPLATES.keys()) });
  }
  const [source, folder] = [path.join(packageRoot(), relative), path.resolve(cwd)];
  const files = (await Promise.all(PARTS.map((part) => filesAt(path.join(source, part)))))
    .flat()
    .map((file) => path.relative(source, file));
  const taken: string[] = [];
  for (const file of [...files, 'imgbuild.yml']) {
    const present = await unlessMissing(readFile(path.join(folder, file)));
    if (present && (file.startsWith('imgbuild.') || !present.equals(await readFile(path.join(source, file)))))
      taken.push(file);
  }
  if (taken.length > 0) {
    throw usageError('already-exists', `${folder} already has ${taken.slice(0, 5).join(', ')}`, {
      hint: 'Run "imgbuild init" in another folder.',
    });
  }
  // imgbuild.yaml goes last, since it is what makes the folder a project.
  for (const file of files.toReversed()) {
    const original = path.join(source, file);
    await writeAtomically(
      path.join(folder, file),
      await readFile(original),
      (await stat(original)).mode & 0o100 ? 0o777 : 0o666,
    );
  }
  return { folder, files };
}
