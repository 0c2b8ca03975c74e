import { failure, systemCode } from '../../../base/errors.js';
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
      release = await lockfile.lock(file, { realpath: false, stale: STALE_MS, update: RENEW_MS, onCompromised });
    } catch (error) {
      if (systemCode(error) !== 'ELOCKED') throw error;
      if (performance.now() > deadline) throw locked();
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
