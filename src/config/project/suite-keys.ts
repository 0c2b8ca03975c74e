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

const variable = matching(/^[A-Za-z_]\w*$/, 'the name of a variable', 'Use letters, digits and "_".');
const containerPath = matching(/^\//, 'an absolute path in the container');
const combinations = listOf(mapOf(variable, scalar));

const command = z.union([
  z.array(scalar).min(1, 'name a program'),
  matching(/^\S+$/, 'a program', 'No shell reads it, so write a list: [pytest, -x], or [sh, -c, "…"].').transform(
    (program) => [program],
  ),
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
  within: share.optional().describe('How far from the baseline it may be, either way.'),
  maxIncrease: share.optional().describe('How far above the baseline it may be.'),
  maxDecrease: share.optional().describe('How far below the baseline it may be.'),
  min: number.optional(),
  max: number.optional(),
}).refine((bounds) => Object.values(bounds).some((bound: unknown) => bound !== undefined), 'give it a bound');
export type Gate = z.output<typeof gate>;

export const suiteName = matching(
  /^[a-z0-9][\w.-]{0,63}$/i,
  'the name of a suite',
  'Use at most 64 letters, digits, ".", "_" and "-".',
);

export const suiteSchema = keys({
  run: command.optional().describe('The command to run in the image.'),
  host: command.optional().describe('The command to run on this machine, with IMGBUILD_IMAGE in its environment.'),
  arch: archList.optional().describe("Default: the flavor's, without those under untested."),
  env: mapOf(variable, scalar.default('')).optional(),
  passEnv: namesOf(variable)
    .optional()
    .describe('Variables of this machine to hand on. Their values are masked in the log.'),
  mounts: listOf(z.union([mountText, keys({ source: word, target: containerPath, readOnly: flag.optional() })]))
    .optional()
    .describe('source:/target. Read-only unless it ends in :rw.'),
  gpus: matching(/^(all|\d+|device=\S+)$/i, 'a choice of GPUs', 'Write all, a count, or device=0,1.')
    .meta({ type: ['string', 'integer'] })
    .optional(),
  shmSize: memory.optional(),
  network: word.optional(),
  workdir: containerPath.optional(),
  entrypoint: flag.optional().describe("true: run the command through the image's entrypoint."),
  results: listOf(containerPath).optional().describe('Files or folders to copy out, besides $IMGBUILD_RESULTS.'),
  keep: z
    .union([z.array(word), word.transform((only) => [only])])
    .optional()
    .describe('The results to store with the verdict. Default: all.'),
  files: listOf(word).optional().describe("Further project files that are part of the suite's definition."),
  runner: runner.optional().describe('The CI runner that runs it. A label may name a matrix key: {{GPU}}.'),
  timeout: duration.optional(),
  matrix: mapOf(variable, z.union([listOf(scalar), combinations]))
    .optional()
    .describe('Each key is a variable.'),
  exclude: combinations.optional().describe('Cells to leave out, by any subset of the keys.'),
  shards: wholeNumber(1, 256).optional(),
  cases: listOf(word).optional().describe('Cases that must be there, and pass.'),
  retries: wholeNumber(0, 10).optional(),
  required: flag.optional().describe('false: a failure gates nothing.'),
  when: keys({ events: namesOf(word).optional(), paths: listOf(word).optional() }).optional(),
  baseline: word.optional().describe('What metrics are compared with: a JSON file, a folder of them, or verified.'),
  metrics: mapOf(word, z.union([share.transform((within): Gate => ({ within })), gate]))
    .optional()
    .describe('Bounds, by metric.'),
});

export type SuiteKeys = z.output<typeof suiteSchema>;
