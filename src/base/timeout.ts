const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Aborts the work's signal with `reason` once the time is up. */
export async function withTimeout<T>(
  seconds: number | undefined,
  reason: Error,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (seconds === undefined) return work(signal);
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(reason), Math.min(seconds * 1000, LONGEST_TIMER_MS));
  try {
    return await work(AbortSignal.any([signal, limit.signal]));
  } finally {
    clearTimeout(timer);
  }
}
