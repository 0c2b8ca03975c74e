import { stat } from 'node:fs/promises';
import path from 'node:path';
import picomatch from 'picomatch';
import { glob } from 'tinyglobby';
import { statIfExists } from '../base/files/read.js';
import { filesAt, relativeName } from '../base/files/tree.js';
import type { Redact } from '../base/redact.js';
import { distinctName, formatBytes } from '../base/text.js';
import type { Suite } from '../config/project/suite.js';
import { maskFile } from './redaction.js';

const MOST_KEPT = { files: 500, bytes: 1e9 };

/** From each file's name among the results to its path. */
export type NamedFiles = Map<string, string>;

export async function filesIn(folder: string): Promise<NamedFiles> {
  return new Map((await filesAt(folder)).map((file) => [relativeName(folder, file), file]));
}

/** What the globs match, folders whole, named from the folder that holds them all. */
export async function filesMatching(globs: readonly string[], cwd: string): Promise<NamedFiles> {
  const files = new Set<string>();
  for (const pattern of globs) {
    const literal = path.resolve(cwd, pattern);
    const matches = (await statIfExists(literal))
      ? [literal]
      : await glob(pattern, { cwd, absolute: true, onlyFiles: false, expandDirectories: false });
    for (const match of matches.sort()) for (const file of await filesAt(path.resolve(match))) files.add(file);
  }
  let common = path.dirname([...files][0] ?? cwd);
  for (const file of files)
    while (path.relative(common, file).startsWith(`..${path.sep}`)) common = path.dirname(common);
  return new Map([...files].map((file) => [relativeName(common, file), file]));
}

/** The results to store with the verdict, under `results/`, with secrets masked in copies made in `scratch`. */
export async function keptFiles(
  { keep }: Suite,
  files: NamedFiles,
  { redact, scratch, warn }: { redact: Redact; scratch: string; warn: (message: string) => void },
): Promise<NamedFiles> {
  const isWanted = keep
    ? picomatch(
        keep.flatMap((pattern) => [pattern, `**/${pattern}`, `${pattern}/**`]),
        { dot: true },
      )
    : () => true;
  const kept: NamedFiles = new Map();
  let [room, dropped] = [MOST_KEPT.bytes, 0];
  for (const [name, file] of files) {
    if (!isWanted(name)) continue;
    const { size } = await stat(file);
    if (size > room || kept.size >= MOST_KEPT.files) {
      dropped++;
      continue;
    }
    room -= size;
    kept.set(
      distinctName(`results/${redact(name)}`, kept),
      await maskFile(file, path.join(scratch, String(kept.size)), redact),
    );
  }
  if (dropped > 0)
    warn(
      `${dropped} result files are not kept, past the limit of ${MOST_KEPT.files} files or ${formatBytes(MOST_KEPT.bytes)}: narrow "keep"`,
    );
  return kept;
}
