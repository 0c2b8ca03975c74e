import path from 'node:path';
import pLimit from 'p-limit';
import { usageError } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';
import { Problems } from '../../base/problems.js';
import { isObject } from '../../oci/parse-manifest.js';
import { jsonFilesIn, readRecordJson } from '../../run/records/read.js';
import { parseRecord, type BuildRecord } from '../../run/records/record.js';
import type { Run } from '../../run/run.js';
import { parseDockerTags, type ListedImage } from './docker-tags.js';

export interface Builds {
  readonly records: BuildRecord[];
  readonly listed: ListedImage[];
}

/** Reads records and `DOCKER_TAGS` lists from files and folders. Default: the project's own records. */
export async function readBuilds(run: Run, from: readonly string[]): Promise<Builds> {
  const files = from.length > 0 ? [] : await jsonFilesIn(run.recordsFolder);
  for (const given of from) {
    const place = path.resolve(run.cwd, given);
    const stats = await statIfExists(place);
    if (!stats)
      throw usageError('missing-file', `${given} does not exist`, {
        hint: 'Name a folder of records, or a DOCKER_TAGS file.',
      });
    files.push(...(stats.isDirectory() ? await jsonFilesIn(place) : [place]));
  }
  const builds: Builds = { records: [], listed: [] };
  const problems = new Problems();
  const values = await pLimit(32).map(files, (file) => problems.settle(readRecordJson(file)));
  for (const [index, value] of values.entries()) {
    const file = files[index] ?? '';
    // CI may keep the lock beside the records.
    if (value === undefined || (isObject(value) && 'baseImages' in value)) continue;
    problems.attempt(() => {
      if (Array.isArray(value)) builds.listed.push(...parseDockerTags(value, file, run));
      else builds.records.push(parseRecord(value, file));
    });
  }
  problems.throwIfAny();
  return builds;
}
