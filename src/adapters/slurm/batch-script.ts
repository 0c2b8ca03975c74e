import type { Digest } from '../../base/names/digest.js';
import type { RegistryRepository } from '../../base/names/reference.js';
import type { Login } from '../../oci/store.js';
import { quote } from './cluster.js';

/** Where the tasks see the `task` folder of their job. The rest of the job's folder is hidden from them. */
const TASK_FOLDER = '/.imgbuild';
export const TASK_RESULTS = `${TASK_FOLDER}/results`;
export const LOG_FILE = 'output.log';
export const VARIABLES_FILE = 'task/variables';
/** Above the ports that Linux gives to outgoing connections. */
const PORTS = { first: 61440, count: 4096 };

export interface JobFile {
  readonly content: string | Buffer;
  readonly isProgram?: boolean;
}

export interface JobSpec {
  readonly nodes: number;
  readonly tasksPerNode: number;
  readonly gpusPerNode: number;
  readonly partition?: string;
  readonly args: readonly string[];
  /** In seconds. */
  readonly timeout?: number;
  readonly runtime: 'pyxis' | 'apptainer';
  readonly repository: RegistryRepository;
  readonly digest: Digest;
  readonly isPlainHttp: boolean;
  readonly login?: Login;
  readonly command: readonly string[];
  readonly workdir: string;
  readonly env: Readonly<Record<string, string>>;
  /** A source that is not absolute is in the job's folder. */
  readonly mounts: readonly { readonly source: string; readonly target: string; readonly readOnly: boolean }[];
}

/** sbatch takes the last of two options, so `args` can change the first group and not the last. */
export function sbatchArguments(spec: JobSpec, name: string): string[] {
  const { nodes, tasksPerNode, gpusPerNode, partition, timeout, args } = spec;
  return [
    `--nodes=${nodes}`,
    `--ntasks-per-node=${tasksPerNode}`,
    ...(gpusPerNode > 0 ? [`--gpus-per-node=${gpusPerNode}`] : []),
    ...(partition ? [`--partition=${partition}`] : []),
    // Slurm counts in minutes. This ends a job that nobody follows any more.
    ...(timeout ? [`--time=${Math.ceil(timeout / 60)}`] : []),
    ...args,
    // A second run would find the results of the first.
    '--no-requeue',
    '--parsable',
    `--job-name=${name}`,
    `--output=${LOG_FILE}`,
    'batch.sh',
  ];
}

/** By their names in the job's folder. Slurm keeps a copy of `batch.sh`, so secrets are in files of their own. */
export function jobFiles(spec: JobSpec): Map<string, JobFile> {
  const files = new Map<string, JobFile>([
    ['batch.sh', { content: batchScript(spec) }],
    ['task/run.sh', { content: taskScript(spec) }],
    [VARIABLES_FILE, { content: exportAll(spec.env) }],
  ]);
  const { login, runtime, repository } = spec;
  if (login && runtime === 'pyxis') files.set('login/.credentials', { content: netrc(repository, login) });
  if (login && runtime === 'apptainer') {
    const variables = { APPTAINER_DOCKER_USERNAME: login.username, APPTAINER_DOCKER_PASSWORD: login.password };
    files.set('login/variables', { content: exportAll(variables) });
  }
  return files;
}

export function exportAll(variables: Readonly<Record<string, string>>): string {
  return Object.entries(variables)
    .map(([name, value]) => `export ${name}=${quote(value)}`)
    .join('\n');
}

function batchScript(spec: JobSpec): string {
  const { prepare, launch } = spec.runtime === 'pyxis' ? withPyxis(spec) : withApptainer(spec);
  // A job that is cancelled may end after its folder has been given to the job that replaces it.
  return `#!/bin/sh
trap 'exit 143' TERM
trap '[ "$(cat name 2>/dev/null)" != "$SLURM_JOB_NAME" ] || rm -rf login image.sif' EXIT
node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
address=$(scontrol -o show node "$node" | sed -n 's/.* NodeAddr=\\([^ ]*\\).*/\\1/p')
case $address in *:*) address="[$address]" ;; esac
export IMGBUILD_COORDINATOR="\${address:-$node}:$((${PORTS.first} + SLURM_JOB_ID % ${PORTS.count}))"
[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
${prepare}
srun --export=ALL --kill-on-bad-exit=1 --label ${launch} /bin/sh ${TASK_FOLDER}/run.sh
code=$?
echo "$code" >exit-code
exit "$code"
`;
}

interface RuntimeSteps {
  readonly prepare: string;
  /** The words between srun's own options and the command. */
  readonly launch: string;
}

function withApptainer({ repository, digest, isPlainHttp, login, gpusPerNode, mounts }: JobSpec): RuntimeSteps {
  const image = quote(`docker://${repository.host}/${repository.path}@${digest}`);
  const pull = `apptainer pull ${isPlainHttp ? '--no-https ' : ''}image.sif ${image}`;
  const binds = mounts.map(({ source, target, readOnly }) => `${source}:${target}:${readOnly ? 'ro' : 'rw'}`);
  return {
    // Once, and not by every task.
    prepare: `(${login ? '. ./login/variables && ' : ''}${pull}) || exit\nrm -rf login`,
    launch: [
      'apptainer exec --no-privs --no-eval --no-mount home,cwd --writable-tmpfs --pwd /',
      ...(gpusPerNode > 0 ? ['--nv'] : []),
      ...[`task:${TASK_FOLDER}`, ...binds].map((bind) => `--bind ${quote(bind)}`),
      'image.sif',
    ].join(' '),
  };
}

function withPyxis({ repository, digest, login, mounts }: JobSpec): RuntimeSteps {
  const list = [{ source: 'task', target: TASK_FOLDER, readOnly: false }, ...mounts].map(
    ({ source, target, readOnly }) =>
      `${source.startsWith('/') ? '' : '"$PWD"/'}${quote(`${source}:${target}${readOnly ? ':ro' : ''}`)}`,
  );
  return {
    prepare: login ? 'export ENROOT_CONFIG_PATH="$PWD/login"' : '',
    launch: [
      // enroot 3 takes what is before an "@" for a user's name. Both 3 and 4 take a digest in the place of the tag.
      `--container-image=${quote(`${enrootHost(repository)}#${repository.path}:${digest}`)}`,
      `--container-mounts=${list.join(',')}`,
      '--no-container-mount-home --no-container-entrypoint --container-writable',
    ].join(' '),
  };
}

function enrootHost({ host }: RegistryRepository): string {
  return host === 'docker.io' ? 'registry-1.docker.io' : host;
}

/** enroot looks for the registry without its port. `default` is for a token service on another host. */
function netrc(repository: RegistryRepository, { username, password }: Login): string {
  // enroot hands a word that starts with "$" to a shell.
  const field = /^\$|[\s"\\]/.test(password) ? JSON.stringify(password).replaceAll('$', '\\$') : password;
  const entry = `login ${username} password ${field}`;
  return `machine ${enrootHost(repository).replace(/:\d+$/, '')} ${entry}\ndefault ${entry}\n`;
}

/**
 * Runs in the image. Variables are set here because pyxis lets the image's own win. A task that Slurm ends writes no
 * exit code, which tells a failed test from a job that broke around it.
 */
function taskScript({ command, workdir }: JobSpec): string {
  return `record=${TASK_FOLDER}/tasks/$SLURM_PROCID
: >"$record" || exit
export IMGBUILD_TASKS="$SLURM_NTASKS" IMGBUILD_TASK="$SLURM_PROCID" IMGBUILD_LOCAL_TASK="$SLURM_LOCALID"
(
  mkdir -p ${quote(workdir)} 2>/dev/null
  . ${TASK_FOLDER}/variables
  cd ${quote(workdir)} && exec ${command.map(quote).join(' ')}
)
code=$?
echo "$code" >"$record"
exit "$code"
`;
}
