import { rm } from 'node:fs/promises';
import { failure, systemCode } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';
import { pause } from '../pause.js';

/** A holder renews its lock every second, so one this old belongs to a process that was killed. */
const STALE_MS = 4000;
const RENEW_MS = 1000;
const PATIENCE_MS = 60_000;

/** Runs the operation while no other process does. It calls `check` just before it writes. */
export async function withLock(
  file: string,
  signal: AbortSignal,
  operation: (check: () => void) => Promise<void>,
): Promise<void> {
  const { default: lockfile } = await import('proper-lockfile');
  const deadline = performance.now() + PATIENCE_MS;
  const state = { lost: false };
  const onCompromised = (): void => {
    state.lost = true;
  };
  const locked = (): Error =>
    failure('layout-locked', `another process holds the lock on ${file}`, { hint: 'Run the command again.' });

  const isStale = watchLocks();
  let release: (() => Promise<void>) | undefined;
  while (!release) {
    signal.throwIfAborted();
    try {
      release = await lockfile.lock(file, { realpath: false, stale: Infinity, update: RENEW_MS, onCompromised });
    } catch (error) {
      if (systemCode(error) !== 'ELOCKED') throw error;
      if (performance.now() > deadline) throw locked();
      await removeIfStale(`${file}.lock`, isStale);
      await pause(5 + Math.random() * 25, signal);
    }
  }
  try {
    await operation(() => {
      if (state.lost) throw locked();
    });
  } finally {
    if (!state.lost) await release();
  }
}

/** A lock's date may lie in the future, so one that this process has seen unrenewed for long enough is stale too. */
function watchLocks(): (lock: string) => Promise<boolean> {
  const seen = new Map<string, { stamp: string; since: number }>();
  return async (lock) => {
    const askedAt = performance.now();
    const stats = await statIfExists(lock);
    if (!stats) return false;
    const stamp = `${stats.ino} ${stats.mtimeMs} ${stats.ctimeMs}`;
    const before = seen.get(lock);
    const since = before?.stamp === stamp ? before.since : performance.now();
    seen.set(lock, { stamp, since });
    return Math.max(Date.now() - stats.mtimeMs, askedAt - since) > STALE_MS;
  };
}

/**
 * Done under a second lock. Left to proper-lockfile, two waiters can both find the lock stale, and the slower one then
 * removes the lock that the faster one has just taken.
 */
async function removeIfStale(lock: string, isStale: (lock: string) => Promise<boolean>): Promise<void> {
  const secondLock = `${lock}.lock`;
  if (await isStale(secondLock)) await rm(secondLock, { recursive: true, force: true });
  if (!(await isStale(lock))) return;
  const { default: lockfile } = await import('proper-lockfile');
  const options = { realpath: false, stale: Infinity, update: RENEW_MS, onCompromised: () => undefined };
  const release = await lockfile.lock(lock, options).catch((error: unknown) => {
    // Another waiter, which also found the second lock stale, may remove it while it is being taken.
    if (systemCode(error) !== 'ELOCKED' && systemCode(error) !== 'ENOENT') throw error;
  });
  if (!release) return;
  try {
    if (await isStale(lock)) await rm(lock, { recursive: true, force: true });
  } finally {
    await release();
  }
}
