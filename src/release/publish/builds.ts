import path from 'node:path';
import { usageError } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';
import { Problems } from '../../base/problems.js';
import { listJsonFiles, readRecordFiles } from '../../run/records/read.js';
import type { BuildRecord } from '../../run/records/record.js';
import type { Run } from '../../run/run.js';
import { parseDockerTags, type ListedImage } from './docker-tags.js';

export interface Builds {
  readonly records: BuildRecord[];
  readonly listed: ListedImage[];
}

/** Reads records and `DOCKER_TAGS` lists from files and folders. Default: the project's own records. */
export async function readBuilds(run: Run, from: readonly string[]): Promise<Builds> {
  const files = from.length > 0 ? [] : await listJsonFiles(run.recordsFolder);
  for (const given of from) {
    const place = path.resolve(run.cwd, given);
    const stats = await statIfExists(place);
    if (!stats)
      throw usageError('missing-file', `${given} does not exist`, {
        hint: 'Name a folder of records, or a DOCKER_TAGS file.',
      });
    files.push(...(stats.isDirectory() ? await listJsonFiles(place) : [place]));
  }
  const problems = new Problems();
  const { records, lists } = await readRecordFiles(files, problems);
  const listed = [...lists].flatMap(([file, list]) => problems.attempt(() => parseDockerTags(list, file, run)) ?? []);
  problems.throwIfAny();
  return { records: [...records.values()], listed };
}
