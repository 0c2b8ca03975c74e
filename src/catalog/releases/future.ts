import { ImgbuildError } from '../../base/errors.js';
import type { ReleaseOrder } from '../../config/tags/order.js';

/** Enough for any time zone's "tomorrow". */
const DAYS_AHEAD = 2;

/** A moving tag that cannot move, because it points at a release with a date in the future. */
export interface FutureHold {
  readonly tag: string;
  readonly release: string;
}

/** Goes by this machine's clock, because the run's own date is what may be wrong. */
export function isFutureDate(date: string | undefined, now = Date.now()): boolean {
  return date !== undefined && Date.parse(date) > now + DAYS_AHEAD * 86_400_000;
}

export function isFuture({ time }: ReleaseOrder): boolean {
  return isFutureDate(time?.date);
}

/** Call this before the first write. A release of such a date would keep every later one from its moving tags. */
export function refuseFutureDate(
  { date, mock }: { readonly date?: string; readonly mock: boolean },
  { allowFuture }: { readonly allowFuture?: boolean },
): void {
  if (mock || allowFuture || !isFutureDate(date)) return;
  const today = new Date().toISOString().slice(0, 10);
  throw new ImgbuildError('refused', 'future-date', `the date ${date ?? ''} is in the future: today is ${today}`, {
    hint: 'Later releases could not move the moving tags until that day. Correct the date, or give --allow-future.',
  });
}

export function describeHeldByFuture(repository: string, { tag, release }: FutureHold): string {
  return `${repository}:${tag} cannot move, because it points at ${release}, whose date is in the future. To free it, run this command once with --allow-older`;
}
