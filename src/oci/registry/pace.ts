import type { Readable } from 'node:stream';

/** 50 MB/s. Above that, more connections seldom gain what their requests cost. */
const FAST_BYTES_PER_MS = 50_000;

/** What one connection did in one period. */
export interface Pace {
  readonly bytes: number;
  readonly periodMs: number;
  /** For how much of the period it had to wait for its reader. */
  readonly pausedMs: number;
}

/** Whether the connection, and not its reader, is what holds a download up. */
export function isSlowLine({ bytes, periodMs, pausedMs }: Pace): boolean {
  return pausedMs < periodMs / 2 && bytes < (periodMs - pausedMs) * FAST_BYTES_PER_MS;
}

/** Resolves to true after the first slow period, and to false if the response closes before one. */
export function turnsSlow(response: Readable, periodMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    let [bytes, pausedMs, startedAt] = [0, 0, performance.now()];
    let pausedAt: number | undefined;
    const notePause = (): void => {
      const now = performance.now();
      pausedMs += now - (pausedAt ?? now);
      pausedAt = response.isPaused() ? now : undefined;
    };
    const settle = (isSlow: boolean): void => {
      clearInterval(timer);
      resolve(isSlow);
    };
    const timer = setInterval(() => {
      notePause();
      if (response.destroyed) settle(false);
      else if (isSlowLine({ bytes, periodMs: performance.now() - startedAt, pausedMs })) settle(true);
      [bytes, pausedMs, startedAt] = [0, 0, performance.now()];
    }, periodMs).unref();
    response.on('data', (chunk: Buffer) => (bytes += chunk.length));
    response.on('pause', notePause).on('resume', notePause);
    response.once('close', () => settle(false));
  });
}
