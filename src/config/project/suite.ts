import path from 'node:path';
import { usageError, type Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { flag } from '../../base/files/schema.js';
import type { Arch } from '../../base/names/platform.js';
import { suggest } from '../../base/suggest.js';
import { checkSlurm, expandCounts } from './slurm-keys.js';
import type { Gate, SuiteKeys } from './suite-keys.js';
import { expand } from './variables.js';

const MAX_CELLS = 4096;
const CONTAINER_KEYS = ['mounts', 'gpus', 'shmSize', 'network', 'workdir', 'entrypoint', 'results'] as const;

export type Variables = Readonly<Record<string, string>>;

/** One run of a suite: a combination of its matrix, and a shard. */
export interface Cell {
  /** `X64=1 shard 2/4`. Empty for a suite with neither. */
  readonly name: string;
  readonly matrix: Variables;
  /** From 1. */
  readonly shard: number;
}

export interface Suite extends Omit<SuiteKeys, 'arch' | 'matrix' | 'exclude' | 'metrics' | 'enable'> {
  readonly name: string;
  readonly location: Location;
  readonly command: readonly string[];
  readonly arch: readonly Arch[];
  readonly cells: readonly Cell[];
  readonly shards: number;
  readonly required: boolean;
  readonly isEnabled: boolean;
  readonly metrics: Readonly<Record<string, Gate>>;
}

export interface SuiteHome {
  readonly env: Environment;
  readonly arch: readonly Arch[];
  readonly untested: readonly Arch[];
  readonly locate: (...keys: PropertyKey[]) => Location;
}

export function resolveSuite(name: string, keys: SuiteKeys, flavor: SuiteHome): Suite {
  const refuse = (key: string, message: string, hint?: string): Error =>
    usageError('invalid-file', `the suite ${name} ${message}`, { hint, location: flavor.locate('tests', name, key) });
  const command = keys.run ?? keys.host;
  if (!command || (keys.run && keys.host)) {
    throw refuse(
      'host',
      `has ${command ? 'both run and' : 'neither run nor'} host`,
      'Give exactly one: "run" runs a command in the image, and "host" runs a command on this machine.',
    );
  }
  const misplaced = keys.host && CONTAINER_KEYS.find((key) => keys[key] !== undefined);
  if (misplaced) throw refuse(misplaced, `runs on the host, so it cannot use ${misplaced}`, 'Remove the key.');
  const foreign = keys.arch?.find((arch) => !flavor.arch.includes(arch));
  if (foreign)
    throw refuse(
      'arch',
      `is for ${foreign}, which the flavor is not built for`,
      `Choose from: ${flavor.arch.join(', ')}.`,
    );
  const metrics = keys.metrics ?? {};
  if (keys.baseline === undefined && Object.values(metrics).some(isRelative)) {
    throw refuse(
      'metrics',
      'has metrics but no baseline to compare them with',
      'Add "baseline: <file>" or "baseline: verified".',
    );
  }
  const shards = keys.shards ?? 1;
  const cells = expandMatrix(keys, refuse).flatMap((matrix) =>
    Array.from({ length: shards }, (_, index) => ({
      name: cellName(matrix, index + 1, shards),
      matrix,
      shard: index + 1,
    })),
  );
  const locate = (...steps: PropertyKey[]): Location => flavor.locate('tests', name, ...steps);
  const isEnabled = readEnable(name, keys, flavor);
  const slurm = keys.slurm && isEnabled ? expandCounts(keys.slurm, flavor.env, locate) : keys.slurm;
  checkSlurm(name, { ...keys, slurm }, cells, locate);
  const arch = keys.arch ?? flavor.arch.filter((each) => !flavor.untested.includes(each));
  return {
    ...keys,
    name,
    location: flavor.locate('tests', name),
    command,
    arch,
    cells,
    shards,
    metrics,
    required: keys.required ?? true,
    isEnabled,
    slurm,
  };
}

/** Empty is off, so that `${VAR:+true}` works. */
function readEnable(name: string, { enable = 'true' }: SuiteKeys, { env, locate }: SuiteHome): boolean {
  const location = locate('tests', name, 'enable');
  const { data } = flag.safeParse(expand({ text: enable, location }, env).trim() || 'false');
  if (data !== undefined) return data;
  // The variable's value is not shown, since it may be a secret.
  throw usageError('invalid-file', `the suite ${name} has "enable: ${enable}", which gives neither true nor false`, {
    hint: 'Use true or false. To turn the suite on whenever a variable is set, write ${NAME:+true}.',
    location,
  });
}

export function isRelative({ within, maxIncrease, maxDecrease }: Gate): boolean {
  return (within ?? maxIncrease ?? maxDecrease) !== undefined;
}

/** Whether a mount's source is a part of the project, as opposed to a place on the machine. */
export function isProjectPath(source: string): boolean {
  return !path.isAbsolute(source);
}

export function describeMatrix(matrix: Variables): string {
  return Object.entries(matrix)
    .map(([key, value]) => `${key}=${/^[\w.+-]+$/.test(value) ? value : JSON.stringify(value)}`)
    .sort()
    .join(' ');
}

function cellName(matrix: Variables, shard: number, shards: number): string {
  return `${describeMatrix(matrix)}${shards > 1 ? ` shard ${shard}/${shards}` : ''}`.trim();
}

function expandMatrix(keys: SuiteKeys, refuse: (key: string, message: string, hint?: string) => Error): Variables[] {
  // GitHub's workflows have `exclude` inside the matrix.
  const { exclude: inner = [], ...axes } = keys.matrix ?? {};
  let combinations: Variables[] = [{}];
  for (const [key, values] of Object.entries(axes)) {
    const texts = [...new Set(values.filter((value) => typeof value === 'string'))];
    if (texts.length === 0) throw refuse('matrix', `has no plain values for ${key}`, 'List at least one.');
    if (combinations.length * texts.length * (keys.shards ?? 1) > MAX_CELLS)
      throw refuse('matrix', `has more than the limit of ${MAX_CELLS} cells`);
    combinations = combinations.flatMap((earlier) => texts.map((value) => ({ ...earlier, [key]: value })));
  }
  for (const rule of [...inner, ...(keys.exclude ?? [])]) {
    if (typeof rule === 'string') throw refuse('matrix', 'excludes a single value', 'Write exclude: [{KEY: value}].');
    for (const [key, value] of Object.entries(rule)) {
      const known = Object.hasOwn(axes, key) ? axes[key]?.filter((each) => typeof each === 'string') : undefined;
      if (known?.includes(value)) continue;
      throw refuse(
        'exclude',
        `excludes ${key}=${value}, which is not in its matrix`,
        known ? suggest(value, known) : suggest(key, Object.keys(axes)),
      );
    }
    combinations = combinations.filter(
      (matrix) => !Object.entries(rule).every(([key, value]) => matrix[key] === value),
    );
  }
  if (combinations.length === 0) throw refuse('exclude', 'excludes every cell');
  return combinations;
}
