import { readdir } from 'node:fs/promises';
import path from 'node:path';
import pLimit from 'p-limit';
import { readJson, statIfExists, unlessMissing } from '../../base/files/read.js';
import { Problems } from '../../base/problems.js';
import { isObject } from '../../oci/parse-manifest.js';
import { MAX_LOCK_BYTES } from '../lock.js';
import { parseRecord, type BuildRecord } from './record.js';

const MAX_RECORD_BYTES = 5_000_000;
const FILES_AT_ONCE = 32;

/** What the JSON files in a records folder hold. */
export interface RecordFiles {
  /** By the file's path. */
  readonly records: ReadonlyMap<string, BuildRecord>;
  /** JAX-Toolbox's `DOCKER_TAGS` lists, by the file's path. */
  readonly lists: ReadonlyMap<string, readonly unknown[]>;
}

/** Also those in subfolders, where CI puts each job's artifact. None when the folder does not exist. */
export async function listJsonFiles(folder: string): Promise<string[]> {
  const entries = (await unlessMissing(readdir(folder, { recursive: true }))) ?? [];
  return entries
    .filter((entry) => /^[^.].*\.json$/i.test(path.basename(entry)))
    .sort()
    .map((entry) => path.join(folder, entry));
}

/** A file that cannot be read is added to `problems`. A lock, which CI may keep beside the records, is passed over. */
export async function readRecordFiles(files: readonly string[], problems: Problems): Promise<RecordFiles> {
  const values = await pLimit(FILES_AT_ONCE).map(files, (file) => problems.settle(readUnlessLock(file)));
  const [records, lists] = [new Map<string, BuildRecord>(), new Map<string, unknown[]>()];
  for (const [index, file] of files.entries()) {
    const value = values[index];
    if (Array.isArray(value)) lists.set(file, value);
    else if (value !== undefined) problems.attempt(() => records.set(file, parseRecord(value, file)));
  }
  return { records, lists };
}

/** Every record in the folder, of whatever run. */
export async function readRecords(folder: string): Promise<BuildRecord[]> {
  const problems = new Problems();
  const { records } = await readRecordFiles(await listJsonFiles(folder), problems);
  problems.throwIfAny();
  return [...records.values()];
}

/** Also undefined when another run has just removed the file. */
async function readUnlessLock(file: string): Promise<unknown> {
  const read = (maxBytes: number): Promise<unknown> => unlessMissing(readJson(file, { maxBytes }));
  const isLock = (value: unknown): boolean => isObject(value) && 'baseImages' in value;
  // A lock holds its patches, so it can be far larger than a record.
  const isLarge = ((await statIfExists(file))?.size ?? 0) > MAX_RECORD_BYTES;
  if (isLarge && isLock(await read(MAX_LOCK_BYTES).catch(() => undefined))) return undefined;
  const value = await read(MAX_RECORD_BYTES);
  return isLock(value) ? undefined : value;
}
