import { describeError, ImgbuildError } from '../base/errors.js';

/** A report is needed most when things are broken, so a fault becomes a part of it. An interruption still ends it. */
export async function attempt<T>(
  signal: AbortSignal,
  work: () => Promise<T>,
  otherwise: (reason: string) => T,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    return otherwise(describeError(error));
  }
}
