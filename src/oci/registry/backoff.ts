import { pause } from '../pause.js';

export interface Timing {
  /** The wait before the first retry. It doubles from there. */
  readonly firstDelayMs: number;
  readonly maxDelayMs: number;
  /** How often a request is tried when connections are lost or the server has errors. */
  readonly attempts: number;
  /** How long one request waits out rate limits. */
  readonly deadlineMs: number;
  readonly connectMs: number;
  /** A connection that is silent for this long counts as lost. */
  readonly stallMs: number;
  /** How long a download is watched before it can count as slow. */
  readonly paceMs: number;
}

export const DEFAULT_TIMING: Timing = {
  firstDelayMs: 200,
  maxDelayMs: 15_000,
  attempts: 8,
  deadlineMs: 300_000,
  connectMs: 10_000,
  stallMs: 60_000,
  paceMs: 250,
};

/** Doubles with each failure, with jitter so that parallel requests spread out. */
export function backoffDelay({ firstDelayMs, maxDelayMs }: Timing, failures: number): number {
  return Math.min(maxDelayMs, firstDelayMs * 2 ** (failures - 1)) * (0.75 + Math.random() / 4);
}

/** Milliseconds from `now`. Undefined for junk. */
export function parseRetryAfter(header: string | undefined, now: number): number | undefined {
  const text = header?.trim() ?? '';
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  // Date.parse finds a date in almost anything.
  const date = /^[a-z]{3,9},? .*\d\d:\d\d:\d\d/i.test(text) ? Date.parse(text.replace(/(?: GMT)?$/, ' GMT')) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - now);
}

/** When a host asks one request to slow down, all of them do. */
export class HostBackoff {
  #until = 0;

  get isPaused(): boolean {
    return performance.now() < this.#until;
  }

  pauseFor(milliseconds: number): void {
    this.#until = Math.max(this.#until, performance.now() + milliseconds);
  }

  async wait(signal: AbortSignal): Promise<void> {
    while (this.isPaused) await pause(Math.ceil(this.#until - performance.now()), signal);
  }
}
