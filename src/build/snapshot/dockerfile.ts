import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { unlessMissing } from '../../base/files/read.js';
import type { FingerprintedBuild } from '../fingerprint-build.js';

/** Writes the Dockerfile as it was parsed, and gives its path. It keeps its name, which BuildKit's errors show. */
export async function writeDockerfile(folder: string, { job, builderDockerfile }: FingerprintedBuild): Promise<string> {
  const { dockerfile, dockerfilePath } = job.recipe;
  const file = path.join(folder, path.basename(dockerfilePath));
  await mkdir(folder, { recursive: true });
  await writeFile(file, builderDockerfile ?? dockerfile.bytes ?? dockerfile.text);
  for (const ending of ['.dockerignore', '.rego'])
    await unlessMissing(copyFile(dockerfilePath + ending, file + ending));
  return file;
}
