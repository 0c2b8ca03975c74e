import type { Slots } from '../slots.js';
import type { HostBackoff } from './backoff.js';
import type { HttpResponse } from './http.js';
import type { Transport } from './transport.js';

/** Limits how many requests are open at once. A streamed response keeps its slot until the stream closes. */
export function withSlots(next: Transport, slots: Slots): Transport {
  return async (request) => {
    const release = await slots.take();
    let response: HttpResponse | undefined;
    try {
      response = await next(request);
      return response;
    } finally {
      if (response?.stream && !response.stream.closed) response.stream.once('close', release);
      else release();
    }
  };
}

/** Waits first if the host has asked for a pause. */
export function withBackoff(next: Transport, backoff: HostBackoff, signal: AbortSignal): Transport {
  return async (request) => {
    await backoff.wait(signal);
    return next(request);
  };
}

/** The first response shows the scheme and the way to log in. Other requests wait for it, so no body is sent twice. */
export class FirstResponse {
  #arrival?: Promise<void>;
  #resolve?: () => void;

  wrap(next: Transport): Transport {
    return async (request) => {
      if (!this.#arrival) this.#arrival = new Promise((resolve) => (this.#resolve = resolve));
      else if (!request.eager) await this.#arrival;
      return next(request).finally(() => this.markArrived());
    };
  }

  markArrived(): void {
    this.#resolve?.();
  }
}
