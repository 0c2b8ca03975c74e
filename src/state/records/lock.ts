import * as z from 'zod';
import { usageError } from '../../base/errors.js';
import { readJson } from '../../base/files/read.js';
import { dateField, digestField, parseStored } from '../../base/files/stored.js';
import { writeJson } from '../../base/files/write.js';
import { hideCredentials } from '../../base/names/url.js';
import type { Source } from '../../model/sources/manifest.js';
import { COMMIT } from '../../model/sources/manifest.js';
import { pinnedPatch, type Pin } from '../../model/sources/pins.js';
import { runField } from './record.js';

const LOCK_VERSION = 1;
const MAX_LOCK_BYTES = 100_000_000;

const lockedPin = z.object({
  url: z.string().optional(),
  commit: z.string().regex(COMMIT).optional(),
  version: z.string().optional(),
  /** In full, as base64: a runner's checkout may not have them. */
  patches: z.array(z.object({ name: z.string().regex(/^[^/\\]+$/), content: z.base64() })),
  /** The flags that changed it. */
  overrides: z.array(z.string()),
});

const lockSchema = z.object({
  version: z.literal(LOCK_VERSION),
  run: runField,
  date: dateField,
  time: z.iso.datetime().optional(),
  mock: z.boolean(),
  pins: z.record(z.string(), lockedPin),
  /** The digest of every image that was named by a tag. */
  images: z.record(z.string(), digestField),
  cudaImage: z.string().optional(),
  /** By the flavor whose parent it replaces. */
  baseImages: z.record(z.string(), z.string()),
  /** The images of the whole run, so that `publish` misses the ones that no runner built. */
  wanted: z.array(z.string()),
});

/** What the runners of one run must agree on. */
export type Lock = z.output<typeof lockSchema>;
export type LockedPin = z.output<typeof lockedPin>;

export async function readLock(file: string): Promise<Lock> {
  const value = await readJson(file, { maxBytes: MAX_LOCK_BYTES });
  const hint = 'Write one with "imgbuild plan --out FILE".';
  if (value === undefined) throw usageError('missing-file', `the lock ${file} does not exist`, { hint });
  return parseStored(lockSchema, LOCK_VERSION, value, { file, noun: 'lock', hint });
}

export function writeLock(file: string, lock: Omit<Lock, 'version'>): Promise<void> {
  return writeJson(file, { version: LOCK_VERSION, ...lock });
}

export function lockPin({ url, commit, version, patches }: Pin, overrides: readonly string[]): LockedPin {
  return {
    ...{ url: url && hideCredentials(url), commit, version, overrides: [...overrides] },
    patches: patches.map(({ name, content }) => ({ name, content: content.toString('base64') })),
  };
}

/** A lock holds no credentials, so a URL that has some is taken from the manifest. */
export function unlockPin({ url, commit, version, patches }: LockedPin, source: Source): Pin {
  return {
    ...{ name: source.name, mode: source.mode, commit, version },
    url: source.url && hideCredentials(source.url) === url ? source.url : url,
    patches: patches.map(({ name, content }) => pinnedPatch(name, Buffer.from(content, 'base64'))),
  };
}
