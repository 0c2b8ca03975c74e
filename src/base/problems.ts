import { ImgbuildError, InvalidFilesError, type Location, type Problem } from './errors.js';

export const MOST_SHOWN = 50;

/** Gathers mistakes, so that one run reports them all. */
export class Problems {
  readonly #found = new Map<string, Problem>();

  add(problem: Problem): void {
    this.#found.set(JSON.stringify([problem.message, problem.location]), problem);
  }

  /** The operation's result. Its refusal is noted instead, at `location` unless it names its own. */
  attempt<T>(operation: () => T, location?: Location): T | undefined {
    try {
      return operation();
    } catch (error) {
      this.#note(error, location);
      return undefined;
    }
  }

  async settle<T>(operation: Promise<T>, location?: Location): Promise<T | undefined> {
    try {
      return await operation;
    } catch (error) {
      this.#note(error, location);
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.#found.size === 0) return;
    const hidden = this.#found.size - MOST_SHOWN;
    const shown = [...this.#found.values()].slice(0, MOST_SHOWN);
    throw new InvalidFilesError(hidden > 0 ? [...shown, { message: `and ${hidden} more` }] : shown);
  }

  #note(error: unknown, location: Location | undefined): void {
    if (!(error instanceof ImgbuildError) || error.kind !== 'usage') throw error;
    for (const problem of error.problems) this.add({ ...problem, location: problem.location ?? location });
  }
}
