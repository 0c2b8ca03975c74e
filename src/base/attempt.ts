import { describeError, ImgbuildError } from './errors.js';

/** Turns a fault into a value, for work that must go on when things are broken. An interruption still ends it. */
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
