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

  let release: (() => Promise<void>) | undefined;
  while (!release) {
    signal.throwIfAborted();
    try {
      release = await lockfile.lock(file, { realpath: false, stale: Infinity, update: RENEW_MS, onCompromised });
    } catch (error) {
      if (systemCode(error) !== 'ELOCKED') throw error;
      if (performance.now() > deadline) throw locked();
      await removeIfStale(file);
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

/**
 * Done under a second lock. Left to proper-lockfile, two waiters can both find the lock stale, and the slower one then
 * removes the lock that the faster one has just taken.
 */
async function removeIfStale(file: string): Promise<void> {
  const lock = `${file}.lock`;
  const isStale = async (): Promise<boolean> =>
    Date.now() - ((await statIfExists(lock))?.mtimeMs ?? Infinity) > STALE_MS;
  if (!(await isStale())) return;
  const { default: lockfile } = await import('proper-lockfile');
  const options = { realpath: false, stale: STALE_MS, onCompromised: () => undefined };
  const release = await lockfile.lock(lock, options).catch((error: unknown) => {
    if (systemCode(error) !== 'ELOCKED') throw error;
  });
  if (!release) return;
  try {
    if (await isStale()) await rm(lock, { recursive: true, force: true });
  } finally {
    await release();
  }
}
