import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { TASK_RESULTS, type JobFile, type JobSpec } from '../../adapters/slurm/batch-script.js';
import { usageError } from '../../base/errors.js';
import { filesAt, relativeName } from '../../base/files/tree.js';
import type { RegistryRepository } from '../../base/names/reference.js';
import { formatBytes } from '../../base/text.js';
import { isLitter } from '../../catalog/verdicts/definition.js';
import { projectPath } from '../../config/project/recipes.js';
import type { SlurmSettings } from '../../config/project/slurm-keys.js';
import { isProjectPath, type Suite } from '../../config/project/suite.js';
import { findCredential } from '../../oci/credentials.js';
import type { Login } from '../../oci/store.js';
import type { Run } from '../../run/run.js';
import { buildVariables, type TestRun } from './executor.js';

const MOST_SENT = { files: 2000, bytes: 20e6 };

/** The job that runs one cell. */
export async function describeJob(run: Run, testRun: TestRun, settings: SlurmSettings): Promise<JobSpec> {
  const { suite, image } = testRun;
  const { repository } = image.store;
  if (repository.kind !== 'registry') {
    throw usageError('staging-on-disk', 'the image is in the on-disk store, from which the nodes cannot pull it', {
      hint: 'Set "staging" to a registry that the cluster can reach, and build again.',
    });
  }
  const { Entrypoint: entrypoint, WorkingDir: imageFolder = '' } = image.config.config ?? {};
  return {
    ...settings,
    repository,
    timeout: suite.timeout,
    digest: image.manifest.descriptor.digest,
    isPlainHttp: await run.registries.isPlainHttp(repository.host),
    login: settings.sendLogin ? await findLogin(run, repository) : undefined,
    command: [...((suite.entrypoint ? entrypoint : undefined) ?? []), ...suite.command],
    workdir: suite.workdir ?? (imageFolder || '/'),
    env: buildVariables(testRun, TASK_RESULTS, run.context.env),
    mounts: (suite.mounts ?? []).map(({ source, target, readOnly = true }, index) => ({
      source: isProjectPath(source) ? nameCopy(index) : source,
      target,
      readOnly,
    })),
  };
}

/** The project's files that the suite mounts, by their names in the job's folder. */
export async function readMountedFiles(suite: Suite, root: string): Promise<Map<string, JobFile>> {
  const files = new Map<string, JobFile>();
  let bytes = 0;
  for (const [index, { source }] of (suite.mounts ?? []).entries()) {
    if (!isProjectPath(source)) continue;
    const place = projectPath(root, source);
    const found = await filesAt(place, isLitter);
    // The folder must be there to be mounted.
    if (found.length === 0) files.set(`${nameCopy(index)}/.empty`, { content: '' });
    for (const file of found) {
      const { size, mode } = await stat(file);
      if ((bytes += size) > MOST_SENT.bytes || files.size >= MOST_SENT.files) {
        const limit = `${MOST_SENT.files} files or ${formatBytes(MOST_SENT.bytes)}`;
        throw usageError('invalid-file', `the suite ${suite.name} mounts more than ${limit} of the project`, {
          hint: 'Put large data on the cluster, and mount it by its absolute path there.',
          location: suite.location,
        });
      }
      const name = path.posix.join(nameCopy(index), relativeName(place, file));
      files.set(name, { content: await readFile(file), isProgram: (mode & 0o100) !== 0 });
    }
  }
  return files;
}

function nameCopy(index: number): string {
  return `mounts/${index}`;
}

/** Neither runtime takes a token in the place of a password. */
async function findLogin({ registries, context }: Run, repository: RegistryRepository): Promise<Login | undefined> {
  const { username, password } =
    (await registries.ecr.login(repository.host)) ?? (await findCredential(repository, context)) ?? {};
  return username && password ? { username, password } : undefined;
}
