import { formatSeconds } from '../../base/text.js';
import { pause } from '../pause.js';
import type { HostConfig } from './connections.js';
import { connectionError, isRateLimit, isServerFault, responseError, type Purpose } from './errors.js';
import { backoffDelay, parseRetryAfter, type HostBackoff } from './backoff.js';
import { ConnectionFault, header, type HttpResponse } from './http.js';
import type { Transport } from './transport.js';

/** Few, since this is far more often a wrong name than a passing fault. */
const UNREACHABLE_ATTEMPTS = 4;
const NOTICEABLE_WAIT_MS = 5000;

export interface RetryOptions {
  readonly purpose: Purpose;
  readonly backoff: HostBackoff;
  /** False when a try that broke off may have left part of its body behind. */
  readonly repeatable: boolean;
}

export function withRetry(next: Transport, config: HostConfig, backoff: HostBackoff): Transport {
  return (request) =>
    retry(config, { purpose: request.purpose, backoff, repeatable: !request.singleTry }, () => next(request));
}

/** Retries after lost connections, server errors and rate limits, and throws if they go on. Returns any other response. */
export async function retry(
  { name, timing, context }: HostConfig,
  { purpose, backoff, repeatable }: RetryOptions,
  attempt: () => Promise<HttpResponse>,
): Promise<HttpResponse> {
  let faults = 0;
  let limits = 0;
  let deadline: number | undefined;
  for (;;) {
    const outcome = await attempt().catch((error: unknown) => {
      context.signal.throwIfAborted();
      if (error instanceof ConnectionFault) return error;
      throw error;
    });

    if (outcome instanceof ConnectionFault) {
      const error = connectionError(purpose, outcome);
      const attempts = outcome.isUnreachable ? Math.min(UNREACHABLE_ATTEMPTS, timing.attempts) : timing.attempts;
      if (!repeatable || outcome.isTls || ++faults >= attempts) throw error;
      context.emit({ type: 'debug', message: `${error.message}; trying again` });
      await pause(backoffDelay(timing, faults), context.signal);
      continue;
    }

    const limited = isRateLimit(outcome);
    if (!limited && !isServerFault(outcome)) return outcome;
    const error = responseError(purpose, outcome);
    // A date is measured on the server's own clock.
    const asked = parseRetryAfter(
      header(outcome, 'retry-after'),
      Date.parse(header(outcome, 'date') ?? '') || Date.now(),
    );
    const delay = Math.max(asked ?? 0, backoffDelay(timing, limited ? ++limits : ++faults));
    deadline ??= performance.now() + timing.deadlineMs;
    if (performance.now() + delay > deadline) throw error;
    const wasFree = !backoff.isPaused;
    if (limited || asked !== undefined) backoff.pauseFor(delay);
    if (!limited && (!repeatable || faults >= timing.attempts)) throw error;
    if (limited && wasFree && delay >= NOTICEABLE_WAIT_MS) {
      context.emit({
        type: 'notice',
        message: `${name} limits the rate of requests; waiting ${formatSeconds(delay / 1000)}`,
      });
    }
    context.emit({ type: 'debug', message: `${error.message}; trying again` });
    await pause(delay, context.signal);
  }
}
