import path from 'node:path';
import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { TASK_RESULTS } from '../../adapters/slurm/batch-script.js';
import { Cluster } from '../../adapters/slurm/cluster.js';
import { followJob, persist } from '../../adapters/slurm/follow.js';
import { claimFolder, releaseFolder } from '../../adapters/slurm/job-folder.js';
import type { JobLimits } from '../../adapters/slurm/job-state.js';
import { Job } from '../../adapters/slurm/job.js';
import { hashJson } from '../../base/canonical-json.js';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { pathInside } from '../../base/files/tree.js';
import { unpackResults } from '../../base/files/unpack.js';
import { readLines } from '../../base/lines.js';
import { digestHex } from '../../base/names/digest.js';
import { resolveSlurm, type SlurmSettings } from '../../config/project/slurm-keys.js';
import { statePath } from '../../config/project/state-folder.js';
import type { Run } from '../../run/run.js';
import type { Ending } from '../judge.js';
import { refuseLostReports } from '../results/links.js';
import { formatImageRef, type Executor, type Output, type TestRun } from './executor.js';
import { describeJob, readMountedFiles } from './slurm-job.js';

/** For steps that Ctrl-C must not cut short, since a job would be left behind. */
const UNINTERRUPTED = new AbortController().signal;

/** Runs a suite's command in the image on a Slurm cluster, as one job for each cell. */
export class SlurmExecutor implements Executor {
  /** The cluster's own queue decides how many run. */
  readonly defaultJobs = 256;
  readonly #run: Run;
  readonly #clusters = new Map<string | undefined, Cluster>();

  constructor(run: Run) {
    this.#run = run;
  }

  async execute(testRun: TestRun, output: Output): Promise<Ending> {
    const { project, context } = this.#run;
    const { flavor, suite, cell, name: task } = testRun;
    const settings = resolveSlurm(suite, cell.matrix, context.env);
    const spec = await describeJob(this.#run, testRun, settings);
    const files = await readMountedFiles(suite, project.root);
    const cluster = this.#clusters.get(settings.ssh) ?? new Cluster(settings.ssh, context.env);
    this.#clusters.set(settings.ssh, cluster);
    const folder = await claimFolder(cluster, await this.#nameFolder(testRun, settings), context.signal);
    const job = new Job(cluster, folder);
    const announce = (message: string): void => {
      context.emit({ type: 'task-step', task, message: output.redact(message) });
      output.onLine(`--- ${message}`);
    };
    try {
      const adopted = await job.findSubmitted(spec, suite.maxAge, context.signal);
      const id = adopted ?? (await job.submit(spec, `${flavor.name}-${suite.name}`, files, UNINTERRUPTED));
      announce(`${adopted ? 'adopted' : 'submitted'} job ${id}`);
      const ending = await this.#follow(job, id, announce, { ...settings, timeout: suite.timeout }, output);
      if (!ending.isCutShort) await this.#fetchResults(job, output.results);
      return { fault: ending.fault };
    } finally {
      await persist(() => job.remove(UNINTERRUPTED), 3, UNINTERRUPTED).catch((error: unknown) => {
        const left = `${folder} may still hold secrets: remove it, unless a rerun is to adopt its job`;
        context.emit({
          type: 'warning',
          message: output.redact(`${task}: ${describeError(error).replace(/\.$/, '')}. ${left}.`),
        });
      });
      releaseFolder(folder);
    }
  }

  /** The same for every command that may adopt the job. A pass must not clear a failure that came after its start. */
  async #nameFolder({ name, suite, image, supersedes }: TestRun, settings: SlurmSettings): Promise<string> {
    const definition = await this.#run.suiteDefinitions.hash(suite);
    const { partition, args, runtime } = settings;
    const identity = [name, formatImageRef(image), definition, [...supersedes].sort(), partition, args, runtime];
    return path.posix.join(settings.dir, `imgbuild-${digestHex(hashJson(identity)).slice(0, 16)}`);
  }

  async #follow(
    job: Job,
    id: string,
    announce: (message: string) => void,
    limits: JobLimits,
    { onLine, redact }: Output,
  ): Promise<Ending & { isCutShort: boolean }> {
    const { signal } = this.#run.context;
    const log = new PassThrough();
    readLines(log, onLine, redact);
    try {
      const { outcome, isCutShort } = await followJob(job, id, limits, signal, {
        onLog: (bytes) => log.write(bytes),
        onState: (message) => announce(`job ${id} ${message}`),
      });
      if (outcome.kind === 'lost') throw failure('slurm-job-lost', `job ${id} ${outcome.message}`);
      return { fault: outcome.kind === 'passed' ? undefined : outcome.message, isCutShort };
    } finally {
      await finished(log.end());
    }
  }

  async #fetchResults(job: Job, folder: string): Promise<void> {
    const { project, context } = this.#run;
    const fetch = async (scratch: string): Promise<void> => {
      const file = path.join(scratch, 'results.tar');
      const archive = await persist(() => job.openResults(file, context.signal), 3, context.signal);
      const fileFor = (entry: string): string | undefined => pathInside(folder, entry.replace(/^[^/]*\//, ''));
      const links = new Map<string, string>();
      const entries = await unpackResults(archive, 'the results folder', fileFor, (entry, target) =>
        links.set(path.posix.join(TASK_RESULTS, entry.replace(/^[^/]*\//, '')), target),
      );
      if (entries === 0) throw new Error('nothing arrived');
      await refuseLostReports(links, [TASK_RESULTS], folder);
    };
    try {
      await inTemporaryFolder(fetch, statePath(project, 'tmp'));
    } catch (cause) {
      context.signal.throwIfAborted();
      if (cause instanceof ImgbuildError) throw cause;
      throw failure('slurm-failed', `cannot fetch the results: ${describeError(cause)}`, { cause });
    }
  }
}
