import { readdir } from 'node:fs/promises';
import path from 'node:path';
import pLimit from 'p-limit';
import { groupBy } from '../../base/collections.js';
import { readJson, unlessMissing } from '../../base/files/read.js';
import { imageName } from '../../base/names/image.js';
import { Problems } from '../../base/problems.js';
import { compareRecords, parseRecord, type BuildRecord } from './record.js';

const MAX_RECORD_BYTES = 5_000_000;

/** Also those in subfolders, where CI puts each job's artifact. None when the folder does not exist. */
export async function jsonFilesIn(folder: string): Promise<string[]> {
  const entries = (await unlessMissing(readdir(folder, { recursive: true }))) ?? [];
  return entries
    .filter((entry) => /^[^.].*\.json$/i.test(path.basename(entry)))
    .sort()
    .map((entry) => path.join(folder, entry));
}

/** Undefined when another run has just removed the file. */
export function readRecordJson(file: string): Promise<unknown> {
  return unlessMissing(readJson(file, { maxBytes: MAX_RECORD_BYTES }));
}

export async function readRecords(folder: string): Promise<BuildRecord[]> {
  const problems = new Problems();
  const records = await pLimit(32).map(await jsonFilesIn(folder), async (file) => {
    const value = await problems.settle(readRecordJson(file));
    return value === undefined ? undefined : problems.attempt(() => parseRecord(value, file));
  });
  problems.throwIfAny();
  return records.filter((record) => record !== undefined);
}

/** The record that counts for each image, by `imageName`. A real run never sees a mock one's. */
export function latestRecords(records: readonly BuildRecord[], mock: boolean): Map<string, BuildRecord> {
  const standing = new Map<string, BuildRecord>();
  const visible = records.filter((record) => mock || !record.mock);
  for (const [name, rivals] of groupBy(visible, imageName)) {
    const latest = rivals.reduce((best, record) => (compareRecords(record, best) > 0 ? record : best));
    standing.set(name, { ...latest, wanted: rivals.some(({ wanted }) => wanted) });
  }
  return standing;
}
