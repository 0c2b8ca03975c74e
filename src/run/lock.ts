import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { usageError } from '../base/errors.js';
import { readJson } from '../base/files/read.js';
import { dateField, digestField, parseStored } from '../base/files/stored.js';
import { writeJson } from '../base/files/write.js';
import { hideCredentials } from '../base/names/url.js';
import type { Move } from '../config/sources/manifest-edit.js';
import { COMMIT, type Source } from '../config/sources/manifest.js';
import { pinnedPatch, pinSource, type Pin } from '../config/sources/pins.js';
import { instant, runField } from './records/record.js';

export const LOCK_VERSION = 1;
export const MAX_LOCK_BYTES = 100_000_000;

const lockedPin = z.object({
  url: z.string().optional(),
  commit: z.string().regex(COMMIT).optional(),
  version: z.string().optional(),
  /** In full, as base64: a runner's checkout may not have them. */
  patches: z.array(z.object({ name: z.string().regex(/^[^/\\]+$/), content: z.base64() })),
  /** The flags that changed it. */
  overrides: z.array(z.string()),
});

/** A run writes to it, and a lock may come from the registry. */
const patchPath = z
  .string()
  .refine((file) => !file.split(/[/\\]/).some((part) => /^(|\.\.|\.git|\w:)$/i.test(part)), 'not a path for a patch');
const optionalText = z.string().optional();

const bumpedSource = z.object({
  result: z.looseObject({
    name: z.string(),
    status: z.enum(['moved', 'unchanged', 'failed']),
    from: optionalText,
    to: optionalText,
    compare: optionalText,
    reason: optionalText,
  }),
  update: z
    .object({
      name: z.string(),
      commit: z.string().regex(COMMIT),
      patches: z.array(z.object({ key: z.string(), path: patchPath, content: z.base64() })),
    })
    .optional(),
});

const lockSchema = z.object({
  version: z.literal(LOCK_VERSION),
  run: runField,
  date: dateField,
  time: instant.optional(),
  mock: z.boolean(),
  pins: z.record(z.string(), lockedPin),
  /** The digest of every image that was named by a tag. */
  images: z.record(z.string(), digestField),
  cudaImage: z.string().optional(),
  /** The root flavors whose image `cudaImage` does not replace. */
  keptRoots: z.array(z.string()).optional(),
  /** From `--build-arg`, written as in a flavor's file. */
  buildArgs: z.record(z.string(), z.string()).optional(),
  /** The named release whose pins and bases the run builds from, as these of its flavors had them. */
  fromRelease: z.object({ name: z.string(), flavors: z.array(z.string()) }).optional(),
  /** By the flavor whose parent it replaces. */
  baseImages: z.record(z.string(), z.string()),
  /** The images and artifacts of the whole run, so that later steps miss the ones that no runner built. */
  wanted: z.array(z.string()),
  /** The suites with a `when` that the run must run, as `flavor suite`. */
  dueSuites: z.array(z.string()).optional(),
  /** Hashes of the source manifest as the run read it, and as its bump leaves it. */
  manifests: z.array(digestField).optional(),
  /** What the run's own bump found, for landing. */
  bump: z.array(bumpedSource).optional(),
});

/** What the runners of one run must agree on. */
export type Lock = z.output<typeof lockSchema>;
export type LockedPin = z.output<typeof lockedPin>;

const HINT = 'Write one with "imgbuild plan --out FILE".';

export function newRun(): Lock['run'] {
  return { id: randomBytes(6).toString('hex'), startedAt: new Date().toISOString() };
}

export function parseLock(value: unknown, file: string): Lock {
  return parseStored(lockSchema, LOCK_VERSION, value, { file, noun: 'lock', hint: HINT });
}

export async function readLock(file: string): Promise<Lock> {
  const value = await readJson(file, { maxBytes: MAX_LOCK_BYTES });
  if (value === undefined) throw usageError('missing-file', `the lock ${file} does not exist`, { hint: HINT });
  return parseLock(value, file);
}

export function writeLock(file: string, lock: Lock): Promise<void> {
  return writeJson(file, lock);
}

export function lockBump(moves: readonly Move[]): NonNullable<Lock['bump']> {
  return moves.map(({ result, update }) => ({
    result: { ...result },
    update: update && {
      ...update,
      patches: update.patches.map((patch) => ({ ...patch, content: patch.content.toString('base64') })),
    },
  }));
}

export function unlockBump({ bump = [] }: Pick<Lock, 'bump'>): Move[] {
  return bump.map(({ result, update }) => ({
    result,
    update: update && {
      ...update,
      patches: update.patches.map((patch) => ({ ...patch, content: Buffer.from(patch.content, 'base64') })),
    },
  }));
}

export function lockPin({ url, commit, version, patches }: Pin, overrides: readonly string[]): LockedPin {
  return {
    url: url && hideCredentials(url),
    commit,
    version,
    overrides: [...overrides],
    patches: patches.map(({ name, content }) => ({ name, content: content.toString('base64') })),
  };
}

/** A lock holds no credentials, so a URL that has some is taken from the manifest. */
export function unlockPin({ url, commit, version, patches }: LockedPin, source: Source): Pin {
  return pinSource(source, {
    commit,
    version,
    url: source.url && hideCredentials(source.url) === url ? source.url : url,
    patches: patches.map(({ name, content }) => pinnedPatch(name, Buffer.from(content, 'base64'))),
  });
}
