import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { unlessMissing } from '../../base/files/read.js';
import type { FingerprintedBuild } from '../fingerprint-build.js';

/** Writes the Dockerfile as it was parsed, and gives its path. It keeps its name, which BuildKit's errors show. */
export async function writeDockerfile(
  folder: string,
  { job, builderDockerfile }: FingerprintedBuild,
  ignoreText: string,
): Promise<string> {
  const { dockerfile, dockerfilePath } = job.recipe;
  const file = path.join(folder, path.basename(dockerfilePath));
  await mkdir(folder, { recursive: true });
  await writeFile(file, builderDockerfile ?? dockerfile.bytes ?? dockerfile.text);
  // Never empty, because frontends differ in what an empty one means.
  await writeFile(`${file}.dockerignore`, `${ignoreText}\n`);
  // Newer versions of buildx look for a source policy beside the Dockerfile.
  await unlessMissing(copyFile(`${dockerfilePath}.rego`, `${file}.rego`));
  return file;
}
