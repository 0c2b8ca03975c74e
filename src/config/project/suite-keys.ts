import * as z from 'zod';
import { usageError } from '../../base/errors.js';
import {
  flag,
  keys,
  listOf,
  mapOf,
  matching,
  namesOf,
  parsed,
  scalar,
  wholeNumber,
  word,
} from '../../base/files/schema.js';
import { parseBytes } from '../../base/text.js';
import { runner } from './ci-keys.js';
import { archList, duration } from './shared-keys.js';
import { slurmSchema } from './slurm-keys.js';

const variable = matching(/^[A-Za-z_]\w*$/, 'the name of a variable', 'Use letters, digits and "_".');
const containerPath = matching(/^\//, 'an absolute path in the container');
const combinations = listOf(mapOf(variable, scalar));

export const command = z.union([
  z.array(scalar).min(1, 'name a program'),
  matching(
    /^\S+$/,
    'a program',
    'The command does not run in a shell. Write it as a list, such as [pytest, -x] or [sh, -c, "…"].',
  ).transform((program) => [program]),
]);

const mountText = parsed((text) => {
  const [, source, target, mode] = /^(.+):(\/[^:]*)(?::(ro|rw))?$/.exec(text) ?? [];
  if (source && target) return { source, target, readOnly: mode === undefined ? undefined : mode === 'ro' };
  throw usageError('invalid-file', `"${text}" is not a mount`, { hint: 'Write source:/target, or source:/target:rw.' });
});

// As with `docker run --shm-size`, 1g is a gibibyte.
const memory = parsed((text) => {
  const bytes = parseBytes(text.replace(/([kmgt])b?$/i, '$1i'));
  if (bytes > 0) return bytes;
  throw usageError('invalid-file', `"${text}" is not a size`, { hint: 'Write it like 512m or 16g.' });
}).meta({ type: ['string', 'integer'] });

const share = parsed((text) => {
  if (/^\d+(\.\d+)?\s*%$/.test(text)) return parseFloat(text) / 100;
  throw usageError('invalid-file', `"${text}" is not a percentage`, { hint: 'Write it like 10%.' });
});

const number = parsed((text) => {
  if (text !== '' && Number.isFinite(Number(text))) return Number(text);
  throw usageError('invalid-file', `"${text}" is not a number`);
}).meta({ type: 'number' });

const gate = keys({
  within: share.optional().describe('How far the metric may be above or below the baseline, such as 10%.'),
  maxIncrease: share.optional().describe('How far the metric may be above the baseline, such as 5%.'),
  maxDecrease: share.optional().describe('How far the metric may be below the baseline, such as 5%.'),
  min: number.optional(),
  max: number.optional(),
}).refine(
  (bounds) => Object.values(bounds).some((bound: unknown) => bound !== undefined),
  'give the metric a limit: within, maxIncrease, maxDecrease, min or max',
);
export type Gate = z.output<typeof gate>;

export const suiteName = matching(
  /^[a-z0-9][\w.-]{0,63}$/i,
  'the name of a suite',
  'Use at most 64 letters, digits, ".", "_" and "-".',
);

export const suiteSchema = keys({
  run: command.optional().describe('The command to run in the image.'),
  host: command.optional().describe('The command to run on this machine, with IMGBUILD_IMAGE in its environment.'),
  slurm: slurmSchema.optional().describe('Runs the "run" command on a Slurm cluster, as one job for each cell.'),
  arch: archList
    .optional()
    .describe('The architectures to test. Default: the flavor\'s, except those listed under "untested".'),
  env: mapOf(variable, scalar.default('')).optional(),
  passEnv: namesOf(variable)
    .optional()
    .describe('The names of variables to copy from your environment. Their values are masked in the log.'),
  mounts: listOf(z.union([mountText, keys({ source: word, target: containerPath, readOnly: flag.optional() })]))
    .optional()
    .describe('Files or folders to mount, written as source:/target. A mount is read-only unless it ends in :rw.'),
  gpus: matching(/^(all|\d+|device=\S+)$/i, 'a choice of GPUs', 'Write all, a count, or device=0,1.')
    .meta({ type: ['string', 'integer'] })
    .optional(),
  shmSize: memory.optional(),
  network: word.optional(),
  workdir: containerPath.optional(),
  entrypoint: flag
    .optional()
    .describe("If true, the command is passed to the image's entrypoint instead of replacing it."),
  results: listOf(containerPath)
    .optional()
    .describe('Files or folders to copy out of the container, in addition to $IMGBUILD_RESULTS.'),
  keep: z
    .union([z.array(word), word.transform((only) => [only])])
    .optional()
    .describe('Glob patterns for the result files to store. Default: all files.'),
  files: listOf(word)
    .optional()
    .describe('Other project files that the suite uses. When one changes, the suite must pass again.'),
  runner: runner.optional().describe('The CI runner for this suite. A label can use a matrix key, such as {{GPU}}.'),
  timeout: duration.optional(),
  matrix: mapOf(variable, z.union([listOf(scalar), combinations]))
    .optional()
    .describe('The suite runs once for each combination of these values. Each key becomes an environment variable.'),
  exclude: combinations.optional().describe('Matrix combinations to skip. An entry does not have to name every key.'),
  shards: wholeNumber(1, 256).optional(),
  cases: listOf(word).optional().describe('The names of test cases that must run and pass.'),
  retries: wholeNumber(0, 10).optional(),
  required: flag.optional().describe('If false, a failure of this suite does not block promotion or fail the run.'),
  enable: scalar
    .optional()
    .describe('If false, the suite neither runs nor blocks promotion. It can use a variable: ${CLUSTER_TESTS:-false}.'),
  maxAge: duration.optional().describe('How long a pass counts, such as 1d. Default: for ever.'),
  when: keys({ events: namesOf(word).optional(), paths: listOf(word).optional() }).optional(),
  baseline: word
    .optional()
    .describe(
      'What to compare the metrics with: a JSON file, a folder of JSON files, or "verified" for the verified image.',
    ),
  metrics: mapOf(word, z.union([share.transform((within): Gate => ({ within })), gate]))
    .optional()
    .describe('Bounds, by metric.'),
});

export type SuiteKeys = z.output<typeof suiteSchema>;
