import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Digest } from '../names/digest.js';
import { statIfExists } from './read.js';

/** The plain files at or under a path, sorted. Links to files count; links to folders are not followed. */
export async function filesAt(place: string, skip: (name: string) => boolean = () => false): Promise<string[]> {
  const stats = await statIfExists(place);
  if (!stats?.isDirectory()) return stats?.isFile() ? [place] : [];
  const files: string[][] = [];
  for (const entry of await readdir(place, { withFileTypes: true })) {
    const child = path.join(place, entry.name);
    if (skip(entry.name) || (entry.isSymbolicLink() && !(await statIfExists(child))?.isFile())) continue;
    files.push(entry.isFile() ? [child] : await filesAt(child, skip));
  }
  return files.flat().sort();
}

export async function hashFile(file: string): Promise<Digest> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return `sha256:${hash.digest('hex')}`;
}

/** The path from a folder to a file, with forward slashes. */
export function relativeName(folder: string, file: string): string {
  return path.relative(folder, file).replaceAll(path.sep, '/');
}

/** Undefined when the name would lead out of the folder. */
export function pathInside(folder: string, name: string): string | undefined {
  const file = path.resolve(folder, name);
  return file.startsWith(path.join(path.resolve(folder), path.sep)) ? file : undefined;
}
