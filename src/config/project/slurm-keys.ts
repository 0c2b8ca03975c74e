import type * as z from 'zod';
import { usageError, type Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { flag, keys, listOf, matching, scalar } from '../../base/files/schema.js';
import { duration } from './shared-keys.js';
import { expand } from './variables.js';

const DEFAULT_QUEUE_SECONDS = 4 * 3600;
const MATRIX_KEY = /\{\{\s*(\w+)\s*\}\}/g;
/** imgbuild must be able to find the one job, its folder and its log. */
const OWN_OPTIONS = /^(--(array|chdir|clusters|error|job-name|output|requeue|test-only|wait|wrap)(=|$)|-[aDeJMoW])/;
/** Both runtimes write a list of mounts with these. */
const MOUNT_SEPARATORS = /[,:\\\n]/;
const COUNTS = ['nodes', 'tasksPerNode', 'gpusPerNode'] as const;
const ENGINE_KEYS = {
  gpus: 'Use slurm.gpusPerNode.',
  shmSize: "Remove the key: tasks use the node's shared memory.",
  network: "Remove the key: tasks use the node's network.",
  results: 'Write the results to $IMGBUILD_RESULTS.',
  host: 'Use "run": the command runs in the image.',
};

const amount = matching(
  /^(\d+|\{\{\s*\w+\s*\}\}|\$\{.*\})$/,
  'a whole number',
  "Write a number, a variable such as ${NODES:-2}, or a matrix key such as '{{NODES}}'.",
).meta({ type: ['string', 'integer'] });

export const slurmSchema = keys({
  nodes: amount.optional().describe('How many nodes the job gets. Default: 1.'),
  tasksPerNode: amount.optional().describe('How many times the command runs on each node. Default: 1.'),
  gpusPerNode: amount.optional().describe('How many GPUs the job gets on each node. Default: none.'),
  partition: scalar.optional(),
  runtime: scalar
    .meta({ examples: ['pyxis', 'apptainer'] })
    .optional()
    .describe('What runs the image. Default: pyxis.'),
  dir: scalar.optional().describe('A folder that the login node and the compute nodes share.'),
  ssh: scalar.optional().describe('The login node, as a destination for ssh. Default: this machine.'),
  args: listOf(scalar).optional().describe('More options for sbatch, each written as --name=value.'),
  queueTimeout: duration.optional().describe('How long a job may wait in the queue. Default: 4h.'),
  sendLogin: flag.optional().describe('If false, the cluster pulls the image with its own registry login.'),
});

type SlurmKeys = z.output<typeof slurmSchema>;

/** The `slurm` keys of one cell, with its matrix values and the defaults filled in. */
export interface SlurmSettings {
  readonly nodes: number;
  readonly tasksPerNode: number;
  readonly gpusPerNode: number;
  readonly partition?: string;
  readonly runtime: 'pyxis' | 'apptainer';
  readonly dir: string;
  readonly ssh?: string;
  readonly args: readonly string[];
  readonly queueTimeout: number;
  readonly sendLogin: boolean;
}

export function queueSeconds({ queueTimeout = DEFAULT_QUEUE_SECONDS }: SlurmKeys): number {
  return queueTimeout;
}

type Matrix = Readonly<Record<string, string>>;
type Locate = (...keys: PropertyKey[]) => Location;

interface SuiteOnSlurm extends Partial<Record<keyof typeof ENGINE_KEYS, unknown>> {
  readonly slurm?: SlurmKeys;
  readonly mounts?: readonly { readonly source: string; readonly target: string; readonly readOnly?: boolean }[];
}

/** The counts are a part of the suite's definition, so that a pass on two nodes does not count for eight. */
export function expandCounts(slurm: SlurmKeys, env: Environment, locate: Locate): SlurmKeys {
  const counts = COUNTS.map((key) => {
    const text = slurm[key];
    return [key, text && expand({ text, location: locate('slurm', key) }, env).trim()] as const;
  });
  return { ...slurm, ...Object.fromEntries(counts) };
}

/** Other values that use variables are checked when the suite runs, so that other commands work without the variables. */
export function checkSlurm(
  name: string,
  suite: SuiteOnSlurm,
  cells: readonly { matrix: Matrix }[],
  locate: Locate,
): void {
  if (!suite.slurm) return;
  const refuse = (key: string, what: string, hint: string): Error =>
    usageError('invalid-file', `the suite ${name} runs on Slurm, so it cannot ${what}`, {
      hint,
      location: locate(key),
    });
  for (const [key, hint] of Object.entries(ENGINE_KEYS))
    if (suite[key as keyof typeof ENGINE_KEYS] !== undefined) throw refuse(key, `use ${key}`, hint);
  for (const { source, target, readOnly } of suite.mounts ?? []) {
    const isOnCluster = source.startsWith('/');
    if (!isOnCluster && readOnly === false)
      throw refuse(
        'mounts',
        `write to ${source} in the project`,
        'Write to $IMGBUILD_RESULTS, or mount a path of the cluster.',
      );
    if (MOUNT_SEPARATORS.test(isOnCluster ? source + target : target))
      throw refuse('mounts', `mount ${source} at ${target}`, 'Use paths with no ",", ":" or "\\" in them.');
  }
  const { dir, ssh, partition, runtime, args } = suite.slurm;
  const plain = (text: string | undefined, otherwise = ''): string | undefined =>
    text?.includes('${') ? otherwise : text;
  const known = {
    ...suite.slurm,
    ...Object.fromEntries(COUNTS.map((key) => [key, plain(suite.slurm?.[key], '1')])),
    dir: plain(dir, '/'),
    ssh: plain(ssh),
    partition: plain(partition),
    runtime: plain(runtime),
    args: args?.filter((each) => plain(each)),
  };
  for (const { matrix } of cells) fillIn(name, known, matrix, {}, (key) => locate('slurm', key));
}

export function resolveSlurm(
  { name, slurm = {}, location }: { readonly name: string; readonly slurm?: SlurmKeys; readonly location: Location },
  matrix: Matrix,
  env: Environment,
): SlurmSettings {
  return fillIn(name, slurm, matrix, env, () => location);
}

function fillIn(suite: string, given: SlurmKeys, matrix: Matrix, env: Environment, locate: Locate): SlurmSettings {
  const refuse = (key: string, message: string, hint: string): Error =>
    usageError('invalid-file', `the suite ${suite} ${message}`, { hint, location: locate(key) });
  const fill = (key: string, text = ''): string =>
    expand({ text, location: locate(key) }, env).replace(MATRIX_KEY, (whole, name: string) => {
      const value = Object.hasOwn(matrix, name) ? matrix[name] : undefined;
      if (value !== undefined) return value;
      throw refuse(key, `uses ${whole} in slurm.${key}, but its matrix has no ${name}`, 'Add it to "matrix".');
    });
  const wholeNumber = (key: (typeof COUNTS)[number], least: number): number => {
    const text = fill(key, given[key] ?? String(least));
    if (/^\d{1,6}$/.test(text) && Number(text) >= least) return Number(text);
    throw refuse(key, `has "${text}" as slurm.${key}`, `Give a whole number from ${least} to 999999.`);
  };
  const dir = fill('dir', given.dir);
  // Slurm reads a "%" in the log's path as a pattern.
  if (!dir.startsWith('/') || MOUNT_SEPARATORS.test(dir) || dir.includes('%')) {
    const hint = 'Give the absolute path of a folder that the nodes share, with no ",", ":", "%" or "\\" in it.';
    throw refuse('dir', dir ? `has "${dir}" as slurm.dir` : 'has no slurm.dir', hint);
  }
  const ssh = fill('ssh', given.ssh).trim();
  if (/^-|\s/.test(ssh))
    throw refuse('ssh', `has "${ssh}" as slurm.ssh`, 'Write user@host, and put options in ~/.ssh/config.');
  const runtime = fill('runtime', given.runtime).toLowerCase() || 'pyxis';
  if (runtime !== 'pyxis' && runtime !== 'apptainer')
    throw refuse('runtime', `has "${runtime}" as slurm.runtime`, 'Choose pyxis or apptainer.');
  const args = (given.args ?? []).map((each) => fill('args', each)).filter(Boolean);
  for (const each of args) {
    if (!/^--?\w/.test(each))
      throw refuse('args', `has "${each}" in slurm.args`, 'Write each option as one item, such as --account=ci.');
    if (OWN_OPTIONS.test(each))
      throw refuse('args', `has ${each} in slurm.args, which would keep imgbuild from following the job`, 'Remove it.');
  }
  return {
    nodes: wholeNumber('nodes', 1),
    tasksPerNode: wholeNumber('tasksPerNode', 1),
    gpusPerNode: wholeNumber('gpusPerNode', 0),
    partition: fill('partition', given.partition) || undefined,
    runtime,
    dir,
    ssh: ssh || undefined,
    args,
    queueTimeout: queueSeconds(given),
    sendLogin: given.sendLogin ?? true,
  };
}
