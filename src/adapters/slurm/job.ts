import { randomBytes } from 'node:crypto';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { failure } from '../../base/errors.js';
import {
  exportAll,
  jobFiles,
  LOG_FILE,
  sbatchArguments,
  VARIABLES_FILE,
  type JobFile,
  type JobSpec,
} from './batch-script.js';
import { quote, type Cluster } from './cluster.js';
import { enterFolder } from './job-folder.js';
import { findFailedTask, parseSacct, parseScontrol, type JobReport } from './job-state.js';

const LOG_CHUNK_BYTES = 4_000_000;
/** By name, since Slurm uses a job's id again. */
const CANCEL = '[ ! -s name ] || scancel --user="$(id -u)" --name="$(cat name)"';

export interface JobNews {
  readonly report: JobReport;
  /** What the log has gained. */
  readonly log: Buffer;
  readonly hasMoreLog: boolean;
}

/** The job of one claimed folder. All that a later command needs to adopt it is in that folder. */
export class Job {
  readonly #cluster: Cluster;
  readonly #folder: string;
  #logOffset = 0;

  constructor(cluster: Cluster, folder: string) {
    this.#cluster = cluster;
    this.#folder = folder;
  }

  /**
   * The id of the job that a killed command submitted. One with other variables does not count: it tests something
   * else, and its secrets could not be masked. Nor does one that was submitted more than `maxAge` seconds ago.
   */
  async findSubmitted({ env }: JobSpec, maxAge: number | undefined, signal: AbortSignal): Promise<string | undefined> {
    const script = `[ -s name ] && [ "$(cat ${VARIABLES_FILE})" = ${quote(exportAll(env))} ] || exit 0
${maxAge === undefined ? '' : `[ -z "$(find name -mmin +${Math.ceil(maxAge / 60)})" ] || exit 0`}
[ -s id ] || squeue --noheader --states=all --name="$(cat name)" --format=%i >id
cat id`;
    return parseId(await this.#run('look for an earlier job', script, signal));
  }

  /** Gives the job's id. */
  async submit(spec: JobSpec, label: string, more: ReadonlyMap<string, JobFile>, signal: AbortSignal): Promise<string> {
    const name = `imgbuild-${label}-${randomBytes(4).toString('hex')}`;
    // printf is part of the shell, so its arguments are on no command line.
    const writes = [...more, ...jobFiles(spec)].map(([file, { content, isProgram }]) => {
      const isText = typeof content === 'string';
      const write = isText
        ? `printf %s ${quote(content)}`
        : `printf %s ${quote(content.toString('base64'))} | base64 -d`;
      const mode = isProgram ? `\nchmod u+x ${quote(file)}` : '';
      return `mkdir -p ${quote(path.posix.dirname(file))}\n${write} >${quote(file)}${mode}`;
    });
    // Without Slurm's programs the folder could not be cleared again, so no secret is written.
    const script = `command -v sbatch >/dev/null || { echo 'sbatch was not found' >&2; exit 127; }
${CANCEL}
rm -rf name id exit-code image.sif login mounts task ${LOG_FILE}
(
umask 077
mkdir -p task/results task/tasks
${writes.join('\n')}
)
echo ${quote(name)} >name
sbatch ${sbatchArguments(spec, name).map(quote).join(' ')} >id
cat id`;
    const id = parseId(await this.#run('submit the job', script, signal));
    if (id === undefined) throw failure('slurm-failed', 'sbatch gave no job id', { hint: 'Check "slurm.args".' });
    return id;
  }

  /** The state is read first, so that the log and the tasks' records of a job that has ended are complete. */
  async poll(id: string, signal: AbortSignal): Promise<JobNews> {
    // The controller forgets a job minutes after its end. sacct needs slurmdbd, and sacct -c a completion log.
    const script = `name=$(cat name)
live=$(scontrol -o show job ${id} 2>&1) || case $live in *'Invalid job id'*) ;; *) echo "$live" >&2; exit 1 ;; esac
case $live in
*"JobName=$name "*) printf 'live %s\\n' "$live" | head -n 1 ;;
*) for source in -X -c; do
  sacct $source -n -P -j ${id} -o JobName,State,ExitCode,Elapsed 2>/dev/null | sed -n "s/^$name|/past /p"
done ;;
esac
echo "script $(cat exit-code 2>/dev/null)"
for file in task/tasks/*; do
  [ -f "$file" ] || continue
  read -r code <"$file" || :
  echo "task \${file##*/} $code"
done
echo log
tail -c +${this.#logOffset + 1} ${LOG_FILE} 2>/dev/null | head -c ${LOG_CHUNK_BYTES} | base64`;
    const [head = '', encoded = ''] = (await this.#run(`read the state of job ${id}`, script, signal)).split('\nlog\n');
    const log = Buffer.from(encoded, 'base64');
    this.#logOffset += log.length;
    return { report: parseReport(head), log, hasMoreLog: log.length === LOG_CHUNK_BYTES };
  }

  /** A tar archive, kept in `file`. */
  openResults(file: string, signal: AbortSignal): Promise<Readable> {
    // A second name of a file would be stored as a link, which is not unpacked.
    const script = `${enterFolder(this.#folder)}
cd task
[ ! -L results ] || { echo 'the results folder has become a link' >&2; exit 1; }
if tar --hard-dereference --version >/dev/null 2>&1; then set -- --hard-dereference; fi
tar "$@" -cf - results`;
    return this.#cluster.download('fetch the results', script, file, signal);
  }

  /** Cancels the job if it is still there, and removes its folder. */
  async remove(signal: AbortSignal): Promise<void> {
    const folder = quote(this.#folder);
    // Tasks that are being ended may still write, and a test may leave read-only folders.
    const script = `${CANCEL}
rm -rf name login ${VARIABLES_FILE}
cd /
rm -rf ${folder} 2>/dev/null || { sleep 2; chmod -R u+rwX ${folder}; rm -rf ${folder}; }`;
    await this.#run('cancel the job and remove its folder', script, signal);
  }

  #run(purpose: string, script: string, signal: AbortSignal): Promise<string> {
    return this.#cluster.run(purpose, `${enterFolder(this.#folder)}\n${script}`, signal);
  }
}

/** A site's wrapper around sbatch may print more. */
function parseId(output: string): string | undefined {
  return /^(\d+)(;.*)?$/m.exec(output)?.[1];
}

function parseReport(text: string): JobReport {
  const line = (kind: string): string => new RegExp(`^${kind} (.*)`, 'm').exec(text)?.[1] ?? '';
  const tasks = [...text.matchAll(/^task (\d+) (\d*)$/gm)].map(([, rank, code]) => ({
    rank: Number(rank),
    exitCode: Number(code),
  }));
  return {
    slurm: parseScontrol(line('live')) ?? parseSacct(line('past')),
    scriptExitCode: line('script') === '' ? undefined : Number(line('script')),
    startedTasks: tasks.length,
    failedTask: findFailedTask(tasks),
  };
}
